"""How alike some takes are, measured with no model: dynamic time warping of their cepstra."""

from collections.abc import Sequence

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist

from sayagain.arrays import Floats
from sayagain.decoding.warping import Lanes

N_CEPSTRA = 12
RANGE_DB = 30  # below the loudest band, all is alike: that hides most differences of the background
MOST_STEPS = 100  # a longer sound is compared more coarsely, which bounds the work


def outline(mel: Floats) -> Floats:
    """(n_steps, N_CEPSTRA) of one sound's (n_steps, n_bands) power, whatever its loudness."""
    mel = mel[:: len(mel) // MOST_STEPS + 1]
    level = np.log(mel / (mel.max() + 1e-20) + 10 ** (-RANGE_DB / 10))
    cepstra: Floats = dct(level, norm="ortho")[:, :N_CEPSTRA] / np.sqrt(mel.shape[1])
    return cepstra


def distances(outlines: Sequence[Floats]) -> Floats:
    """(n, n) the mean distance along the best path between each pair."""
    sizes = np.array([len(own) for own in outlines])
    lanes = Lanes(sizes)
    columns = np.concatenate(outlines)[lanes.rows]
    totals = np.array([lanes.warp(cdist(own, columns).astype(np.float32)).totals for own in outlines])
    apart: Floats = totals / np.maximum.outer(sizes, sizes)
    return apart
