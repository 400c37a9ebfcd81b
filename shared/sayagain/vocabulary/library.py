"""The vocabularies of one home folder, and every change that a user can make to them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from sayagain.audio.files import read_audio
from sayagain.backend import Enrollment, NewTake, Progress, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.model import Model
from sayagain.vocabulary import archive as archives
from sayagain.vocabulary.index import Vocabulary, merge_patch
from sayagain.vocabulary.keeper import Keeper
from sayagain.vocabulary.names import clean_name
from sayagain.vocabulary.store import Store
from sayagain.vocabulary.takes import Intake, take_info


class Library:
    """Several processes may share one folder.

    `finish_later` is called with the name of a vocabulary whose slow voters are still to be trained. By
    default it starts a background process. `published` is called with each model that this object stores.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        finish_later: Callable[[str], None] | None = None,
        published: Callable[[Model], None] | None = None,
    ) -> None:
        self.store = Store(path)
        self.keeper = Keeper(self.store, published)
        self._finish_later = finish_later or self._finish_in_background

    def vocabularies(self) -> list[VocabularyInfo]:
        return [self.describe(name) for name in self.store.names()]

    def describe(self, vocab: str) -> VocabularyInfo:
        vocabulary, manifest = self.store.read(vocab), self.store.manifest(vocab)
        current = manifest if manifest is not None and manifest.source == vocabulary.source else None
        return VocabularyInfo(
            vocabulary.name,
            {
                command: tuple(take_info(command, t) for t in takes)
                for command, takes in vocabulary.takes.items()
            },
            vocabulary.settings,
            None if manifest is None else manifest.version,
            usable=current is not None,
            trained=current is not None and current.complete,
            advice=() if current is None else current.advice,
        )

    def enroll(
        self, vocab: str, takes: Iterable[NewTake], *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        return self._enroll(vocab, takes, {}, wait, progress)

    def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        command = clean_name(command)
        return read_audio(self.store.take_file(vocab, command, self.store.read(vocab).take(command, take)))

    def remove(self, vocab: str, command: str | None = None, take: str | None = None) -> None:
        if self.store.stamp(vocab) is None:
            self.store.read(vocab)  # Says that there is no such vocabulary.
        if command is None:
            if take is not None:
                raise SayagainError("unknown_take", "to remove a take, name its command too")
            with self.store.editing(vocab):
                self.store.delete(vocab)
            return
        name = clean_name(command)

        def drop(vocabulary: Vocabulary) -> Vocabulary:
            takes = vocabulary.takes_of(name)
            gone = takes if take is None else (vocabulary.take(name, take),)
            return vocabulary.with_takes({name: tuple(kept for kept in takes if kept not in gone)})

        self.keeper.change(vocab, drop)
        self._complete(vocab, wait=False, progress=None)

    def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """The vocabulary is made if it is new, so that it can be set up before its first training."""
        self.keeper.change(vocab, lambda vocabulary: vocabulary.with_changes(changes))
        return self._complete(vocab, wait, progress)

    def export_archive(self, vocab: str) -> bytes:
        return archives.pack(self.store, self.store.read(vocab))

    def import_archive(
        self, vocab: str, archive: bytes, *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        """Add the archive's takes, and those of its settings that the vocabulary has not set itself."""
        index, takes = archives.unpack(archive)
        return self._enroll(vocab, takes, index.choices, wait, progress)

    def _enroll(
        self,
        vocab: str,
        takes: Iterable[NewTake],
        choices: dict[str, Any],
        wait: bool,
        progress: Progress | None,
    ) -> Enrollment:
        intake = Intake(self.store)

        def add(vocabulary: Vocabulary) -> Vocabulary:
            vocabulary = intake.add(vocabulary.with_choices(merge_patch(choices, vocabulary.choices)), takes)
            if not (intake.added or intake.duplicates):
                raise SayagainError("no_takes", "there are no takes to enroll")
            return vocabulary

        if progress is not None:
            progress("checking the takes and training the quick voters", 0.0)
        self.keeper.change(vocab, add, intake.undo)
        return Enrollment(self._complete(vocab, wait, progress), tuple(intake.added), intake.duplicates)

    def _complete(self, vocab: str, wait: bool, progress: Progress | None) -> VocabularyInfo:
        info = self.describe(vocab)
        if info.trained or not info.usable:
            return info
        if not wait:
            self._finish_later(info.name)
            return info
        self.keeper.finish(vocab, progress)
        return self.describe(vocab)

    def _finish_in_background(self, vocab: str) -> None:
        from sayagain.vocabulary.background import finish_in_background

        finish_in_background(self.store, vocab)
