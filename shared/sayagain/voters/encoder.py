"""A chain of states for each command, matched by cosine in the space of a pretrained speech encoder.

The encoder has heard thousands of voices, so a stranger's word lies near the takes. A linear discriminant,
fitted on the takes and on noisy copies of them, then drops what tells voices and noises apart.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import uniform_filter1d
from scipy.sparse import csr_array

from sayagain.arrays import Arrays, Floats, Ints
from sayagain.audio.spectrum import VOICE_BAND
from sayagain.calibration.features import BESIDE
from sayagain.decoding.viterbi import USUAL_MOVES, Chains
from sayagain.errors import SayagainError
from sayagain.features.frames import Frames
from sayagain.pretrained import fetch
from sayagain.pretrained.catalog import ENCODER
from sayagain.settings import Settings
from sayagain.voters.base import Scores, TrainingSet, Unavailable
from sayagain.voters.goodness import worst_stretch

N_DIMS = 256
SHRINKAGE = 0.2  # of the scatter within states, towards its diagonal: less learns the takes' voices by heart
ROUNDS = 3  # of fitting, with the takes aligned anew between them
N_TAKES = 1000  # at most, shared between the classes: each costs three runs of the encoder or more
FEWEST_TAKES = 6  # of a class, however many classes there are
N_COPIES = 900  # in all, but between 2 and 6 of a take

SHARPNESS = 10.0  # log-likelihood for a cosine of 1
# A step outside the word is worth this cosine, and a share of its cosine with the noise. Less favours long
# words, which can claim more of the noise.
OUTSIDE, OUTSIDE_NOISE_SHARE = 0.25, 0.7
LOUDNESS = 0.25  # what a loud step adds: in a babble, the encoder hears the other talkers' words too
FAINT_WEIGHT = 0.2  # of a step that is no louder than the noise, against a loud one, in naming a word
# A step loses this share of what its best state's cosine has above the usual. Otherwise a word would gain by
# claiming a talker's clear syllables, and lose by the user's blurred ones.
LEVELLING, USUAL_COSINE = 0.5, 0.5


@dataclass
class _Example:
    """A take and its copies, which share one alignment."""

    chain: int
    versions: list[Floats]  # each (n_steps, width), the take itself first
    starts: Ints  # of the word, in each
    states: Ints
    embedded: bool

    def labels(self, noise: int) -> Ints:
        """The state of every step of every version, or -1 where that is not known."""
        rows = []
        for version, start in zip(self.versions, self.starts, strict=True):
            place = np.arange(len(version)) - start
            inside = (place >= 0) & (place < len(self.states))
            rows.append(
                np.where(inside, self.states.take(place, mode="clip"), -1 if self.embedded else noise)
            )
        return np.concatenate(rows)


def reads_waveform(settings: Settings) -> bool:
    return True


def train(training_set: TrainingSet) -> Arrays:
    try:
        fetch.ensure(ENCODER, lambda doing, share: training_set.announce(doing))
        sizes = np.array([max(take.states.max() for take in own) + 1 for own in training_set.takes])
        examples = _examples(training_set, np.cumsum(sizes) - sizes)
    except SayagainError as error:
        if not error.code.startswith("model_"):
            raise
        raise Unavailable(
            "Voices that were not recorded will be recognized less well, above all in noise, "
            f"since the encoder is missing: {error.message}"
        ) from error
    steps = np.concatenate(
        [version for example in examples for version in example.versions], dtype=np.float32
    )
    arrays: Arrays = {"pretrained": np.array(ENCODER.key), "sizes": sizes}
    arrays |= {"mean": steps.mean(axis=0), "spread": steps.std(axis=0) + np.float32(1e-6)}
    steps = _standard(arrays, steps)
    chains, n_states = Chains(sizes, np.log(USUAL_MOVES)), int(sizes.sum())
    for done in range(ROUNDS):
        for example in examples if done else ():
            if not example.embedded:  # Otherwise the word might be found in its neighbour.
                start, example.states = chains.path(
                    _emissions(_cosines(arrays, example.versions[0])), example.chain
                )
                example.starts += start - example.starts[0]
        labels = np.concatenate([example.labels(n_states) for example in examples])
        arrays |= _discriminant(steps, labels, n_states)
    return arrays


def _examples(training_set: TrainingSet, firsts: Ints) -> list[_Example]:
    from sayagain.acoustic.embedding import Copier, Embedder

    most = max(FEWEST_TAKES, N_TAKES // len(firsts))
    chosen = [
        (chain, own[index])
        for chain, own in enumerate(training_set.takes)
        for index in np.linspace(0, len(own) - 1, min(most, len(own))).round().astype(int)
    ]
    embed, copy = Embedder(ENCODER.key), Copier([take for _, take in chosen], np.random.default_rng(0))
    examples = []
    for index, (chain, take) in enumerate(chosen):
        training_set.progress(index / len(chosen))
        copies = [copy(take) for _ in range(np.clip(N_COPIES // len(chosen), 2, 6))]
        powers, starts = zip((None, take.word.start), *copies, strict=True)
        versions = [embed(take.frames, power).astype(np.float16) for power in powers]
        examples.append(
            _Example(chain, versions, np.array(starts), firsts[chain] + take.states, take.embedded)
        )
    return examples


def _discriminant(steps: Floats, labels: Ints, n_states: int) -> Arrays:
    """Fisher's projection, and the direction in it of each state and, last, of the noise."""
    spoken, known = (labels >= 0) & (labels < n_states), labels >= 0
    means = _sums(steps[known], labels[known], n_states + 1)
    means /= np.maximum(np.bincount(labels[known], minlength=n_states + 1), 1)[:, None]
    residuals = steps[spoken] - means[labels[spoken]]
    within = residuals.T @ residuals / len(residuals)
    diagonal = np.diag(np.diag(within) + 1e-8)
    # With few states, the directions that they do not span are still what tells an unknown word from them.
    between = np.cov(means[:-1].T) + 0.01 * diagonal
    directions = eigh(between, (1 - SHRINKAGE) * within + SHRINKAGE * diagonal)[1]
    centre, projection = steps[spoken].mean(axis=0), directions[:, -N_DIMS:].astype(np.float32)
    states = _sums(_unit((steps[known] - centre) @ projection), labels[known], n_states + 1)
    return {"centre": centre, "projection": projection, "states": _unit(states)}


