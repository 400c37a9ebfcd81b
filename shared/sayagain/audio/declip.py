"""The peaks that an overdriven microphone cut off are estimated again."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sayagain.arrays import Floats

_HOP = 512  # half a frame of 64 ms
_WINDOW = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
_AT_PEAK = 0.985  # of the largest sample; resampling leaves a ripple on the flat tops
_THRESHOLDS = np.geomspace(0.7, 0.005, 80).tolist()  # of a frame's strongest bin; each costs three FFTs


def declip(samples: Floats) -> Floats:
    """(n_samples,) with the samples at the peak pushed outwards, and the others as they were.

    Voiced speech has few strong frequencies, and clipping adds many weak ones. Each frame goes back and forth
    between keeping only its strong bins and agreeing with what was recorded, with more bins let in each time
    (hard thresholding within ADMM).
    """
    size = np.abs(samples)
    frames, lost = _frames(samples) * _WINDOW, _frames(size > _AT_PEAK * size.max())
    damaged = lost.any(axis=1)
    recorded, lost = frames[damaged], lost[damaged]
    outwards, spectrum = np.sign(recorded), np.fft.rfft(recorded, 4 * _HOP)
    strongest, disagreement = np.abs(spectrum).max(axis=1, keepdims=True), np.zeros_like(spectrum)
    for threshold in _THRESHOLDS:
        wanted = spectrum + disagreement
        sparse = wanted * (np.abs(wanted) > threshold * strongest)
        guess = np.fft.irfft(sparse - disagreement)[:, : 2 * _HOP]
        frames[damaged] = np.where(lost & ((guess - recorded) * outwards > 0), guess, recorded)
        spectrum = np.fft.rfft(frames[damaged], 4 * _HOP)
        disagreement += spectrum - sparse
    frames *= _WINDOW
    restored: Floats = (frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()[: len(samples)]
    return restored


def _frames(values: NDArray[Any]) -> NDArray[Any]:
    padded = np.pad(values, (_HOP, _HOP + -len(values) % _HOP))
    return sliding_window_view(padded, 2 * _HOP)[::_HOP]
