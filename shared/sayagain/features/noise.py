"""What the voters need to know of the noise round an utterance, in order to add it to their models."""

from typing import NamedTuple

import numpy as np

from sayagain.arrays import Floats, kernel
from sayagain.audio.spectrum import N_BANDS
from sayagain.features.cepstrum import FLOOR, with_delta

# One frame makes each step of the noise, and two make each of the utterance's. The mean of two has a higher
# log, by this share of the variance.
PAIRING = 0.12


class NoiseStatistics(NamedTuple):
    centre: Floats  # (2 n_bands,) the log power and delta of a step of the utterance that holds only noise
    scatter: Floats  # (2 n_bands, 2 n_bands) the summed products of each step's residuals
    drift: Floats  # (2 n_bands,) their mean: a delta's residual is taken from 0, and not from its own mean
    n_steps: int


def noise_statistics(noise: Floats) -> NoiseStatistics:
    """From (n_steps, n_bands) mel power."""
    residuals = with_delta(np.log(noise + FLOOR))
    centre, drift = _centre(residuals)
    return NoiseStatistics(centre, residuals.T @ residuals, drift, len(noise))


@kernel
def _centre(steps: Floats) -> tuple[Floats, Floats]:
    """Turns the steps into their residuals, and returns the centre and the drift."""
    share = np.float32(1 / len(steps))
    centre, drift = np.zeros(2 * N_BANDS, np.float32), np.zeros(2 * N_BANDS, np.float32)
    for step in range(len(steps)):
        for column in range(2 * N_BANDS):
            drift[column] += share * steps[step, column]
    for band in range(N_BANDS):
        mean, squares = drift[band], np.float32(0)
        for step in range(len(steps)):
            steps[step, band] -= mean
            squares += steps[step, band] ** 2
        centre[band], drift[band] = mean + PAIRING * share * squares, 0
    return centre, drift
