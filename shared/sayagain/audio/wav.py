"""Samples become a WAV file."""

import io
import wave

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ


def to_pcm(samples: Floats) -> bytes:
    """Signed 16-bit little-endian PCM of (n_samples,) or (n_samples, n_channels) at full scale 1."""
    data: bytes = np.rint(samples.clip(-1, 1 - 2**-15) * 2**15).astype("<i2").tobytes()
    return data


def to_wav(samples: Floats, rate_hz: int = RATE_HZ) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1 if samples.ndim == 1 else samples.shape[1], 2, rate_hz, 0, "NONE", ""))
        file.writeframes(to_pcm(samples))
    return buffer.getvalue()
