"""A neural network that predicts the HMM's states, decoded by Viterbi."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sayagain.acoustic.network import FIRST_STATE, NOISE, OTHER, TIED_STATES, hidden, inputs, windows
from sayagain.arrays import Arrays, Floats, Ints
from sayagain.audio.spectrum import CENTRE_HZ, FILTERS, N_BANDS
from sayagain.calibration.features import BESIDE, outside
from sayagain.decoding.viterbi import Chains
from sayagain.endpoint.utterance import Heard
from sayagain.features.cepstrum import paired
from sayagain.features.frames import FLOOR, Frames
from sayagain.settings import Settings
from sayagain.voters.base import STEPS_A_STATE, Scores, TrainingSet
from sayagain.voters.goodness import worst_stretch

MARGIN_STEPS = 4  # the network seldom saw a word with no noise beside it
NOISE_PRIOR = 1.8  # ln of how much commoner noise is than one state, as far as it pays to correct for that
HIDDEN_WEIGHT = 0.5  # of a step that the noise hides, against one that stands clear of it
# Stay, step and skip, at 50 ms a state. They count half, since the network has seen how long a sound lasted.
MOVES = 0.5 * np.log([0.6, 0.4, 1e-4])
USUAL_PACE = 0.17  # ln of the ratio of lengths beyond which a word is heard again, at its usual pace
CONTEXT_STEPS = 10
SURE_OF_SPEECH = 10  # a power: the user's own next word is speech beyond doubt, and a babble is not
STRANGER_TRACTS = (0.0, -0.07, 0.07)  # ln of the lengths of vocal tract that are tried on an unknown speaker


def train(training_set: TrainingSet) -> Arrays:
    from sayagain.acoustic.learn import learn

    tracts = STRANGER_TRACTS if training_set.multi_speaker else STRANGER_TRACTS[:1]
    trust = min(1.0, 2 * training_set.settings.hybrid.effort) ** 2
    return learn(training_set) | {"tracts": np.array(tracts), "trust": np.array(trust)}


def _warp(tract: float) -> Floats:
    """(n_bands, n_bands) moves mel power up the spectrum by a factor of e ** `tract`."""
    shares = np.array([np.interp(CENTRE_HZ / np.exp(tract), CENTRE_HZ, band) for band in np.eye(N_BANDS)])
    widths = FILTERS.sum(axis=1)
    return np.asarray(shares * widths / widths[:, None], np.float32)


class _Hearing(NamedTuple):
    logits: Floats  # (n_steps, n_outputs) less the noise's
    values: Floats  # (n_classes,)
    word: slice  # the best class's steps
    outputs: Ints  # on its path


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._weights = arrays
        # A state's logit less that of the noise is all that decoding needs, so the noise's is made 0.
        self._output = np.ascontiguousarray((arrays["output"] - arrays["output"][NOISE]).T)
        self._bias = arrays["output_bias"] - arrays["output_bias"][NOISE]
        self.chains = Chains(arrays["sizes"], MOVES)
        self._usual_steps = (TIED_STATES * arrays["sizes"] - 0.5) * STEPS_A_STATE
        self._warps = [_warp(tract) for tract in arrays["tracts"][1:]]

    def emissions(self, frames: Frames) -> Floats:
        logits = self._logits(frames)
        return np.column_stack([logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR), logits[:, OTHER]])

    def score(self, frames: Frames) -> Scores:
        voices = [frames, *(replace(frames, mel=frames.mel @ w, noise=frames.noise @ w) for w in self._warps)]
        hearings = [self._hear(voice) for voice in voices]
        values = np.array([hearing.values for hearing in hearings]).max(axis=0)
        voice, hearing = max(zip(voices, hearings, strict=True), key=lambda pair: pair[1].values.max())
        word, best = hearing.word, values.argmax()
        pace, fit = (word.stop - word.start) / self._usual_steps[best], _fit(hearing)
        if abs(math.log(pace)) > USUAL_PACE:
            again = self._hear(_paced(voice, word, pace))
            if again.values.argmax() == best:
                fit = max(fit, _fit(again), key=lambda own: own["belief"])
        fit |= {"pace": abs(math.log(pace)), BESIDE: _beside(hearing, frames.utterance.heard)}
        return Scores(values, fit, (word.start, word.stop))

    def _logits(self, frames: Frames) -> Floats:
        margin = frames.noise[np.arange(MARGIN_STEPS) % len(frames.noise)]
        power = np.concatenate([margin, paired(frames.mel), margin])
        rows = hidden(np, self._weights, *windows(inputs(power, frames.noise.mean(axis=0), frames.passband)))
        logits: Floats = rows[MARGIN_STEPS:-MARGIN_STEPS] @ self._output
        logits += self._bias
        return logits

    def _hear(self, frames: Frames) -> _Hearing:
        logits = self._logits(frames)
        emissions = logits[:, FIRST_STATE:] + np.float32(NOISE_PRIOR)
        emissions *= HIDDEN_WEIGHT + (1 - HIDDEN_WEIGHT) * _clearness(frames)[:, None]
        values = self.chains.viterbi(emissions)
        start, states = self.chains.path(emissions, int(values.argmax()))
        return _Hearing(logits, values, slice(start, start + len(states)), FIRST_STATE + states)


def _clearness(frames: Frames) -> Floats:
    """(n_steps,) from 0 in the noise, to 1 where the bands stand a neper above it on average."""
    ratios = paired(frames.mel) / (frames.noise.mean(axis=0) + FLOOR)
    return np.asarray(np.minimum(np.log(np.maximum(ratios, 1)).mean(axis=1), 1))


def _paced(frames: Frames, word: slice, pace: float) -> Frames:
    """The word and a little round it, as if it had been said at the pace at which it was taught."""
    first, last = (
        max(0, 2 * (word.start - CONTEXT_STEPS)),
        min(len(frames.mel), 2 * (word.stop + CONTEXT_STEPS)),
    )
    at = np.linspace(first, last - 1.001, 2 * math.ceil((last - first) / pace / 2), dtype=np.float32)
    before, share = at.astype(int), at[:, None] % 1
    return replace(frames, mel=frames.mel[before] * (1 - share) + frames.mel[before + 1] * share)


def _fit(hearing: _Hearing) -> dict[str, float]:
    """How far the network believes in the best class's path, and in nothing else."""
    logits = hearing.logits[hearing.word]
    logits = logits - logits.max(axis=1, keepdims=True)
    shortfall, total = logits[np.arange(len(logits)), hearing.outputs], np.exp(logits).sum(axis=1)
    other = np.exp(logits[:, OTHER]) / total
    return {
        "belief": float((shortfall - np.log(total)).clip(-9).mean()),
        # The same, forgiving the steps in which noise leaves it believing nothing.
        "shortfall": float(shortfall.mean()),
        "worst": worst_stretch(shortfall),
        "rhyme": -worst_stretch(-np.log(other + 1e-3)),  # how far it believes that some sound is another
        "rhyme_odds": -worst_stretch(np.log((1.001 - other) / (other + 1e-3))),
    }


def _beside(hearing: _Hearing, heard: Heard) -> float:
    """How loud the speech outside the word is. Only the steps that are loud enough to matter are weighed."""
    loud = np.resize(heard.amplitudes, len(hearing.logits)) > 0.1
    loud[hearing.word] = False
    speech = np.zeros(len(loud), np.float32)
    speech[loud] = (1 - 1 / np.exp(hearing.logits[loud].clip(max=30)).sum(axis=1)) ** SURE_OF_SPEECH
    return outside(heard, (hearing.word.start, hearing.word.stop), speech) if loud.any() else 0.0
