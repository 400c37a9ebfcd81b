"""Words to train on: a stock of versions of the takes, laid out in scenes at a changing pace."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayagain.acoustic.network import FIRST_STATE, NOISE, OTHER, TIED_STATES
from sayagain.arrays import Bools, Floats, Ints, kernel
from sayagain.audio.spectrum import N_BANDS, STEP_S
from sayagain.augment.voices import Voice
from sayagain.voters.base import Take, TrainingSet

SCENE_WORDS = 3  # in one noise: if it changed before every word, the change would give the word away
SENTENCE_WORDS = 6  # of a sentence, at most, in one scene
SENTENCE_SHARE = 0.75  # of the scenes, if the vocabulary has sentences
RECORDED_SHARE = 0.7  # of those that are not garbled: the takes of one recording, which run together truly
GAP_STEPS = (3, 13)  # of noise before a word
JOINED_SHARE = (0.1, 0.75)  # of the words that follow another with no gap: alone, and in a sentence
HASTE = 0.2  # ln of how much faster a word is said in a sentence than alone
PACE_SPREAD = 0.11  # of the log of a word's length
STRAINED_SHARE = 0.25  # of the versions, which stray twice as far: hurried, shouted, tired, with a cold
BABBLE_SPREAD = 4.0  # the voices in the babble are other people's
MOST_VERSIONS, MOST_GARBLED = 150, 3000


@dataclass(frozen=True)
class Speech:
    mel: Floats  # (n_steps, n_bands) clean
    outputs: Ints  # (n_steps,) what the network should say
    scene: Ints  # (n_steps,) counted from 0
    garbled: Bools  # (n_scenes,) the scene may hold words that are no command


class Stock:
    def __init__(self, training_set: TrainingSet, draws: Floats, rng: np.random.Generator) -> None:
        """`draws` (n_classes,) is about how often each class will be said."""
        takes, self._rng, self._variety = training_set.takes, rng, training_set.variety
        self.sizes = np.array([own[0].states[-1] // TIED_STATES + 1 for own in takes])
        self.babblers: list[Floats] = []
        self._chances = np.cumsum(draws) / draws.sum()
        self._sentences = _padded(training_set.sequences)
        # The fewer the commands, the less they teach each other of what a command is not.
        self._garbled_share = 0.3 + 0.5 / len(takes) ** 0.7
        mels, outputs, counts, embedded, donors = [], [], [], [], []
        firsts: list[int] = []
        for own, first, n in zip(takes, FIRST_STATE + np.cumsum(self.sizes) - self.sizes, draws, strict=True):
            voices = [Voice(take) for take in own]
            counts.append(max(2 * len(own), int(np.clip(n / 8, 12, MOST_VERSIONS))))
            for index in (np.arange(counts[-1]) % len(own)).tolist():
                mels.append(voices[index].vary(voices, rng, self._spread()))
                outputs.append(np.full(len(mels[-1]), NOISE, np.int32))
                outputs[-1][voices[index].word] = first + voices[index].states // TIED_STATES
                embedded.append(own[index].embedded)
            for turn in range(1 + min(int(draws.sum()) // 100, 300) // len(takes)):
                index = turn % len(own)
                self.babblers.append(voices[index].vary(voices, rng, BABBLE_SPREAD)[voices[index].word])
            donors += voices[: 1 + 200 // len(takes)]
            firsts += [first] * (len(donors) - len(firsts))
        counts.append(int(np.clip(draws.sum() / 12, 100, MOST_GARBLED)))
        for index in rng.integers(len(donors), size=counts[-1]):
            mel, states = donors[index].garble(
                donors, rng, self._spread() if rng.random() < 0.8 else BABBLE_SPREAD
            )
            mels.append(mel)
            outputs.append(
                np.where(states < 0, OTHER, firsts[index] + states // TIED_STATES).astype(np.int32)
            )
        self._mel, self._outputs = np.concatenate(mels), np.concatenate(outputs)
        ends, spoken = np.cumsum([len(mel) for mel in mels]), [np.flatnonzero(own) for own in outputs]
        starts = np.r_[0, ends[:-1]]
        words = starts[:, None] + np.array([(own[0], own[-1] + 1) for own in spoken])
        self._spans = np.c_[starts, words, ends]  # each version's first step, word's first and end, and end
        self._embedded = np.r_[embedded, np.zeros(counts[-1], bool)]
        self._counts = np.array(counts)  # of each class's versions; the garbled ones come last
        self._first_version = np.cumsum(counts) - self._counts
        self._n_takes = np.array([*map(len, takes), 1])
        self._recorded = _recorded(takes)
        self.spectrum = self._mel.mean(axis=0)

    def _spread(self) -> float:
        return 1 + (self._rng.random() < STRAINED_SHARE) + 1.9 * self._variety

    def say(self, n_steps: int) -> Speech:
        rng, n_scenes = self._rng, n_steps // 20
        classes, in_sentence = self._script(n_scenes)
        garbled = rng.random(n_scenes) < self._garbled_share * np.where(in_sentence, 0.6, 1)
        recorded = in_sentence & ~garbled
        script = np.full((3, *classes.shape), -1)
        if n_runs := self._recorded.shape[1]:
            recorded &= rng.random(n_scenes) < RECORDED_SHARE
            script[:, recorded] = self._recorded[:, rng.integers(n_runs, size=recorded.sum())]
            classes[recorded] = script[0, recorded]
        swapped = rng.random(classes.shape) < (garbled * np.where(in_sentence, 0.35, 0.75))[:, None]
        scene, place = np.nonzero(classes >= 0)
        chosen = np.where(swapped, len(self._counts) - 1, classes)[scene, place]
        (_, take, pause), n = script[:, scene, place], len(chosen)
        version = rng.integers(self._counts[chosen])
        version = np.where(take < 0, version, _of_take(version, take, self._n_takes[chosen]))
        version += self._first_version[chosen]
        spans, in_sentence = self._spans[version], in_sentence[scene]

        spread = (PACE_SPREAD + 0.05 * self._variety) * np.where(rng.random(n) < STRAINED_SHARE, 2.4, 1)
        haste = HASTE * (in_sentence.astype(float) - self._embedded[version])
        lengths = (spans[:, 2] - spans[:, 1]) * np.exp(rng.normal(-haste, spread).clip(-0.7, 0.7))
        lengths = np.maximum(2, lengths.round().astype(np.int64))
        joined = (place > 0) & (rng.random(n) < np.take(JOINED_SHARE, in_sentence))
        gaps = np.where(
            joined, rng.integers(4, size=n) // 3 * rng.integers(4, size=n), rng.integers(*GAP_STEPS, n)
        )
        gaps = np.where((take >= 0) & (place > 0), pause, gaps)
        gaps += GAP_STEPS[0] * (place == 0)
        starts = np.cumsum(gaps + lengths) - lengths
        wobble = rng.normal(0, (0.045, 0.022, 0.015), (n, 3))
        gains = np.exp(rng.normal(0, 0.3, n)).astype(np.float32)
        mel, outputs = _laid(self._mel, self._outputs, spans, starts, lengths, wobble, gains, n_steps)
        # A scene starts a little before its first word, so that the last one's echo can die away.
        steps_scene = np.searchsorted(starts[place == 0][1:] - GAP_STEPS[0] - 1, np.arange(n_steps), "right")
        return Speech(mel, outputs, steps_scene, garbled[: steps_scene[-1] + 1])

    def _script(self, n_scenes: int) -> tuple[Ints, Bools]:
        """(n_scenes, SENTENCE_WORDS) classes, -1 after the last; and which scenes are sentences."""
        rng = self._rng
        classes = np.searchsorted(self._chances, rng.random((n_scenes, SENTENCE_WORDS)))
        classes[:, SCENE_WORDS:] = -1
        in_sentence = rng.random(n_scenes) < SENTENCE_SHARE * bool(len(self._sentences))
        classes[in_sentence] = rng.choice(self._sentences, np.count_nonzero(in_sentence))
        return classes, in_sentence


def _of_take(version: Ints, take: Ints, n_takes: Ints) -> Ints:
    """A nearby version that is made from this take. A class's versions go through its takes in turn."""
    return np.maximum(version - (version - take) % n_takes, take)


