"""Phase-free portraits, found wherever they lie in the cut: the default form.

A row is the inverse transform, along the mel scale, of `(P Q)^ROOT` for the power spectra of two segments,
with its change in time. Matching the rows of autocorrelation portraits finds each command's boundaries and
pairs its phonemes. Along that path the heard command and a standard make a cross-correlation portrait, which
is compared with that of the two standards.
"""

import numpy as np

from sayagain.acoustic.gaussians import (
    SPEECH_PRIOR,
    gains,
    noisy_whitener,
    shrunk,
    squared_distances,
    squared_norms,
    whitener,
)
from sayagain.arrays import Arrays, Floats, Ints, kernel
from sayagain.audio.spectrum import N_BANDS
from sayagain.decoding.viterbi import TEMPLATE_MOVES, Chains
from sayagain.decoding.warping import Lanes
from sayagain.features.cepstrum import FLOOR, log_steps
from sayagain.features.frames import Frames
from sayagain.methods import CcpSettings
from sayagain.voters import templates
from sayagain.voters.base import Scores, TrainingSet
from sayagain.voters.ccp.bounded import choose_standards
from sayagain.voters.dtw import MOVES
from sayagain.voters.goodness import cost, judged

ROOT = 0.04  # more lets the vowels drown the consonants; at 0 a row would be the cepstrum
SOFTNESS = 1.3  # speech and noise both vary, which rounds the corner where one gives way to the other
CROSS_SHARE = {"auto": 0.0, "both": 0.5, "cross": 1.0}
NOISE_PRIOR_STEPS = 25
SAMPLED_ROWS = 128  # of the standards, at most, to find how far the noise masks each band

_NOISE_PRIOR = NOISE_PRIOR_STEPS * 0.4 * SPEECH_PRIOR
_LOG_FLOOR = np.log(FLOOR)


def train(training_set: TrainingSet) -> Arrays:
    settings, white = training_set.settings.ccp, whitener(SPEECH_PRIOR)
    standards, residuals = [], []
    for takes in training_set.takes:
        words = [log_steps(take.clean)[take.word] for take in takes]
        kept = choose_standards(takes, settings)
        aligned = templates.warped(words, templates.most_average([words[index] for index in kept]), white)
        residuals.append(templates.residuals(aligned))
        # The geometric mean of `P Q` over all pairs of takes is that of their mean with itself.
        pair = aligned[[kept[0], kept[-1]]]
        standards.append(aligned.mean(axis=0, keepdims=True) if settings.standards == "mean" else pair)
    return {
        "sizes": np.array([own.shape[1] for own in standards]),
        "standards": np.concatenate(standards, axis=1),
        "covariance": shrunk(np.concatenate(residuals)),
    }


@kernel
def _mixed(speech: Floats, noise: Floats, passband: Floats) -> tuple[Floats, Floats]:
    """The speech with the noise added, and the speech's share of that."""
    total, presence = np.empty(speech.shape, np.float32), np.empty(speech.shape, np.float32)
    for row in range(len(speech)):
        for band in range(N_BANDS):
            own = speech[row, band] * passband[band]
            total[row, band], presence[row, band] = own + noise[band], own / (own + noise[band])
    return total, presence


@kernel
def _rooted(roots: Floats, deltas: Floats, quiet: Floats) -> tuple[Floats, Floats]:
    """`P^ROOT` with its change in time, and the same for `(P P)^ROOT - quiet`. `deltas` are those of ln P."""
    single = np.empty((len(roots), 2 * N_BANDS), np.float32)
    squared = np.empty((len(roots), 2 * N_BANDS), np.float32)
    for row in range(len(roots)):
        for band in range(N_BANDS):
            root = roots[row, band]
            change = np.float32(ROOT) * root * deltas[row, band]
            single[row, band], single[row, N_BANDS + band] = root, change
            squared[row, band], squared[row, N_BANDS + band] = (
                root * root - quiet[band],
                (root + root) * change,
            )
    return single, squared


