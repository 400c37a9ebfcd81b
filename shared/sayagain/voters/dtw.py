"""Dynamic time warping to each command's template, to which the heard noise is added first."""

import numpy as np

from sayagain.acoustic.gaussians import SPEECH_PRIOR, Densities, gains, shrunk, squared_distances, whitener
from sayagain.arrays import Arrays, Floats
from sayagain.audio.spectrum import STEP, power_spectrum
from sayagain.decoding.viterbi import TEMPLATE_MOVES, Chains
from sayagain.decoding.warping import Lanes, Moves
from sayagain.features import lpc
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import FLOOR, Frames
from sayagain.settings import Settings
from sayagain.voters import templates
from sayagain.voters.base import Scores, Take, TrainingSet
from sayagain.voters.goodness import cost, judged

# Without a penalty, a long template shrinks to fit any short word. A skipped row pays only that, so each
# heard step counts once, and a weak syllable that the speaker swallowed costs little.
MOVES = Moves(stay=0.1, skip=0.1, skip_share=0)

# A lifter that evens out the coefficients, which fall as 1/n, scaled so that takes differ as much as in MFCC.
LPC_WHITE = np.diag(np.r_[2.0, 3.0 + 0.9 * np.arange(lpc.ORDER)] * 2.2).astype(np.float32)
_LPC_FLOOR = FLOOR.min() / 2


def _lags(frames: Frames) -> tuple[Floats, Floats]:
    """The autocorrelation at each step, and that of the noise, on the frames' scale."""
    utterance = frames.utterance
    power = power_spectrum(utterance.samples) / np.float32(utterance.level) + _LPC_FLOOR
    noise = power_spectrum(utterance.noise, STEP).mean(axis=0, keepdims=True) / np.float32(utterance.level)
    lags = lpc.autocorrelation(power)
    paired = (lags[::2] + np.concatenate([lags[1:], lags[-1:]])[::2]) / 2
    return paired, lpc.autocorrelation(noise + _LPC_FLOOR)


def _word(take: Take, features: str) -> Floats:
    return (log_steps(take.clean) if features == "mfcc" else lpc.cepstrum(_lags(take.frames)[0]))[take.word]


def reads_waveform(settings: Settings) -> bool:
    return settings.dtw.features == "lpcc"


def train(training_set: TrainingSet) -> Arrays:
    chosen = training_set.settings.dtw
    white = whitener(SPEECH_PRIOR) if chosen.features == "mfcc" else LPC_WHITE
    words = [[_word(take, chosen.features) for take in takes] for takes in training_set.takes]
    built = [templates.build(chosen.template, takes, white) for takes in words]
    arrays: Arrays = {
        "counts": np.array([len(own) for own in built]),
        "sizes": np.array([len(template) for own in built for template in own]),
        "means": np.concatenate([template for own in built for template in own]).astype(np.float32),
    }
    if chosen.features == "mfcc":
        aligned = [templates.warped(takes, own[0], white) for takes, own in zip(words, built, strict=True)]
        arrays["covariance"] = shrunk(np.concatenate([templates.residuals(takes) for takes in aligned]))
    return arrays


class _Mfcc:
    def __init__(self, arrays: Arrays) -> None:
        self._densities = Densities(arrays)

    def distances(self, frames: Frames) -> tuple[Floats, Floats]:
        """Squared, from each step to each row of the templates, and to the noise."""
        match = self._densities.match(frames)
        return match.distances, match.noise


class _Lpcc:
    def __init__(self, arrays: Arrays) -> None:
        self._lags = lpc.autocorrelation(lpc.envelope(arrays["means"]))

    def distances(self, frames: Frames) -> tuple[Floats, Floats]:
        heard, noise = _lags(frames)
        steps, rows, quiet = (lpc.cepstrum(lags) @ LPC_WHITE for lags in (heard, self._lags + noise, noise))
        return squared_distances(steps - quiet, rows - quiet), np.square(steps - quiet).sum(axis=1)


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._lanes = Lanes(arrays["sizes"])
        self._sizes = arrays["sizes"]
        self._firsts = np.cumsum(arrays["counts"]) - arrays["counts"]
        features = _Mfcc if settings.dtw.features == "mfcc" else _Lpcc
        self._features = features(arrays | {"means": arrays["means"][self._lanes.rows]})
        # In a sentence a word has only its first template, which most of its takes made.
        self.chains = Chains(self._sizes[self._firsts], np.log(TEMPLATE_MOVES))
        first = np.isin(np.arange(len(self._sizes)), self._firsts)
        self._columns = self._lanes.columns[np.repeat(first, self._sizes)]

    def emissions(self, frames: Frames) -> Floats:
        distances, noise = self._features.distances(frames)
        return gains(distances.take(self._columns, axis=1), noise)

    def score(self, frames: Frames) -> Scores:
        distances, noise = self._features.distances(frames)
        outside = cost(noise)
        warp = self._lanes.warp(cost(distances), outside, MOVES)
        steps, columns = warp.path(best := int(warp.totals.argmin()))
        values = outside.sum() - np.minimum.reduceat(warp.totals, self._firsts)
        return judged(values, steps, distances[steps, columns], noise, self._sizes[best])
