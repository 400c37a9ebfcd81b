"""A left-to-right hidden Markov model of each command, with densities that follow the noise."""

from collections.abc import Sequence

import numpy as np

from sayagain.acoustic.gaussians import N_DIMS, Densities, shrunk, whitener
from sayagain.arrays import Arrays, Floats, Ints, kernel
from sayagain.decoding.viterbi import USUAL_MOVES, Chains
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames
from sayagain.settings import Settings
from sayagain.voters.base import Scores, Take, TrainingSet
from sayagain.voters.goodness import judged

MOVES_PRIOR = 6.0  # how many observed moves USUAL_MOVES is worth
ROUNDS = 2  # of Baum-Welch, which starts from a good alignment
TEMPERATURE = 3.0  # neighbouring steps are far from independent; Baum-Welch is told so by this variance


def train(training_set: TrainingSet) -> Arrays:
    words = [[log_steps(take.clean)[take.word] for take in takes] for takes in training_set.takes]
    shares = [[_one_hot(take.states) for take in takes] for takes in training_set.takes]
    moves = [_count_moves(takes) for takes in training_set.takes]
    covariance = shrunk(
        np.concatenate([held_out_residuals(*pair) for pair in zip(words, shares, strict=True)])
    )
    if training_set.thorough:
        white = whitener(covariance)
        for index, takes in enumerate(words):
            means = weighted_means(takes, shares[index]) @ white
            shares[index], moves[index] = baum_welch([take @ white for take in takes], means, moves[index])
    return {
        "sizes": np.array([len(rows) for rows in moves]),
        "lengths": np.array([np.median([len(take) for take in takes]) for takes in words]),
        "means": np.concatenate([weighted_means(*pair) for pair in zip(words, shares, strict=True)]),
        "covariance": covariance,
        "moves": np.array([np.roll(row, k) for k, row in enumerate(np.log(np.concatenate(moves)).T)]),
    }


def _one_hot(states: Ints) -> Floats:
    return np.eye(states[-1] + 1, dtype=np.float32)[states]


def _count_moves(takes: Sequence[Take]) -> Floats:
    """(n_states, 3) probability of staying in each state, of going on to the next, and of skipping one."""
    counts = np.tile(MOVES_PRIOR * USUAL_MOVES, (takes[0].states[-1] + 1, 1))
    for take in takes:
        np.add.at(counts, (take.states[:-1], np.minimum(np.diff(take.states), 2)), 1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def weighted_means(takes: Sequence[Floats], shares: Sequence[Floats]) -> Floats:
    """Each state's mean, from the takes' (n_steps, n_states) shares. A skipped state's neighbours lend it."""
    steps, share = np.concatenate(takes), np.concatenate(shares)
    near = share + 1e-3 * (np.roll(share, 1, axis=1) + np.roll(share, -1, axis=1)) + 1e-9
    return np.asarray(near.T @ steps / near.sum(axis=0)[:, None], np.float32)


def held_out_residuals(takes: Sequence[Floats], shares: Sequence[Floats]) -> Floats:
    """How far each step lies from the mean that the other takes give its state.

    A covariance of these describes the user's next take, not the ones that the means were fitted to.
    """
    sums = [share.T @ take for take, share in zip(takes, shares, strict=True)]
    counts = [share.sum(axis=0) for share in shares]
    all_sums, all_counts = np.sum(sums, axis=0), np.sum(counts, axis=0)
    residuals = []
    for take, share, own_sum, own_count in zip(takes, shares, sums, counts, strict=True):
        others = all_counts - own_count
        means = (all_sums - own_sum) / np.maximum(others, 1e-6)[:, None]
        residuals.append((take - share @ means)[share @ others > 0.5])
    return np.concatenate(residuals)


def baum_welch(takes: Sequence[Floats], means: Floats, moves: Floats) -> tuple[list[Floats], Floats]:
    """Refine a chain on whitened takes. Returns each take's state posteriors, and the new moves."""
    from hmmlearn.hmm import GaussianHMM

    n_states = len(means)
    allowed = [np.eye(n_states, k=k) for k in range(3)]
    start = sum(place * moves[:, k, None] for k, place in enumerate(allowed))
    prior = sum(place * USUAL_MOVES[k] for k, place in enumerate(allowed))
    model = GaussianHMM(
        n_states,
        "diag",
        params="mt",
        init_params="",
        n_iter=1,
        transmat_prior=1 + MOVES_PRIOR * prior,
        means_prior=means,
        means_weight=0.1,
    )
    model.startprob_, model.transmat_ = np.eye(n_states)[0], start / np.sum(start, axis=1, keepdims=True)
    model.means_, model.covars_ = means.astype(float), np.full(means.shape, TEMPERATURE)
    steps, lengths = np.concatenate(takes).astype(float), [len(take) for take in takes]
    if steps.size > n_states * (n_states + N_DIMS):  # hmmlearn counts the forbidden moves as parameters.
        # One round a call: with priors the likelihood may dip, and hmmlearn would print a warning.
        for _ in range(ROUNDS):
            model.fit(steps, lengths)
    learned = moves.copy()
    learned[:-2] = np.transpose([np.diagonal(model.transmat_, k)[: n_states - 2] for k in range(3)])
    return np.split(model.predict_proba(steps, lengths), np.cumsum(lengths)[:-1]), learned


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._densities = Densities(arrays)
        self.chains = Chains(arrays["sizes"], arrays["moves"])
        self._lengths = arrays["lengths"]
        self._decode = getattr(self.chains, settings.hmm.decoder)

    def emissions(self, frames: Frames) -> Floats:
        return self._densities.match(frames).emissions()

    def score(self, frames: Frames) -> Scores:
        match = self._densities.match(frames)
        emissions = match.emissions()
        values = self._decode(emissions)
        best = int(values.argmax())
        start, states = self.chains.path(emissions, best)
        steps = np.arange(start, start + len(states))
        scores = judged(values, steps, match.distances[steps, states], match.noise, self._lengths[best])
        # Any state of any command may explain a step better than the path does; in a known word, few do.
        fit = scores.fit | {"shortfall": _shortfall(emissions, start, states)}
        return Scores(values, fit, scores.word)


@kernel
def _shortfall(emissions: Floats, start: int, states: Ints) -> float:
    """How far the path's steps fall short of the best state, or of the noise, on average."""
    total = 0.0
    for index, state in enumerate(states):
        row, best = emissions[start + index], np.float32(0)
        for other in range(len(row)):
            best = max(best, row[other])
        total += row[state] - best
    return total / len(states)
