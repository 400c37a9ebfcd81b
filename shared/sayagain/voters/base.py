"""What a voter learns from, and how it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import msgspec

from sayagain.arrays import Arrays, Floats, Ints
from sayagain.settings import Settings

if TYPE_CHECKING:
    from sayagain.features.frames import Frames


@dataclass(frozen=True)
class Take:
    frames: Frames
    clean: Floats  # frames.mel with the take's own noise removed
    word: slice  # the 20 ms steps that hold the command
    states: Ints  # (word's steps,) the left-to-right state of each, from 0, shared by the command's takes


@dataclass(frozen=True)
class TrainingSet:
    takes: Sequence[Sequence[Take]]  # for each class, at least one
    settings: Settings
    thorough: bool = True  # if not, the user is waiting: learn 200 takes in a fifth of a second
    progress: Callable[[float], None] = lambda share: None
    draft: Callable[[Arrays], None] = lambda arrays: None  # a slow learner offers what it has so far


class Scores(msgspec.Struct, frozen=True):
    values: Floats  # (n_classes,) finite, higher is likelier; each class is judged on its own
    # How well the best class matches in itself, higher being better. The first is on one scale whatever
    # the word's length and, as far as can be, the noise: it alone must reject a word when there is no rival.
    fit: tuple[float, ...]
    word: tuple[int, int] | None = None  # the steps in which the best class was found


class Recognizer(Protocol):
    def score(self, frames: Frames) -> Scores:
        """Depends on `frames` and the model alone, and changes neither."""


class Method(Protocol):
    """A voter's module."""

    Recognizer: Callable[[Arrays, Settings], Recognizer]

    def train(self, training_set: TrainingSet) -> Arrays:
        """The same training_set gives the same arrays."""