def _sums(rows: Floats, labels: Ints, count: int) -> Floats:
    members = csr_array(
        (np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), (count, len(rows))
    )
    return np.asarray(members @ rows)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-9)))


def _standard(arrays: Arrays, steps: Floats) -> Floats:
    return _unit((steps - arrays["mean"]) / arrays["spread"])


def _cosines(arrays: Arrays, steps: Floats) -> Floats:
    """(n_steps, n_states + 1)"""
    projected = (_standard(arrays, steps) - arrays["centre"]) @ arrays["projection"]
    return np.asarray(_unit(projected) @ arrays["states"].T)


def _emissions(cosines: Floats, bonus: Floats | float = 0.0) -> Floats:
    outside = OUTSIDE + OUTSIDE_NOISE_SHARE * cosines[:, -1] - bonus
    return (SHARPNESS * (cosines[:, :-1] - outside[:, None])).astype(np.float32)


def _loudness(frames: Frames) -> Floats:
    """(n_steps,) from 0 where there is only noise, to 1 at half the power of the loudest speech."""
    power = (frames.mel @ VOICE_BAND).reshape(-1, 2).mean(axis=1) - (frames.noise @ VOICE_BAND).mean()
    return np.asarray(np.clip(2 * uniform_filter1d(power, 3), 0, 1))


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        from sayagain.acoustic.embedding import Embedder

        self._arrays, self._embed = arrays, Embedder(str(arrays["pretrained"]))
        self.chains = Chains(arrays["sizes"], np.log(USUAL_MOVES))

    def emissions(self, frames: Frames) -> Floats:
        return self._heard(frames)[0]

    def score(self, frames: Frames) -> Scores:
        emissions, cosines, loudness = self._heard(frames)
        emissions -= LEVELLING * SHARPNESS * (cosines[:, :-1].max(axis=1, keepdims=True) - USUAL_COSINE)
        emissions *= FAINT_WEIGHT + (1 - FAINT_WEIGHT) * loudness[:, None]
        totals = self.chains.viterbi(emissions)
        start, states = self.chains.path(emissions, int(totals.argmax()))
        word = slice(start, start + len(states))
        along = cosines[word][np.arange(len(states)), states]
        fit = {
            "likeness": float(along.mean()),
            "worst": worst_stretch(along),
            "regret": float(
                (cosines[word].max(axis=1) - along).mean()
            ),  # other states match its steps better
            BESIDE: float(1 - (loudness[word].sum() + 1) / (loudness.sum() + 1)),
        }
        return Scores(totals, fit, (word.start, word.stop))

    def _heard(self, frames: Frames) -> tuple[Floats, Floats, Floats]:
        cosines, loudness = _cosines(self._arrays, self._embed(frames)), _loudness(frames)
        return _emissions(cosines, LOUDNESS * (loudness - 0.3)), cosines, loudness
