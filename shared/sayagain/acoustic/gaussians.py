"""Densities that follow the noise: clean log-mel means, moved to where the heard noise would put them.

Speech `x` in noise `n` is heard as `y = ln(e^x + e^n)`. To first order (a vector Taylor series), with
`g = e^x / (e^x + e^n)` in each band: delta(y) = g delta(x), and cov(y) = g cov(x) g + (1 - g) cov(n) (1 - g).
All means share one full covariance, since five takes cannot carry their own.
"""

from dataclasses import dataclass

import numpy as np

from sayagain.arrays import Arrays, Floats, kernel
from sayagain.audio.spectrum import FILTERS, N_BANDS
from sayagain.features.cepstrum import TO_MFCC, log_steps, with_delta
from sayagain.features.frames import FLOOR, Frames

FREEDOM = 20.0  # of the Student density: fewer forgive a stray frame more, and tell words apart less
SPEECH_PRIOR_STEPS = 120  # how many steps of evidence the prior covariances are worth
NOISE_PRIOR_STEPS = 60
N_DIMS = TO_MFCC.shape[1]


def _prior(own: Floats | float, shared: float) -> Floats:
    """A covariance of log power and delta: each band's own variance, and some shared with its neighbours."""
    apart = np.abs(np.subtract.outer(np.arange(N_BANDS), np.arange(N_BANDS)))
    deviation = np.sqrt(own) * np.ones(N_BANDS)
    level = np.outer(deviation, deviation) * 0.35**apart + shared * 0.85**apart
    return np.kron(np.diag([1.0, 1.4]), level).astype(np.float32)


SPEECH_PRIOR = _prior(0.35, 0.45)
_NOISE_PRIOR = _prior(1.2 / (1 + FILTERS.sum(axis=1)), 0.03)
_RIDGE = 0.1 * np.eye(N_DIMS)


def shrunk(residuals: Floats, prior: Floats = SPEECH_PRIOR, worth: float = SPEECH_PRIOR_STEPS) -> Floats:
    """Covariance of (n, 2 n_bands) residuals, drawn towards a prior."""
    return np.asarray((residuals.T @ residuals + worth * prior) / (len(residuals) + worth), np.float32)


def whitener(covariance: Floats) -> Floats:
    """(2 n_bands, N_DIMS): takes log power and delta to MFCC whose covariance is the identity."""
    lower = np.linalg.cholesky(TO_MFCC.T @ covariance @ TO_MFCC + _RIDGE)
    return TO_MFCC @ np.linalg.inv(lower).T.astype(np.float32)


def squared_distances(rows: Floats, columns: Floats) -> Floats:
    distances: Floats = (-2 * rows) @ columns.T
    distances += np.einsum("ij,ij->i", columns, columns)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    return distances


def student(distances: Floats) -> Floats:
    """Log density, less a constant, at these squared distances."""
    density: Floats = distances + np.float32(FREEDOM)
    np.log(density, out=density)
    density *= np.float32(-(FREEDOM + N_DIMS) / 2)
    return density


def gains(distances: Floats, noise: Floats) -> Floats:
    """(n_steps, n_means) log-likelihood less that of the noise, from the squared distances to both."""
    density = student(distances)
    density -= student(noise)[:, None]
    return density


@dataclass(frozen=True)
class Match:
    distances: Floats  # (n_steps, n_means) squared, whitened
    noise: Floats  # (n_steps,) the same, to the noise
    means: Floats  # (n_means, N_DIMS) whitened, with the noise at the origin

    def emissions(self) -> Floats:
        return gains(self.distances, self.noise)


@kernel
def _mix(speech: Floats, noise: Floats, kept: Floats) -> tuple[Floats, Floats]:
    total, presence = np.empty_like(speech), np.empty_like(speech)
    for row in range(len(speech)):
        for band in range(N_BANDS):
            own = speech[row, band] * kept[band]
            total[row, band] = own + noise[band]
            presence[row, band] = own / (own + noise[band])
    return total, presence


class Densities:
    """`arrays["means"]` (n_means, 2 n_bands) and `arrays["covariance"]` describe clean `log_steps`."""

    def __init__(self, arrays: Arrays) -> None:
        level, delta = np.hsplit(arrays["means"].astype(np.float32), 2)
        self._speech = np.maximum(np.exp(level) - FLOOR, 0.02 * FLOOR)
        self._delta = np.ascontiguousarray(delta)
        self._covariance = arrays["covariance"]

    def match(self, frames: Frames) -> Match:
        heard = with_delta(np.log(frames.noise + FLOOR))
        noise = heard.mean(axis=0)
        noise[N_BANDS:] = 0
        # Two frames are averaged into each of the utterance's steps, and one makes each of the noise's.
        noise_covariance = 0.8 * shrunk(heard - noise, _NOISE_PRIOR, NOISE_PRIOR_STEPS)
        noise[:N_BANDS] += 0.12 * heard[:, :N_BANDS].var(axis=0)

        total, presence = _mix(self._speech, np.exp(noise[:N_BANDS]), frames.passband)
        some = presence[:: 1 + len(presence) // 256]
        both, mean = some.T @ some / len(some), some.mean(axis=0)
        neither = 1 - mean - mean[:, None] + both
        covariance = self._covariance.reshape(2, N_BANDS, 2, N_BANDS) * both[:, None]
        covariance += noise_covariance.reshape(2, N_BANDS, 2, N_BANDS) * neither[:, None]
        white = whitener(covariance.reshape(2 * N_BANDS, -1))

        means = np.log(total, out=total) @ white[:N_BANDS]
        means += (presence * self._delta) @ white[N_BANDS:]
        centre = noise @ white
        means -= centre
        steps = log_steps(frames.mel) @ white - centre
        return Match(squared_distances(steps, means), np.einsum("ij,ij->i", steps, steps), means)