def _recorded(takes: Sequence[Sequence[Take]]) -> Ints:
    """(3, n, SENTENCE_WORDS): for each word of each recorded sentence, its class, take and pause before."""
    words = defaultdict(list)
    for number, own in enumerate(takes):
        for index, take in enumerate(own):
            if take.embedded:
                start = round((take.frames.utterance.heard.start_s or 0) / STEP_S)
                words[take.sentence].append((start, start + len(take.states), number, index))
    runs = []
    for said in words.values():
        starts, ends, classes, indices = np.array(sorted(said)).T
        runs.append(np.array([classes, indices, np.r_[0, starts[1:] - ends[:-1]].clip(0, GAP_STEPS[1])]))
    return np.array([_padded([run[row].tolist() for run in runs]) for row in range(3)])


def _padded(sequences: Sequence[Sequence[int]]) -> Ints:
    """(n, SENTENCE_WORDS). A longer sequence is cut into pieces that overlap by a word."""
    pieces = [
        own[at : at + SENTENCE_WORDS]
        for own in sequences
        for at in range(0, max(len(own) - 1, 1), SENTENCE_WORDS - 1)
        if len(own)
    ]
    rows = [[*piece, *[-1] * (SENTENCE_WORDS - len(piece))] for piece in pieces]
    return np.array(rows, int).reshape(-1, SENTENCE_WORDS)


@kernel
def _laid(
    stock: Floats,
    labels: Ints,
    spans: Ints,
    starts: Ints,
    lengths: Ints,
    wobble: Floats,
    gains: Floats,
    size: int,
) -> tuple[Floats, Ints]:
    """Add up the versions, each stretched to its length at a pace that varies within the word."""
    mel, outputs = np.zeros((size, N_BANDS), np.float32), np.full(size, NOISE, np.int32)
    for word in range(len(starts)):
        first, word_first, word_end, end = spans[word]
        start, length = starts[word], lengths[word]
        for step in range(max(0, start - word_first + first), min(size, start + length + end - word_end)):
            if step < start:
                at = float(word_first + step - start)
            elif step >= start + length:
                at = float(word_end + step - start - length)
            else:
                even = place = (step - start + 0.5) / length
                for turns in range(3):
                    place += wobble[word, turns] * np.sin(np.pi * (turns + 1) * even)
                at = min(max(word_first + place * (word_end - word_first) - 0.5, word_first), word_end - 1)
                outputs[step] = labels[int(at + 0.5)]
            one, other, share = stock[int(at)], stock[min(int(at) + 1, end - 1)], np.float32(at % 1)
            for band in range(N_BANDS):
                mel[step, band] += gains[word] * (one[band] + share * (other[band] - one[band]))
    return mel, outputs
