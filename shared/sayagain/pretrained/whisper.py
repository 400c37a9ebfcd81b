"""Whisper's encoder (Radford et al., 2022), run on the audio alone rather than padded to 30 s."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from sayagain.arrays import Arrays, Floats
from sayagain.audio.signal import RATE_HZ
from sayagain.pretrained.layers import Layers, floats, gelu
from sayagain.pretrained.runtime import Program, op

WINDOW, HOP, N_BANDS = 400, 160, 80
MAX_FRAMES = 3000
_TAPER = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


def _filters() -> Floats:
    """(n_bins, n_bands) triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE_HZ / 2000) / step, N_BANDS + 2)
    edges_hz = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    bins_hz = np.fft.rfftfreq(WINDOW, 1 / RATE_HZ)
    corners = sliding_window_view(edges_hz, 3)
    return np.array([np.interp(bins_hz, at, [0, 2 / (at[2] - at[0]), 0]) for at in corners], np.float32).T


FILTERS = _filters()
CENTRE_HZ = np.fft.rfftfreq(WINDOW, 1 / RATE_HZ) @ FILTERS / FILTERS.sum(axis=0)
WHITE = FILTERS.sum(axis=0) * np.square(_TAPER).sum()
"""(n_bands,) the mean power of white noise whose mean square is 1."""


def mel_power(samples: Floats) -> Floats:
    """(n_frames, n_bands). Frame `i` is centred on sample `i * HOP`."""
    padded = np.pad(samples.astype(np.float32), WINDOW // 2, "reflect")
    spectra = rfft(sliding_window_view(padded, WINDOW)[:-1:HOP] * _TAPER)
    return np.asarray((spectra.real**2 + spectra.imag**2) @ FILTERS)


def log_mel(power: Floats) -> Floats:
    """The model's input: 80 dB of range, scaled to about -1..1."""
    logs = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - 8) + 4) / 4, np.float32)


class Encoder:
    """Gives a row for every two frames: the last layer's output, or with a decoder what that attends to."""

    def __init__(self, weights: Arrays) -> None:
        layers = Layers(weights)
        self._positions = weights["encoder.positions"].astype(np.float32)
        features, positions = floats(-1, N_BANDS), floats(-1, layers.width)
        x = gelu(layers.convolution(features, "front.0", size=3, stride=1, padding=1))
        x = gelu(layers.convolution(x, "front.1", size=3, stride=2, padding=1))
        x = layers.encoder(op.add(x, positions))
        self._program = Program([features, positions], layers.memory(x) if layers.depth("decoder") else [x])

    def __call__(self, power: Floats) -> tuple[Floats, ...]:
        features = log_mel(power[:MAX_FRAMES])
        return self._program(features, self._positions[: (len(features) + 1) // 2])
