"""The vocabularies of one home folder, and every change that a user can make to them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace as replaced

from sayagain.audio.files import read_audio
from sayagain.backend import (
    Enrollment,
    HistoryEntry,
    NewTake,
    Progress,
    Removal,
    Training,
    VocabularyInfo,
)
from sayagain.errors import SayagainError
from sayagain.evaluation.outcome import Evaluation, Plan
from sayagain.model import Model
from sayagain.vocabulary import archive as archives
from sayagain.vocabulary import background, description, edits, removals
from sayagain.vocabulary.evaluations import Evaluations
from sayagain.vocabulary.folder import sentences_of
from sayagain.vocabulary.history import HISTORY_FOLDER, History
from sayagain.vocabulary.index import Removed, Vocabulary
from sayagain.vocabulary.keeper import Keeper
from sayagain.vocabulary.names import clean_name, unknown_vocabulary
from sayagain.vocabulary.store import Store
from sayagain.vocabulary.takes import Intake
from sayagain.wording import count

Edit = Callable[[Vocabulary], Vocabulary]


class Library:
    """`Teaching` in process. Several processes may share one folder.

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
        self.evaluations = Evaluations(self.store)
        self._finish_later = finish_later or partial(background.start, self.store, job="train")

    def names(self) -> list[str]:
        return self.store.names()

    def vocabularies(self) -> list[VocabularyInfo]:
        self.tidy()
        infos = []
        for name in self.names():
            with suppress(SayagainError):  # It was removed just now.
                infos.append(self.describe(name))
        return infos

    def describe(self, vocab: str) -> VocabularyInfo:
        info = description.describe(self.store, clean_name(vocab, "vocabulary"))
        source = None if info.usable else self.untrained(info)
        failure = None if source is None else self.keeper.training(vocab, source).error
        return info if failure is None else replaced(info, problems=(*info.problems, failure.message))

    def training(self, vocab: str) -> Training | None:
        source = self.untrained(self.describe(vocab))
        return None if source is None else self.keeper.training(vocab, source)

    def untrained(self, info: VocabularyInfo) -> str | None:
        """The source that is still to be trained, if there is one and it can be."""
        with suppress(SayagainError):
            if not info.trained and self.store.present(vocabulary := self.store.read(info.name)).is_trainable:
                return vocabulary.source
        return None

    def create(self, vocab: str) -> VocabularyInfo:
        return self._change(vocab, lambda vocabulary: vocabulary, create=True)

    def enroll(
        self,
        vocab: str,
        takes: Iterable[NewTake],
        *,
        sentences: str | None = None,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Enrollment:
        intake, text = Intake(self.store, self.keeper.sounds), sentences_of(takes, sentences)

        def add(vocabulary: Vocabulary) -> Vocabulary:
            after = intake.add(vocabulary if text is None else edits.set_sentences(vocabulary, text), takes)
            if text is None and not (intake.added or intake.duplicates):
                raise SayagainError("no_takes", "there are no takes to enroll")
            return after

        return self._enroll(vocab, intake, add, wait, progress)

    def add_commands(
        self,
        vocab: str,
        commands: Iterable[str],
        *,
        typed: bool = True,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> VocabularyInfo:
        names = [clean_name(name) for name in ([commands] if isinstance(commands, str) else commands)]
        edit = partial(edits.add_commands, commands=names, typed=typed)
        return self._change(vocab, edit, wait, progress, create=True, retry=typed)

    def sentences(self, vocab: str) -> str | None:
        return self.store.read(vocab).sentences

    def set_sentences(
        self, vocab: str, text: str | None, *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        edit = partial(edits.set_sentences, text=text)
        return self._change(vocab, edit, wait, progress, create=text is not None)

    def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        record = self.store.read(vocab).take(clean_name(command), take)
        if (file := self.store.files(vocab).locate([record]).get(record.file)) is None:
            raise SayagainError("missing_takes", f"take {take} is missing or damaged: enroll it again")
        return read_audio(file)

    def rename(self, vocab: str, new_name: str) -> VocabularyInfo:
        first, second = sorted(clean_name(name, "vocabulary") for name in (vocab, new_name))
        if self.store.folder(first) == self.store.folder(second):
            return self.describe(vocab)
        with self.store.editing(first), self.store.editing(second):
            vocabulary = self.store.read(vocab)
            if self.store.exists(new_name):
                raise SayagainError("name_taken", f'there is a vocabulary "{new_name}" already')
            remains = self.store.remains(new_name)
            removed = sorted((*remains.removed, *vocabulary.removed), key=lambda old: old.removed_at)
            self.store.move(vocab, replaced(vocabulary, name=remains.name, removed=tuple(removed)))
            # Clients may have seen this model's number under the new name, for another model.
            self.store.commit(new_name, None, self.store.model(new_name))
        return self._complete(new_name)

    def rename_command(
        self, vocab: str, command: str, new_name: str, *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        edit = partial(edits.rename_command, command=clean_name(command), new_name=clean_name(new_name))
        return self._change(vocab, edit, wait, progress)

    def move_take(
        self,
        vocab: str,
        command: str,
        take: str,
        to: str,
        *,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> VocabularyInfo:
        edit = partial(edits.move_take, command=clean_name(command), take_id=take, to=clean_name(to))
        return self._change(vocab, edit, wait, progress)

    def remove(
        self,
        vocab: str,
        command: str | None = None,
        take: str | None = None,
        *,
        speaker: str | None = None,
        n_takes: int | None = None,
        purge: bool = False,
    ) -> Removal:
        name, done = clean_name(vocab, "vocabulary"), []
        selection = removals.Selection(
            None if command is None else clean_name(command),
            take,
            None if speaker is None else clean_name(speaker, "speaker"),
        )

        def agree(removed: Removed) -> None:
            done.append(removal := removals.describe(name, removed, purged=purge))
            if n_takes not in (None, removal.n_takes):
                raise SayagainError(
                    "changed",
                    f"that would remove {count(removal.n_takes, 'take')} and not {n_takes}: look again",
                )

        def drop(vocabulary: Vocabulary) -> Vocabulary:
            vocabulary, removed = removals.remove(vocabulary, selection, purge=purge)
            agree(removed)
            return vocabulary

        if selection != removals.Selection():
            self._change(name, drop)
        else:
            with self.store.editing(name):
                remains = removals.set_aside(self._removable(name, purge=purge), f'"{name}"')
                agree(remains.removed[-1])
                self.store.delete(name, None if purge else remains)
        return done[0]

    def removals(self, vocab: str | None = None) -> list[Removal]:
        found: list[Removal] = []
        for name in (
            self.store.names(with_removed=True) if vocab is None else [clean_name(vocab, "vocabulary")]
        ):
            with suppress(SayagainError):  # `describe` reports a damaged one.
                found += (removals.describe(name, old) for old in reversed(self.store.remains(name).removed))
        return sorted(found, key=lambda removal: -removal.removed_at)

    def restore(self, vocab: str, removal: str | None = None) -> VocabularyInfo:
        return self._change(vocab, partial(removals.restore, removal=removal), create=True)

    def purge(self, vocab: str) -> int:
        with self.store.editing(vocab):
            before = self.store.remains(vocab)
            if not (before.removed or self.store.exists(vocab)):
                raise unknown_vocabulary(vocab)
            if not self.store.has_index(vocab):
                self.store.delete(vocab)
                return len(before.removed)
            self.store.commit(vocab, replaced(before, removed=()), None)
            for file in self.store.files(vocab).strays(before):
                file.unlink()
            self.store.settle(vocab, before)
        return len(before.removed)

    def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """The vocabulary is made if it is new, so that it can be set up before its first training."""
        return self._change(vocab, lambda old: old.with_changes(changes), wait, progress, create=True)

    def export_archive(self, vocab: str, *, skip_missing: bool = False) -> bytes:
        return archives.pack(self.store, self.store.read(vocab), skip_missing=skip_missing)

    def import_archive(
        self,
        vocab: str,
        archive: bytes,
        *,
        replace: bool = False,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Enrollment:
        intake, (index, takes) = Intake(self.store, self.keeper.sounds), archives.unpack(archive)

        def add(vocabulary: Vocabulary) -> Vocabulary:
            if replace and self.store.has_index(vocab):
                vocabulary = edits.emptied(vocabulary)
            merged = edits.merge(vocabulary, index, intake.notes)
            return intake.add(merged, takes, (take for _, take in index.all_takes()))

        return self._enroll(vocab, intake, add, wait, progress)

    def evaluate(
        self, vocab: str, plan: Plan | None = None, *, wait: bool = True, progress: Progress | None = None
    ) -> Evaluation:
        begun = self.evaluations.begin(vocab, plan or Plan())
        if wait:
            return self.evaluations.run(vocab, progress)
        background.start(self.store, vocab, "evaluate")
        return begun

    def evaluation(self, vocab: str) -> Evaluation | None:
        return self.evaluations.read(vocab)

    def history(self, vocab: str) -> list[HistoryEntry]:
        return self.history_of(vocab).entries()

    def history_audio(self, vocab: str, entry: str) -> bytes:
        return self.history_of(vocab).audio(entry)

    def correct(self, vocab: str, entry: str, command: str, *, speaker: str | None = None) -> Enrollment:
        history = self.history_of(vocab)
        take = NewTake(command, history.audio(entry), f"{entry}.wav", speaker=speaker, source="history")
        enrollment = self.enroll(vocab, [take], wait=False)
        history.mark_corrected(entry, clean_name(command))
        return enrollment

    def clear_history(self, vocab: str, entry: str | None = None) -> None:
        self.history_of(vocab).clear(entry)

    def history_of(self, vocab: str) -> History:
        return History(self.store.folder(vocab), self.store.read(vocab).history)

    def tidy(self) -> None:
        """Erase the removals and the history that have expired, and what a killed enrollment left."""
        for name in self.store.names(with_removed=True):
            self.store.tidy(name)
            if (self.store.folder(name) / HISTORY_FOLDER).exists():
                with suppress(SayagainError):
                    self.history_of(name).prune()

    def _removable(self, vocab: str, *, purge: bool) -> Vocabulary:
        if not self.store.exists(vocab):
            raise unknown_vocabulary(vocab)
        with suppress(SayagainError):
            if self.store.has_index(vocab):
                return self.store.read(vocab)
        if not purge:
            raise SayagainError(
                "damaged_vocabulary",
                f'the index of "{vocab}" cannot be read, so removing it could not be undone: use --purge',
            )
        return Vocabulary(name=vocab)

    def _enroll(
        self, vocab: str, intake: Intake, edit: Edit, wait: bool, progress: Progress | None
    ) -> Enrollment:
        if progress is not None:
            progress("checking the takes and training the quick voters", 0.0)
        before, after = self.keeper.change(vocab, edit, create=True, progress=progress, retry=True)
        added = tuple(description.take_info(name, after.take(name, take)) for name, take in intake.added)
        notes = list(intake.notes)
        with suppress(SayagainError):  # An import may have replaced a vocabulary with bad settings.
            notes += edits.consequences(before, after)
        return Enrollment(self._complete(vocab, wait, progress), added, intake.duplicates, tuple(notes))

    def _change(
        self,
        vocab: str,
        edit: Edit,
        wait: bool = False,
        progress: Progress | None = None,
        *,
        create: bool = False,
        retry: bool = False,
    ) -> VocabularyInfo:
        self.keeper.change(vocab, edit, create=create, progress=progress, retry=retry)
        return self._complete(vocab, wait, progress)

    def _complete(self, vocab: str, wait: bool = False, progress: Progress | None = None) -> VocabularyInfo:
        self.tidy()
        info = self.describe(vocab)
        if wait and not info.usable and (training := self.training(vocab)) and training.error:
            raise SayagainError(training.error.code, training.error.message)
        if info.trained or not info.usable:
            return info
        if not wait:
            self._finish_later(info.name)
            return info
        self.keeper.finish(vocab, progress)
        return self.describe(vocab)
