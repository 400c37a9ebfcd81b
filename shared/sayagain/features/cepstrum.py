"""Log mel power with its delta, and the cosine transform that turns both into MFCC with deltas."""

import numpy as np
from scipy import fft

from sayagain.arrays import Floats, kernel
from sayagain.audio.spectrum import FILTERS, N_BANDS

FLOOR = (2e-5 * np.sqrt(FILTERS.sum(axis=1) / 8)).astype(np.float32)
"""(n_bands,) added to all that is compared, so that echo, hiss and digital silence look alike."""

N_CEPSTRA = 18  # more begin to follow the pitch
N_DELTAS = 12


def dct(n_coeffs: int) -> Floats:
    """(n_bands, n_coeffs) orthonormal DCT-II."""
    return np.asarray(fft.dct(np.eye(N_BANDS, dtype=np.float32), norm="ortho")[:, :n_coeffs])


TO_MFCC = np.zeros((2 * N_BANDS, N_CEPSTRA + N_DELTAS), np.float32)
"""`log_steps(mel) @ TO_MFCC` is MFCC with deltas."""
TO_MFCC[:N_BANDS, :N_CEPSTRA] = dct(N_CEPSTRA)
TO_MFCC[N_BANDS:, N_CEPSTRA:] = dct(N_DELTAS)


@kernel
def with_delta(level: Floats) -> Floats:
    """(n_steps, n_bands) to (n_steps, 2 n_bands): each row, then the next one less the one before."""
    steps = np.empty((len(level), 2 * N_BANDS), np.float32)
    for step in range(len(level)):
        before, after = level[max(step - 1, 0)], level[min(step + 1, len(level) - 1)]
        for band in range(N_BANDS):
            steps[step, band], steps[step, N_BANDS + band] = level[step, band], after[band] - before[band]
    return steps


def paired(power: Floats) -> Floats:
    """Power every 10 ms to power every 20 ms."""
    return (power[::2] + power[1::2]) * np.float32(0.5)


def log_steps(mel: Floats) -> Floats:
    """(n_frames, n_bands) power every 10 ms to (n_frames / 2, 2 n_bands) log power and delta every 20 ms."""
    return with_delta(np.log(paired(mel) + FLOOR))
