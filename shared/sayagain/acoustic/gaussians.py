"""Densities that follow the noise: clean log-mel means, moved to where the heard noise would put them.

Speech `x` in noise `n` is heard as `y = ln(e^x + e^n)`. To first order (a vector Taylor series), with
`g = e^x / (e^x + e^n)` in each band: delta(y) = g delta(x), and cov(y) = g cov(x) g + (1 - g) cov(n) (1 - g).
All means share one full covariance, since five takes cannot carry their own.
"""

from dataclasses import dataclass

import numpy as np

from sayagain.arrays import Arrays, Floats, kernel
from sayagain.audio.spectrum import FILTERS, N_BANDS
from sayagain.features.cepstrum import FLOOR, TO_MFCC
from sayagain.features.frames import Frames

FREEDOM = 20.0  # of the Student density: fewer forgive a stray frame more, and tell words apart less
SPEECH_PRIOR_STEPS = 120  # how many steps of evidence the prior covariances are worth
NOISE_PRIOR_STEPS = 60
N_DIMS = TO_MFCC.shape[1]
SAMPLED_MEANS = 256  # at most, to find how far the noise masks each band
RIDGE = 0.1  # added to the variance of each MFCC
PAIRED_VARIANCE = 0.8  # of the noise's: two frames are averaged into each of the utterance's steps


def _prior(own: Floats | float, shared: float) -> Floats:
    """A covariance of log power and delta: each band's own variance, and some shared with its neighbours."""
    apart = np.abs(np.subtract.outer(np.arange(N_BANDS), np.arange(N_BANDS)))
    deviation = np.sqrt(own) * np.ones(N_BANDS)
    level = np.outer(deviation, deviation) * 0.35**apart + shared * 0.85**apart
    return np.kron(np.diag([1.0, 1.4]), level).astype(np.float32)


SPEECH_PRIOR = _prior(0.35, 0.45)
_NOISE_PRIOR = NOISE_PRIOR_STEPS * _prior(1.2 / (1 + FILTERS.sum(axis=1)), 0.03)
_MFCC_ROWS = TO_MFCC.T.copy()


def shrunk(residuals: Floats) -> Floats:
    """Covariance of (n, 2 n_bands) residuals of speech, drawn towards the prior."""
    scatter = residuals.T @ residuals + SPEECH_PRIOR_STEPS * SPEECH_PRIOR
    return np.asarray(scatter / (len(residuals) + SPEECH_PRIOR_STEPS), np.float32)


def whitener(covariance: Floats) -> Floats:
    """(2 n_bands, N_DIMS): takes log power and delta to MFCC whose covariance is the identity."""
    return _decorrelated(_MFCC_ROWS, _MFCC_ROWS @ covariance @ TO_MFCC).T


@kernel
def _decorrelated(rows: Floats, covariance: Floats) -> Floats:
    """`inv(cholesky(covariance + RIDGE I)) @ rows`. At this size, calling LAPACK costs more than the work."""
    lower, solved = np.zeros((N_DIMS, N_DIMS)), rows.copy()
    for i in range(N_DIMS):
        for j in range(i + 1):
            rest = np.float64(covariance[i, j])
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = rest / lower[j, j] if j < i else np.sqrt(rest + RIDGE)
        for j in range(i):
            for column in range(2 * N_BANDS):
                solved[i, column] -= np.float32(lower[i, j]) * solved[j, column]
        for column in range(2 * N_BANDS):
            solved[i, column] *= np.float32(1 / lower[i, i])
    return solved


def noisy_whitener(speech: Floats, noise: Floats, n_noise_steps: int, shares: Floats) -> Floats:
    """The whitener of speech in noise, from the speech's covariance and the scatter of the noise's steps.

    `shares` (2, n_bands, n) are `g` and then `1 - g` for a sample of the model's means.
    """
    weights = 1 / shares.shape[2], PAIRED_VARIANCE / (n_noise_steps * shares.shape[2])
    return whitener(_blended(speech, noise, shares @ shares.mT, *weights))


@kernel
def _blended(speech: Floats, noise: Floats, pairs: Floats, of_speech: float, of_noise: float) -> Floats:
    """`pairs` (2, n_bands, n_bands) weigh a band's level and its delta alike."""
    blend = np.empty((2 * N_BANDS, 2 * N_BANDS), np.float32)
    for row in range(2 * N_BANDS):
        spoken, masked = pairs[0, row % N_BANDS], pairs[1, row % N_BANDS]
        for first in (0, N_BANDS):
            own, other, out = speech[row, first:], noise[row, first:], blend[row, first:]
            for band in range(N_BANDS):
                out[band] = np.float32(of_speech) * spoken[band] * own[band]
                out[band] += np.float32(of_noise) * masked[band] * other[band]
    return blend


