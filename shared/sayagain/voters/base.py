"""What a voter learns from, and how it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import msgspec

from sayagain.arrays import Arrays, Floats, Ints
from sayagain.sentences.reading import Reading
from sayagain.settings import Settings

if TYPE_CHECKING:
    from sayagain.decoding.viterbi import Chains
    from sayagain.features.frames import Frames
    from sayagain.grammar import Graph

STEPS_A_STATE = 1.25  # 25 ms


@dataclass(frozen=True)
class Take:
    frames: Frames
    clean: Floats  # frames.mel with the take's own noise removed
    word: slice  # the 20 ms steps that hold the command
    states: Ints  # (word's steps,) the left-to-right state of each, from 0, shared by the command's takes
    sentence: int | None = None  # the number of the recording of several words from which it was cut

    @property
    def embedded(self) -> bool:
        """Round it are other words, and not only noise."""
        return self.sentence is not None


@dataclass(frozen=True)
class Previous:
    """A slow voter's last model, to start from."""

    arrays: Arrays
    places: Sequence[int | None]  # of each of today's classes among its classes
    changed: Sequence[bool]  # for each of today's classes: its takes are not those that it learned


@dataclass(frozen=True)
class TrainingSet:
    takes: Sequence[Sequence[Take]]  # for each class, at least one
    settings: Settings
    thorough: bool = True  # if not, the user is waiting: learn 200 takes in a fifth of a second
    variety: float = 0.0  # 0 if the takes sound like one person's, 1 if like several people's
    sequences: Sequence[Sequence[int]] = ()  # classes that may be said in a row, with no pause
    graph: Graph | None = None  # the sentences, and the commands that have no takes
    previous: Previous | None = None
    progress: Callable[[float], None] = lambda share: None
    announce: Callable[[str], None] = lambda doing: None  # tells the user of a download, say

    @property
    def multi_speaker(self) -> bool:
        return self.variety > 0.7


class Unavailable(Exception):
    """A voter cannot be trained, and the others go on without it. The message tells the user what is lost."""


class Scores(msgspec.Struct, frozen=True):
    values: Floats  # (n_classes,) finite, higher is likelier; each class is judged on its own
    # Named features of how well the best class matches in itself, which alone must reject a word that has no
    # rival. Each is on one scale whatever the word's length. All voters of a family give the same names.
    fit: dict[str, float]
    word: tuple[int, int] | None = None  # the steps in which the best class was found
    reading: Reading | None = None  # in a vocabulary with sentences


class Recognizer(Protocol):
    def score(self, frames: Frames) -> Scores:
        """Depends on `frames` and the model alone, and changes neither."""


@runtime_checkable
class Connected(Recognizer, Protocol):
    """A recognizer whose words can be joined into sentences."""

    chains: Chains  # one for each class

    def emissions(self, frames: Frames) -> Floats:
        """(n_steps, n_states) log-likelihood less that of the noise. Further columns are other speech."""


class Method(Protocol):
    """A voter's module. One that needs `Frames.utterance.samples` also has `reads_waveform(settings)`."""

    Recognizer: Callable[[Arrays, Settings], Recognizer]

    def train(self, training_set: TrainingSet) -> Arrays:
        """The same training set gives the same arrays. One named "trust" becomes `Part.trust`."""
