"""A whole clip, in any form that people save it in, becomes `Audio`."""

import io
from pathlib import Path

import numpy as np
import soxr

from sayagain import limits
from sayagain.arrays import Floats
from sayagain.audio.channels import mix_weights, scatter, speech_channels
from sayagain.audio.container import OVERSHOOT, open_track, to_float
from sayagain.audio.files import printable, read_audio
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.errors import SayagainError

_AUDIBLE_OFFSET = 1e-3  # Less is left alone, so that digital silence stays exactly zero.


def decode(source: bytes | Path, noise_channel: int | None = None, *, name: str = "the audio") -> Audio:
    """Decode an audio file's bytes, which messages call `name`, or its path."""
    if isinstance(source, Path):
        name = printable(source)
    return decode_with_extension(read_audio(source), noise_channel, name)[0]


def decode_with_extension(data: bytes, noise_channel: int | None, name: str) -> tuple[Audio, str]:
    """The audio, and the file extension that its format goes by."""
    limits.check_size(name, len(data))
    if not data:
        raise SayagainError("empty_audio", f"{name} is empty: expected an audio file")
    with open_track(io.BytesIO(data), name) as track:
        speech = speech_channels(track.channels, noise_channel)
        blocks, room = [], limits.MAX_CLIP_S * track.rate_hz
        for block in track.blocks:
            room -= len(block)
            if room < 0:
                raise SayagainError(
                    "too_long",
                    f"{name} is longer than the limit of {limits.MAX_CLIP_S} s: "
                    "cut it to one command, or use `listen` for a long recording",
                )
            blocks.append(block)
    samples = to_float(np.concatenate(blocks))
    peak = np.abs(samples).max()
    if peak > OVERSHOOT:
        samples *= 0.9 / peak
    voice = samples[:, speech]
    mono = voice[:, 0] if len(speech) == 1 else voice @ mix_weights(scatter(voice))
    reference = None if noise_channel is None else _conform(samples[:, noise_channel], track.rate_hz)
    return Audio(_conform(mono, track.rate_hz), min(track.rate_hz, RATE_HZ) // 2, reference), track.extension


def _conform(samples: Floats, rate_hz: int) -> Floats:
    """Remove a DC offset, which would ring at both ends when resampled, and go to RATE_HZ."""
    probe = np.sort(samples[:: len(samples) // 1024 + 1])
    median = probe[len(probe) // 2]
    if abs(median) > _AUDIBLE_OFFSET and abs(samples.mean()) > _AUDIBLE_OFFSET:
        samples = samples - median
    if rate_hz != RATE_HZ:
        samples = soxr.resample(samples, rate_hz, RATE_HZ)
    return np.ascontiguousarray(samples)