@kernel
def squared_norms(rows: Floats) -> Floats:
    norms = np.zeros(len(rows), rows.dtype)
    for row in range(len(rows)):
        total = norms[row]
        for at in range(rows.shape[1]):
            total += rows[row, at] * rows[row, at]
        norms[row] = total
    return norms


def squared_distances(rows: Floats, columns: Floats) -> Floats:
    """(n_rows, n_columns) between the rows of two matrices."""
    return _from_products(rows @ columns.T, rows, columns)


@kernel
def _from_products(products: Floats, rows: Floats, columns: Floats) -> Floats:
    """|x - y|^2 = |x|^2 + |y|^2 - 2 x y, in place."""
    of_rows, of_columns = squared_norms(rows), squared_norms(columns)
    for row in range(len(rows)):
        norm, out = of_rows[row], products[row]
        for column in range(len(columns)):
            out[column] = norm + of_columns[column] - np.float32(2) * out[column]
    return products


def student(distances: Floats) -> Floats:
    """Log density, less a constant, at these squared distances."""
    density: Floats = distances + np.float32(FREEDOM)
    np.log(density, out=density)
    density *= np.float32(-(FREEDOM + N_DIMS) / 2)
    return density


def gains(distances: Floats, noise: Floats) -> Floats:
    """(n_steps, n_means) log-likelihood less that of the noise, from the squared distances to both."""
    ratios = _student_ratios(distances, noise)
    np.log(ratios, out=ratios)  # NumPy's is vectorized, and a compiled loop's is not.
    ratios *= -(FREEDOM + N_DIMS) / 2
    return ratios


@kernel
def _student_ratios(distances: Floats, noise: Floats) -> Floats:
    ratios = np.empty(distances.shape, np.float32)
    for step in range(len(distances)):
        scale = np.float32(1 / (noise[step] + FREEDOM))
        for mean in range(distances.shape[1]):
            ratios[step, mean] = (distances[step, mean] + np.float32(FREEDOM)) * scale
    return ratios


@dataclass(frozen=True)
class Match:
    distances: Floats  # (n_steps, n_means) squared, whitened
    noise: Floats  # (n_steps,) the same, to the noise
    means: Floats  # (n_means, N_DIMS) whitened, with the noise at the origin

    def emissions(self) -> Floats:
        return gains(self.distances, self.noise)


@kernel
def _mixed(speech: Floats, delta: Floats, noise: Floats, passband: Floats) -> tuple[Floats, Floats]:
    """The means in noise, a column each: power over the noise's, then delta. And `g`, `1 - g` of a sample."""
    n_means, stride = speech.shape[1], 1 + speech.shape[1] // SAMPLED_MEANS
    mixed = np.empty((2 * N_BANDS, n_means), np.float32)
    shares = np.empty((2, N_BANDS, (n_means - 1) // stride + 1), np.float32)
    for band in range(N_BANDS):
        scale, one = passband[band] * np.exp(-noise[band]), np.float32(1)
        for mean in range(n_means):
            ratio = speech[band, mean] * scale
            mixed[band, mean] = ratio + one
            mixed[N_BANDS + band, mean] = delta[band, mean] * ratio / (ratio + one)
        for index in range(shares.shape[2]):
            masked = one / mixed[band, index * stride]
            shares[0, band, index], shares[1, band, index] = one - masked, masked
    return mixed, shares


class Densities:
    """`arrays["means"]` (n_means, 2 n_bands) and `arrays["covariance"]` describe clean `log_steps`."""

    def __init__(self, arrays: Arrays) -> None:
        level, delta = np.hsplit(arrays["means"].astype(np.float32), 2)
        self._speech, self._delta = np.maximum(np.exp(level) - FLOOR, 0.02 * FLOOR).T.copy(), delta.T.copy()
        self._covariance = arrays["covariance"]

    def match(self, frames: Frames) -> Match:
        noise = frames.noise_statistics
        mixed, shares = _mixed(self._speech, self._delta, noise.centre, frames.passband)
        np.log(mixed[:N_BANDS], out=mixed[:N_BANDS])
        scatter, n_steps = noise.scatter + _NOISE_PRIOR, noise.n_steps + NOISE_PRIOR_STEPS
        white = noisy_whitener(self._covariance, scatter, n_steps, shares)
        steps, means = (frames.steps - noise.centre) @ white, mixed.T @ white
        return Match(squared_distances(steps, means), squared_norms(steps), means)
