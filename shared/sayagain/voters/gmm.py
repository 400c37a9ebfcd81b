"""A Gaussian mixture of each command's MFCC, blind to their order, with densities that follow the noise."""

from collections.abc import Sequence

import numpy as np

from sayagain.acoustic.gaussians import Densities, shrunk, squared_distances, whitener
from sayagain.arrays import Arrays, Floats, Ints, kernel
from sayagain.decoding.viterbi import NEVER, Chains
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames
from sayagain.settings import Settings
from sayagain.voters.base import Scores, TrainingSet
from sayagain.voters.goodness import judged
from sayagain.voters.hmm import held_out_residuals, weighted_means

ORDERS = (4, 8, 12, 16)
EM_ROUNDS = 4
PENALTY = 0.25  # of the Bayesian information criterion's; the whole of it leaves out a word's short sounds
SHORTEST = 0.7  # of the command's mean length: else one sound of it, held, would pass for the whole


def fit_mixture(steps: Floats, shares: Floats, rounds: int = EM_ROUNDS) -> tuple[Floats, float]:
    """EM for Gaussians of unit covariance, from (n_steps, order) shares. Returns the new shares and ln L."""
    for _ in range(rounds):
        counts = shares.sum(axis=0) + 1e-6
        joint = np.log(counts / len(steps)) - squared_distances(steps, shares.T @ steps / counts[:, None]) / 2
        top = joint.max(axis=1, keepdims=True)
        shares = np.exp(np.maximum(joint - top, -30))
        total = shares.sum(axis=1, keepdims=True)
        shares /= total
    return shares, float((top + np.log(total)).sum() - steps.size * np.log(2 * np.pi) / 2)


def choose_mixture(takes: Sequence[Floats], orders: Sequence[int]) -> list[Floats]:
    """Each take's shares in the mixture of the best order. EM starts from equal pieces of time."""
    steps = np.concatenate(takes)
    place = np.concatenate([np.arange(len(take)) / len(take) for take in takes])
    fits = []
    for order in sorted({min(order, max(map(len, takes))) for order in orders}):
        shares, likelihood = fit_mixture(steps, np.eye(order, dtype=np.float32)[(place * order).astype(int)])
        fits.append((likelihood - PENALTY * order * (steps.shape[1] + 1) * np.log(len(steps)) / 2, shares))
    _, shares = max(fits, key=lambda fit: fit[0])
    return np.split(shares, np.cumsum([len(take) for take in takes])[:-1])


def train(training_set: TrainingSet) -> Arrays:
    order = training_set.settings.gmm.order
    words = [[log_steps(take.clean)[take.word] for take in takes] for takes in training_set.takes]
    white = whitener(shrunk(np.zeros_like(words[0][0][:0])))
    shares = [
        choose_mixture([take @ white for take in takes], [order] if order else ORDERS) for takes in words
    ]
    pairs = list(zip(words, shares, strict=True))
    return {
        "sizes": np.array([share[0].shape[1] for share in shares]),
        "lengths": np.array([np.mean([len(take) for take in takes]) for takes in words]),
        "weights": np.concatenate([np.concatenate(share).mean(axis=0) for share in shares]),
        "means": np.concatenate([weighted_means(*pair) for pair in pairs]),
        "covariance": shrunk(np.concatenate([held_out_residuals(*pair) for pair in pairs])),
    }


@kernel
def _best_components(emissions: Floats, log_weights: Floats, ends: Ints) -> Floats:
    """(n_classes, n_steps). In 30 dimensions the likeliest component is all but the whole sum."""
    best = np.empty((len(ends), len(emissions)), np.float32)
    for time in range(len(emissions)):
        row, first = emissions[time], 0
        for mixture in range(len(ends)):
            top = np.float32(-1e30)
            for component in range(np.uint32(first), np.uint32(ends[mixture])):
                top = max(top, row[component] + log_weights[component])
            best[mixture, time], first = top, ends[mixture]
    return best


@kernel
def _best_stretches(gains: Floats, shortest: Ints) -> tuple[Floats, Ints]:
    """For each row, the greatest sum of at least `shortest` steps in a row, and where those lie."""
    values, spans = np.full(len(gains), -1e30, np.float32), np.zeros((len(gains), 2), np.int64)
    for row in range(len(gains)):
        width = min(shortest[row], gains.shape[1])
        ahead, behind, lowest, start = gains[row, : width - 1].sum(), 0.0, 0.0, 0
        for end in range(width, gains.shape[1] + 1):
            ahead += gains[row, end - 1]
            if behind < lowest:
                lowest, start = behind, end - width
            if ahead - lowest > values[row]:
                values[row], spans[row, 0], spans[row, 1] = ahead - lowest, start, end
            behind += gains[row, end - width]
    return values, spans


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._densities = Densities(arrays)
        self._ends = np.cumsum(arrays["sizes"])
        self._starts = self._ends - arrays["sizes"]
        self._log_weights = np.log(arrays["weights"] + 1e-6).astype(np.float32)
        self._lengths = arrays["lengths"]
        self._shortest = np.ceil(SHORTEST * arrays["lengths"]).astype(np.int64)
        # In a sentence a word is as many states as its fewest steps, and each of them is the whole mixture.
        self.chains = Chains(self._shortest, np.array([0, 0, NEVER]))

    def emissions(self, frames: Frames) -> Floats:
        gains = _best_components(self._densities.match(frames).emissions(), self._log_weights, self._ends)
        return np.repeat(gains.T, self._shortest, axis=1)

    def score(self, frames: Frames) -> Scores:
        match = self._densities.match(frames)
        gains = _best_components(match.emissions(), self._log_weights, self._ends)
        values, spans = _best_stretches(gains, self._shortest)
        best = values.argmax()
        start, end = map(int, spans[best])
        distances = match.distances[start:end, self._starts[best] : self._ends[best]]
        return judged(values, np.arange(start, end), distances.min(axis=1), match.noise, self._lengths[best])
