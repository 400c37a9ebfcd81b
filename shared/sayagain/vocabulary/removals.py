"""What is removed stays in the index for a day, as a small vocabulary that can be merged back."""

import secrets
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from sayagain import limits
from sayagain.backend import Removal
from sayagain.errors import SayagainError
from sayagain.vocabulary.index import Removed, Take, Vocabulary


class Selection(NamedTuple):
    """The takes that match every field that is given. A command alone means the command itself too."""

    command: str | None = None
    take: str | None = None
    speaker: str | None = None

    @property
    def is_command(self) -> bool:
        return self.take is None and self.speaker is None

    def holds(self, command: str, take: Take) -> bool:
        return (
            self.command in (None, command)
            and self.take in (None, take.id)
            and self.speaker in (None, take.speaker)
        )

    def of(self, vocabulary: Vocabulary) -> Vocabulary:
        part = _filtered(vocabulary, self.holds)
        if self.command is None or not self.is_command:
            return Vocabulary(takes=part.recorded)
        part = Vocabulary(takes={self.command: part.takes[self.command]})
        part = replace(part, typed=tuple(name for name in vocabulary.typed if name == self.command))
        own = self.command in vocabulary.thresholds and self.command not in vocabulary.intents
        return part.with_thresholds({self.command: vocabulary.thresholds[self.command]} if own else {})

    def out_of(self, vocabulary: Vocabulary) -> Vocabulary:
        rest = _filtered(vocabulary, lambda command, take: not self.holds(command, take))
        if not self.is_command or self.command not in vocabulary.takes:
            return rest
        gone = self.of(vocabulary).thresholds
        return replace(
            rest.with_thresholds(
                {name: value for name, value in rest.thresholds.items() if name not in gone}
            ),
            takes={name: takes for name, takes in rest.takes.items() if name != self.command},
            typed=tuple(name for name in rest.typed if name != self.command),
        )

    def describe(self, part: Vocabulary) -> str:
        if self.is_command:
            return f'"{self.command}"' + " and its threshold" * bool(part.thresholds)
        what = f"take {self.take}" if self.take else f'the takes by "{self.speaker}"'
        return what if self.command is None else f'{what} of "{self.command}"'


def remove(vocabulary: Vocabulary, selection: Selection, *, purge: bool) -> tuple[Vocabulary, Removed]:
    """Purging also erases what earlier removals hold of the selection."""
    if selection.take is not None:
        if selection.command is None:
            raise SayagainError("unknown_take", "to remove a take, name its command too")
        vocabulary.take(selection.command, selection.take)
    elif selection.command is not None:
        vocabulary.takes_of(selection.command)
    part = selection.of(vocabulary)
    if not part.takes:
        raise SayagainError(
            "unknown_speaker", f'"{vocabulary.name}" has no such takes by "{selection.speaker}"'
        )
    removed = new_removal(selection.describe(part), part)
    kept = [*vocabulary.removed, removed]
    if purge:
        kept = [replace(old, part=selection.out_of(old.part)) for old in vocabulary.removed]
        kept = [
            old
            for old, was in zip(kept, vocabulary.removed, strict=True)
            if old == was or old.part.is_trainable
        ]
    return replace(selection.out_of(vocabulary), removed=tuple(kept)), removed


def set_aside(vocabulary: Vocabulary, what: str) -> Vocabulary:
    """An empty vocabulary, whose newest removal is all that this one was."""
    removed = new_removal(what, replace(vocabulary, removed=()), whole=True)
    return Vocabulary(name=vocabulary.name, removed=(*vocabulary.removed, removed))


def with_sentences_set_aside(vocabulary: Vocabulary) -> Vocabulary:
    if vocabulary.sentences is None:
        return vocabulary
    language = {key: value for key, value in vocabulary.choices.items() if key == "language"}
    removed = new_removal("the sentences", Vocabulary(sentences=vocabulary.sentences, choices=language))
    return replace(vocabulary, sentences=None, removed=(*vocabulary.removed, removed))


def restore(vocabulary: Vocabulary, removal: str | None) -> Vocabulary:
    """Whatever the restored thing displaces becomes a removal in turn."""
    found = [old for old in vocabulary.removed if removal in (None, old.id)]
    if not found:
        which = "nothing" if removal is None else f"no removal {removal!a}"
        raise SayagainError(
            "unknown_removal", f'"{vocabulary.name}" has {which} to restore: see `sayagain vocab removed`'
        )
    old, part = found[-1], found[-1].part
    vocabulary = replace(vocabulary, removed=tuple(other for other in vocabulary.removed if other is not old))
    if old.whole:
        if vocabulary.takes or vocabulary.sentences:
            vocabulary = set_aside(vocabulary, f'"{vocabulary.name}" as it was before an undo')
        return replace(part, name=vocabulary.name, removed=vocabulary.removed)
    if part.sentences is not None:
        vocabulary = with_sentences_set_aside(vocabulary)
        return replace(vocabulary, sentences=part.sentences, choices=vocabulary.choices | part.choices)
    takes = {
        command: tuple({take.id: take for take in (*vocabulary.takes.get(command, ()), *own)}.values())
        for command, own in part.takes.items()
    }
    merged = vocabulary.with_takes(takes).with_thresholds(part.thresholds | vocabulary.thresholds)
    return replace(merged, typed=tuple(sorted({*vocabulary.typed, *part.typed})))


def new_removal(what: str, part: Vocabulary, *, whole: bool = False) -> Removed:
    return Removed(secrets.token_hex(4), what, time.time(), part, whole)


def describe(vocab: str, removed: Removed, *, purged: bool = False) -> Removal:
    n_takes = sum(map(len, removed.part.takes.values()))
    expires_at = removed.removed_at + (0 if purged else limits.UNDO_S)
    return Removal(removed.id, vocab, removed.what, n_takes, removed.removed_at, expires_at)


def _filtered(vocabulary: Vocabulary, keep: Callable[[str, Take], bool]) -> Vocabulary:
    return vocabulary.with_takes(
        {c: tuple(t for t in own if keep(c, t)) for c, own in vocabulary.takes.items()}
    )
