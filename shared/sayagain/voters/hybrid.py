"""A neural network that predicts the HMM's states, decoded by Viterbi."""

import numpy as np

from sayagain.acoustic.network import FIRST_STATE, NOISE, OTHER, TIED_STATES, hidden, inputs, windows
from sayagain.arrays import Arrays, Floats, Ints
from sayagain.audio.spectrum import CENTRE_HZ, FILTERS, N_BANDS
from sayagain.decoding.viterbi import Chains
from sayagain.features.cepstrum import paired
from sayagain.features.frames import Frames
from sayagain.settings import Settings
from sayagain.voters.base import STEPS_A_STATE, Scores, TrainingSet
from sayagain.voters.goodness import worst_stretch

MARGIN_STEPS = 4  # the network seldom saw a word with no noise beside it
NOISE_PRIOR = 1.8  # ln of how much commoner noise is than one state, as far as it pays to correct for that
# Stay, step and skip, at 50 ms a state. They count half, since the network has seen how long a sound lasted.
MOVES = 0.5 * np.log([0.6, 0.4, 1e-4])
STRANGER_TRACTS = (0.0, -0.07, 0.07)  # ln of the lengths of vocal tract that are tried on an unknown speaker


def train(training_set: TrainingSet) -> Arrays:
    from sayagain.acoustic.learn import learn

    return learn(training_set) | {
        "tracts": np.array(STRANGER_TRACTS[: 3 if training_set.multi_speaker else 1])
    }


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
        self.chains = Chains(arrays["sizes"], MOVES)
        self._warps = [_warp(tract) for tract in arrays["tracts"][1:]]

    def _logits(self, frames: Frames) -> list[Floats]:
        """(n_steps, n_outputs) less the noise's, for each length of vocal tract that is tried."""
        margin = frames.noise[np.arange(MARGIN_STEPS) % len(frames.noise)]
        power, noise = np.concatenate([margin, paired(frames.mel), margin]), frames.noise.mean(axis=0)
        tries = [(power, noise), *((power @ w, noise @ w) for w in self._warps)]
        rows = [
            hidden(np, self._weights, *windows(inputs(*heard, frames.passband)))[MARGIN_STEPS:-MARGIN_STEPS]
            for heard in tries
        ]
        return [own @ self._output + self._bias for own in rows]

    def emissions(self, frames: Frames) -> Floats:
        logits = self._logits(frames)[0]
        return np.column_stack([logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR), logits[:, OTHER]])

    def score(self, frames: Frames) -> Scores:
        tries = self._logits(frames)
        emissions = [logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR) for logits in tries]
        values = np.array([self.chains.viterbi(own) for own in emissions])
        tract, best = divmod(int(values.argmax()), values.shape[1])
        start, states = self.chains.path(emissions[tract], best)
        size = TIED_STATES * STEPS_A_STATE * int(self._weights["sizes"][best])
        fit = _fit(tries[tract], start, FIRST_STATE + states, size, frames.utterance.heard.amplitudes)
        return Scores(values.max(axis=0), fit, (start, start + len(states)))


def _fit(
    logits: Floats, start: int, outputs: Ints, usual_steps: float, amplitudes: Floats
) -> dict[str, float]:
    """How far the network believes in the path through these `outputs`, and in nothing else."""
    word, steps = slice(start, start + len(outputs)), np.arange(len(outputs))
    logits = logits - logits.max(axis=1, keepdims=True)
    chances = np.exp(logits)
    chances /= chances.sum(axis=1, keepdims=True)
    other = chances[word, OTHER]
    beside = (1 - chances[:, NOISE]) * np.resize(amplitudes, len(chances))
    beside[max(0, word.start - 1) : word.stop + 1] = 0
    fit = {
        "belief": np.log(chances[word][steps, outputs] + 1e-4).mean(),
        # The same, forgiving the steps in which noise leaves it believing nothing.
        "shortfall": logits[word][steps, outputs].mean(),
        "other": np.log(other.mean() + 0.003),  # how far it believes that this is no command...
        "other_worst": -worst_stretch(-np.log(other + 1e-3)),  # ...and that any one sound of it is
        "pace": abs(np.log(len(outputs) / usual_steps)),
        "beside": -worst_stretch(-beside),  # the loudest speech outside the word
    }
    return {name: float(value) for name, value in fit.items()}
