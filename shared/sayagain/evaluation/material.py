"""Which takes each fold holds out, and what is said to the model that never heard them."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sayagain.audio.signal import Audio
from sayagain.errors import SayagainError
from sayagain.evaluation.noise import joined
from sayagain.grammar import Graph, Meaning
from sayagain.settings import IGNORE

JOINED_SENTENCES = 20  # in one fold


@dataclass(frozen=True, eq=False)
class Recording:
    command: str  # its folder's name
    id: str
    name: str
    audio: Audio
    words: tuple[str, ...] = ()  # that it teaches, if it is no whole command


@dataclass(frozen=True, eq=False)
class Item:
    """Something to recognize, and the right answer."""

    audio: Audio
    command: str
    recording: Recording | None  # None if it was joined from several
    meaning: Meaning | None = None
    words: tuple[str, ...] = ()


def deal(recordings: Sequence[Recording], folds: int) -> list[list[Recording]]:
    """Each fold leaves every command and every word at least one take to learn from."""

    def taught(recording: Recording) -> Counter[object]:
        return Counter(recording.words or [(recording.command,)])

    groups, total = defaultdict(list), Counter[object]()
    for recording in recordings:
        if recording.command != IGNORE:
            groups[recording.command if len(recording.words) < 2 else None].append(recording)
            total += taught(recording)
    left = [total.copy() for _ in range(folds)]
    held_out: list[list[Recording]] = [[] for _ in range(folds)]
    for group in groups.values():
        for index, recording in enumerate(group):
            for fold in np.roll(range(folds), -index):
                if all(left[fold][unit] > count for unit, count in taught(recording).items()):
                    left[fold] -= taught(recording)
                    held_out[fold].append(recording)
                    break
    if not any(held_out):
        raise SayagainError(
            "no_takes", "there is nothing to hold out: record at least two takes of a command"
        )
    return [fold for fold in held_out if fold]


def items(held_out: Sequence[Recording], graph: Graph | None, rng: random.Random) -> Iterator[Item]:
    """Whole commands and sentences as they are, and sentences that are joined from takes of single words."""
    alone = defaultdict(list)
    for recording in held_out:
        if not recording.words:
            yield Item(recording.audio, recording.command, recording)
        elif graph and (meaning := graph.parse(recording.words)):
            yield Item(recording.audio, meaning.command, recording, meaning, recording.words)
        if len(recording.words) == 1:
            alone[recording.words[0]].append(recording.audio)
    for words in dict.fromkeys(graph.sample(JOINED_SENTENCES, rng, alone) if graph else ()):
        if graph and len(words) > 1 and (meaning := graph.parse(words)):
            parts = [rng.choice(alone[word]) for word in words]
            audio = Audio(joined([part.samples for part in parts]), min(part.bandwidth_hz for part in parts))
            yield Item(audio, meaning.command, None, meaning, words)
