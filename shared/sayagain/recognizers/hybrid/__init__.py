"""A neural network that predicts the HMM's states, decoded by Viterbi."""

import numpy as np

from sayagain.arrays import Arrays
from sayagain.features.frames import Frames
from sayagain.recognizers.base import Lesson, Scores
from sayagain.recognizers.hmm import USUAL_MOVES, worst_stretch
from sayagain.recognizers.hybrid.network import FIRST_STATE, NOISE, OTHER, hidden, inputs, E
from sayagain.recognizers.lattice import Chains
from sayagain.settings import Settings

MIN_MARGIN_STEPS = 4  # the network never saw a word with no noise beside it
NOISE_PRIOR = E('NP',2.3)  # ln of how much commoner noise is than any one state, as far as it pays to correct


def train(lesson: Lesson) -> Arrays:
    from sayagain.recognizers.hybrid.learn import learn

    return learn(lesson)


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._weights = arrays
        self._output = np.ascontiguousarray(arrays["output"].T)
        self._chains = Chains(arrays["sizes"], 0.5*np.log(USUAL_MOVES))

    def score(self, frames: Frames) -> Scores:
        margin = frames.noise[np.arange(2 * MIN_MARGIN_STEPS) % len(frames.noise)]
        steps = inputs(np.concatenate([margin, frames.mel, margin]), frames.noise.mean(axis=0))
        logits = hidden(np, self._weights, steps)[MIN_MARGIN_STEPS:-MIN_MARGIN_STEPS] @ self._output
        logits += self._weights["output_bias"]
        outside = logits[:, NOISE] - np.float32(NOISE_PRIOR)
        emissions = logits[:, FIRST_STATE:] - outside[:, None]
        values = self._chains.viterbi(emissions)
        best = int(values.argmax())
        start, states = self._chains.path(emissions, best)
        inside = logits[start : start + len(states)]
        odds = np.exp(inside - inside.max(axis=1, keepdims=True))
        own = odds[:, FIRST_STATE:][:, self._chains.starts[best] : self._chains.ends[best]]
        belief = np.log(own.sum(axis=1) / odds.sum(axis=1) + 1e-4)
        return Scores(values, (float(belief.mean()), worst_stretch(belief)), (start, start + len(states)))
