"""Log mel power with its delta, and the cosine transform that turns both into MFCC with deltas."""

import numpy as np
from scipy import fft

from sayagain.arrays import Floats
from sayagain.audio.spectrum import N_BANDS
from sayagain.features.frames import FLOOR

N_CEPSTRA = 18  # more begin to follow the pitch
N_DELTAS = 12


def dct(n_coeffs: int) -> Floats:
    """(n_bands, n_coeffs) orthonormal DCT-II."""
    return np.asarray(fft.dct(np.eye(N_BANDS, dtype=np.float32), norm="ortho")[:, :n_coeffs])


TO_MFCC = np.zeros((2 * N_BANDS, N_CEPSTRA + N_DELTAS), np.float32)
"""`log_steps(mel) @ TO_MFCC` is MFCC with deltas."""
TO_MFCC[:N_BANDS, :N_CEPSTRA] = dct(N_CEPSTRA)
TO_MFCC[N_BANDS:, N_CEPSTRA:] = dct(N_DELTAS)


def with_delta(level: Floats) -> Floats:
    """(n_steps, n) to (n_steps, 2 n): each row, then the next one less the one before."""
    around = np.concatenate([level[:1], level, level[-1:]])
    return np.concatenate([level, around[2:] - around[:-2]], axis=1)


def paired(power: Floats) -> Floats:
    """Power every 10 ms to power every 20 ms."""
    return (power[::2] + power[1::2]) * np.float32(0.5)


def log_steps(mel: Floats) -> Floats:
    """(n_frames, n_bands) power every 10 ms to (n_frames / 2, 2 n_bands) log power and delta every 20 ms."""
    return with_delta(np.log(paired(mel) + FLOOR))
