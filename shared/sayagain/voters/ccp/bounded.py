"""The paper's own procedure: portraits of what lies between two endpoints, with its five refinements.

It builds every command's portraits anew for each utterance, so it is many times slower than `spotted`.
"""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from sayagain.acoustic.gaussians import squared_distances
from sayagain.arrays import Arrays, Floats
from sayagain.audio.spectrum import STEP
from sayagain.decoding.warping import Lanes
from sayagain.features.frames import Frames
from sayagain.methods import CcpSettings
from sayagain.voters.base import Scores, Take, TrainingSet
from sayagain.voters.ccp.portraits import PORTRAIT_HZ, PhaseFree, Printed, narrowed

MAX_TAKES = 5  # that may become standards; the search grows with the cube of this
BOUNDARY_STEPS = 2  # the paper's `t`: more would change the command
LENGTH_GROUPS_S = (0.45, 0.6)
GROUP_WIDTHS = (0.8, 1.0, 1.2)  # of the usual number of lags
SCALE = 4.0  # brings the margins between scores near those of the spotted form, for which the vote is tuned
KNOT = PORTRAIT_HZ // 50
WANDER = 0.04  # the deviation of a simulated pronunciation's pace and pitch


def _wave(frames: Frames, start: int, stop: int) -> Floats:
    samples = frames.utterance.samples[max(start, 0) * STEP : max(stop, 0) * STEP]
    return narrowed(samples / np.sqrt(frames.utterance.level))


def _words(takes: Sequence[Take]) -> list[Floats]:
    return [_wave(take.frames, take.word.start, take.word.stop) for take in takes[:MAX_TAKES]]


def simulate(wave: Floats, rng: np.random.Generator) -> Floats:
    """Another pronunciation: pace, pitch and loudness wander as first-order autoregressions."""
    paths = rng.standard_normal((len(wave) // KNOT + 2, 2))
    for knot in range(1, len(paths)):
        paths[knot] = 0.8 * paths[knot - 1] + 0.6 * paths[knot]
    time = np.arange(len(wave))
    pace, gain = (np.interp(time / KNOT, np.arange(len(path)), WANDER * path) for path in paths.T)
    return np.asarray(np.interp(np.cumsum(np.exp(pace)), time, wave) * np.exp(5 * gain), np.float32)


def distances(images: Floats, standard: Floats) -> Floats:
    """(n_images,) mean squared difference from the standard, with rows matched by dynamic programming."""
    lanes = Lanes(np.full(len(images), images.shape[1]))
    return lanes.warp(squared_distances(standard, np.concatenate(images)[lanes.rows])).totals / standard.size


class _Judge:
    def __init__(self, settings: CcpSettings) -> None:
        self._settings = settings
        self.form = Printed() if settings.form == "printed" else PhaseFree()

    def width(self, wave: Floats) -> int:
        group = np.searchsorted(LENGTH_GROUPS_S, len(wave) / PORTRAIT_HZ)
        return round(self.form.lags * (GROUP_WIDTHS[group] if self._settings.width_by_length else 1))

    def distances(self, trials: Sequence[Floats], standards: Sequence[Floats], lags: int) -> Floats:
        """(n_trials,). Each is paired with the first standard, as the other standards are."""
        kinds = []
        if self._settings.portrait != "cross":
            own = standards if self._settings.standards == "mean" else standards[:1]
            kinds.append(distances(self.form.auto(trials, lags), self.form.auto(own, lags).mean(axis=0)))
        if self._settings.portrait != "auto":
            paired = [*trials, *(standards[1:] or standards)]
            images = self.form.cross(paired, standards[0], lags, self._settings.match_phonemes)
            kinds.append(distances(images[: len(trials)], images[len(trials) :].mean(axis=0)))
        return np.asarray(np.maximum(np.mean(kinds, axis=0), 1e-9))


def choose_standards(takes: Sequence[Take], settings: CcpSettings) -> list[int]:
    """The takes to keep. The best pair is nearest to the other takes and to a simulation of every take."""
    if settings.standards != "best" or len(takes) < 3:
        return list(range(len(takes) if settings.standards == "mean" else min(len(takes), 2)))
    judge, rng, waves = _Judge(settings), np.random.default_rng(0), _words(takes)
    trials = [judge.form.prepare(wave) for wave in waves + [simulate(wave, rng) for wave in waves]]

    def distance(pair: tuple[int, int]) -> float:
        others = [trial for index, trial in enumerate(trials) if index not in pair]
        return float(judge.distances(others, [trials[index] for index in pair], judge.form.lags).mean())

    return list(min(combinations(range(len(waves)), 2), key=distance))


def train(training_set: TrainingSet) -> Arrays:
    settings = training_set.settings.ccp
    kept = [
        _words([takes[index] for index in choose_standards(takes, settings)]) for takes in training_set.takes
    ]
    waves = [wave for own in kept for wave in own]
    return {
        "counts": np.array([len(own) for own in kept]),
        "sizes": np.array([len(wave) for wave in waves]),
        "waves": np.concatenate(waves).astype(np.float32),
    }


class Recognizer:
    def __init__(self, arrays: Arrays, settings: CcpSettings) -> None:
        self._settings, self._judge = settings, _Judge(settings)
        waves = iter(np.split(arrays["waves"], np.cumsum(arrays["sizes"])[:-1]))
        self._standards = [[next(waves) for _ in range(count)] for count in arrays["counts"]]

    def score(self, frames: Frames) -> Scores:
        form, speech = self._judge.form, frames.speech
        shifts = (0, -BOUNDARY_STEPS, BOUNDARY_STEPS) if self._settings.nine_boundaries else (0,)
        trials = [
            form.prepare(_wave(frames, speech.start + early, speech.stop + late).astype(np.float32))
            for early, late in product(shifts, shifts)
        ]
        noise = narrowed(frames.utterance.noise / np.sqrt(frames.utterance.level))
        added = noise * self._settings.add_noise
        # The same stretch of noise in two standards would correlate, as it does not with the heard command.
        stretches = [np.roll(added, -index * len(noise) // MAX_TAKES) for index in range(MAX_TAKES)]
        trials.append(form.prepare(noise))
        apart = np.empty((len(self._standards), len(trials)), np.float32)
        for command, waves in enumerate(self._standards):
            noisy = [wave + np.resize(stretches[index], len(wave)) for index, wave in enumerate(waves)]
            standards = [form.prepare(wave) for wave in noisy]
            apart[command] = self._judge.distances(trials, standards, self._judge.width(waves[0]))
        nearest = apart[:, :-1].min(axis=1)
        best = nearest.argmin()
        fit = float(1 - nearest[best] / apart[best, -1])  # How much nearer the word lies than the noise does.
        return Scores(-SCALE * np.log(nearest), {"explained": fit, "worst": 0.0}, (speech.start, speech.stop))
