"""A neural network that predicts the HMM's states, decoded by Viterbi."""

import numpy as np

from sayagain.acoustic.network import FIRST_STATE, NOISE, OTHER, hidden, inputs
from sayagain.arrays import Arrays, Floats
from sayagain.audio.spectrum import CENTRE_HZ, FILTERS, N_BANDS
from sayagain.decoding.viterbi import USUAL_MOVES, Chains
from sayagain.features.frames import Frames
from sayagain.settings import Settings
from sayagain.voters.base import Scores, TrainingSet

MARGIN_STEPS = 4  # the network never saw a word with no noise beside it
NOISE_PRIOR = 2.3  # ln of how much commoner noise is than one state, as far as it pays to correct for that
MOVES_WEIGHT = 0.5  # the network has already seen how long a sound lasted


def train(training_set: TrainingSet) -> Arrays:
    from sayagain.acoustic.learn import learn

    return learn(training_set)


def _warp(tract: float) -> Floats:
    """(n_bands, n_bands) moves mel power up the spectrum by a factor of e ** `tract`."""
    shares = np.array([np.interp(CENTRE_HZ / np.exp(tract), CENTRE_HZ, band) for band in np.eye(N_BANDS)])
    widths = FILTERS.sum(axis=1)
    return np.asarray(shares * widths / widths[:, None], np.float32)


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._weights = arrays
        # A state's logit less that of the noise is all that decoding needs, so the noise's is made 0.
        self._output = np.ascontiguousarray((arrays["output"] - arrays["output"][NOISE]).T)
        self._bias = arrays["output_bias"] - arrays["output_bias"][NOISE]
        self.chains = Chains(arrays["sizes"], MOVES_WEIGHT * np.log(USUAL_MOVES))
        self._warps = [_warp(tract) for tract in arrays["tracts"]]

    def _logits(self, frames: Frames, warp: Floats) -> Floats:
        margin = frames.noise[np.arange(2 * MARGIN_STEPS) % len(frames.noise)]
        mel, noise = np.concatenate([margin, frames.mel, margin]), frames.noise.mean(axis=0)
        steps = inputs(mel @ warp * frames.passband, noise @ warp * frames.passband)
        logits: Floats = hidden(np, self._weights, steps)[MARGIN_STEPS:-MARGIN_STEPS] @ self._output
        logits += self._bias
        return logits

    def emissions(self, frames: Frames) -> Floats:
        logits = self._logits(frames, self._warps[0])
        return np.column_stack([logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR), logits[:, OTHER]])

    def score(self, frames: Frames) -> Scores:
        tries = [self._score(self._logits(frames, warp)) for warp in self._warps]
        best = max(tries, key=lambda scores: float(scores.values.max()))
        return Scores(np.stack([scores.values for scores in tries]).max(axis=0), best.fit, best.word)

    def _score(self, logits: Floats) -> Scores:
        emissions = logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR)
        values = self.chains.viterbi(emissions)
        start, states = self.chains.path(emissions, int(values.argmax()))
        inside = logits[start : start + len(states)]
        inside -= inside.max(axis=1, keepdims=True)
        shortfall, odds = inside[np.arange(len(states)), FIRST_STATE + states], np.exp(inside)
        total = odds.sum(axis=1)
        fit = (
            (shortfall - np.log(total)).mean(),  # how far the network believes in the path
            shortfall.mean(),  # the same, forgiving the steps in which noise leaves it believing nothing
            np.log((odds[:, OTHER] / total).mean() + 0.003),  # how far it believes this is no command
            np.log1p(max(float(values.max()), 0)),  # how much evidence there was in all
        )
        return Scores(
            values,
            dict(zip(("belief", "shortfall", "other", "evidence"), map(float, fit), strict=True)),
            (start, start + len(states)),
        )