@kernel
def _shares(roots: Floats, presence: Floats) -> tuple[Floats, float]:
    """The speech's and the noise's parts of `(P P)^ROOT` over its mean, in some rows; and that mean."""
    stride, total = 1 + len(roots) // SAMPLED_ROWS, 0.0
    shares = np.empty((2, N_BANDS, (len(roots) - 1) // stride + 1), np.float32)
    for row in range(0, len(roots), stride):
        for band in range(N_BANDS):
            total += roots[row, band] ** 2
    mean = total / shares[0].size
    for index in range(shares.shape[2]):
        for band in range(N_BANDS):
            size, spoken = roots[index * stride, band] ** 2 / mean, presence[index * stride, band]
            shares[0, band, index], shares[1, band, index] = size * spoken, size * (1 - spoken)
    return shares, mean


@kernel
def _cross_differences(heard: Floats, first: Floats, second: Floats, steps: Ints, columns: Ints) -> Floats:
    """The cross-spectrum of the heard step and the first standard, less that of the two standards.

    Doubled, since only one of its factors differs where both do in an autocorrelation.
    """
    differences = np.empty((len(steps), 2 * N_BANDS), np.float32)
    for index in range(len(steps)):
        x, y, z, out = heard[steps[index]], first[columns[index]], second[columns[index]], differences[index]
        for band in range(N_BANDS):
            out[band] = (y[band] + y[band]) * (x[band] - z[band])
            out[N_BANDS + band] = (y[band] + y[band]) * (x[N_BANDS + band] - z[N_BANDS + band])
    return differences


class Recognizer:
    def __init__(self, arrays: Arrays, settings: CcpSettings) -> None:
        self._settings, self._sizes, self._lanes = settings, arrays["sizes"], Lanes(arrays["sizes"])
        levels, deltas = np.hsplit(np.concatenate(arrays["standards"][:, self._lanes.rows]), 2)
        self._speech = np.maximum(np.exp(levels) - FLOOR, 0.02 * FLOOR) ** np.float32(1 / SOFTNESS)
        self._deltas, self._covariance = deltas.copy(), arrays["covariance"]
        self.chains = Chains(self._sizes, np.log(TEMPLATE_MOVES))

    def emissions(self, frames: Frames) -> Floats:
        distances, from_noise, *_ = self._compare(frames)
        return gains(distances.take(self._lanes.columns, axis=1), from_noise)

    def _compare(self, frames: Frames) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Squared distances from each heard row to the autocorrelation portraits' rows and to the noise's;
        then what makes cross-correlation portraits: the heard spectra, the standards' and the whitener."""
        noise = frames.noise_statistics.centre[:N_BANDS]
        added, quiet = noise if self._settings.add_noise else _LOG_FLOOR, np.exp(2 * ROOT * noise)
        total, presence = _mixed(self._speech, np.exp(added / SOFTNESS), frames.passband)
        np.log(total, out=total)
        roots = np.exp(np.multiply(total, SOFTNESS * ROOT, out=total), out=total)
        white = self._whitener(frames, roots, presence)
        standards, portraits = _rooted(roots, np.multiply(presence, self._deltas, out=presence), quiet)
        levels, deltas = frames.steps[:, :N_BANDS], frames.steps[:, N_BANDS:].copy()
        heard, alone = _rooted(np.exp(ROOT * levels), deltas, quiet)
        rows = alone @ white
        distances = squared_distances(rows, portraits[-len(self._lanes.rows) :] @ white)
        return distances, squared_norms(rows), heard, standards, white

    def score(self, frames: Frames) -> Scores:
        distances, from_noise, heard, standards, white = self._compare(frames)
        n_columns = len(self._lanes.rows)
        costs, outside = cost(distances), cost(from_noise)
        warp = self._lanes.warp(costs, outside, MOVES)

        paths = warp.paths()
        inside = paths >= 0
        (commands, steps), columns = inside.nonzero(), paths[inside]
        apart = _cross_differences(heard, standards[:n_columns], standards[-n_columns:], steps, columns)
        crossed = squared_norms(apart @ white)
        excess = np.bincount(commands, cost(crossed) - costs[steps, columns], len(paths))
        values = outside.sum() - warp.totals - CROSS_SHARE[self._settings.portrait] * excess
        own = commands == (best := values.argmax())
        return judged(values, steps[own], crossed[own], from_noise, self._sizes[best])

    def _whitener(self, frames: Frames, roots: Floats, presence: Floats) -> Floats:
        """Takes spectra to rows whose lags vary alike. `(P P)^ROOT` varies by 2 ROOT of itself with ln P."""
        noise, (shares, size) = frames.noise_statistics, _shares(roots, presence)
        scatter = noise.scatter + _NOISE_PRIOR - (noise.n_steps * noise.drift[:, None]) * noise.drift
        white = noisy_whitener(self._covariance, scatter, noise.n_steps + NOISE_PRIOR_STEPS, shares)
        return white / (2 * ROOT * size)
