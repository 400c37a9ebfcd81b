"""Keeps a vocabulary's model in step with its recordings."""

import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from sayagain import limits
from sayagain.audio.signal import Audio
from sayagain.backend import Progress, Training
from sayagain.errors import SayagainError
from sayagain.model import Model
from sayagain.result import Failure
from sayagain.settings import IGNORE
from sayagain.vocabulary import disk
from sayagain.vocabulary.description import check_settings, missing_takes
from sayagain.vocabulary.edits import check_limits
from sayagain.vocabulary.index import Vocabulary
from sayagain.vocabulary.sounds import Sounds
from sayagain.vocabulary.store import Store

WAITING = Training("waiting to be trained")

_LOCK_POLL_S = 0.5  # How often a wait for another trainer reports progress, and so can be abandoned.
_REPORT_S = 0.2  # Between writes of a training's progress.


class _Outdated(Exception):
    """The vocabulary changed while it was being trained."""


class _Report(msgspec.Struct):
    source: str
    training: Training


class Keeper:
    def __init__(self, store: Store, published: Callable[[Model], None] | None = None) -> None:
        self.store = store
        self._published = published
        self.sounds = Sounds()

    def change(
        self,
        vocab: str,
        edit: Callable[[Vocabulary], Vocabulary],
        *,
        create: bool = False,
        progress: Progress | None = None,
        retry: bool = False,
    ) -> tuple[Vocabulary, Vocabulary]:
        """Store what `edit` makes of a vocabulary, with a quick model of it. Returns it before and after.

        Training comes first, so a change that cannot be trained or stored leaves all as it was. With
        `retry`, a voter whose pretrained model could not be had is tried again, though nothing else changes.
        """
        with self.store.editing(vocab):
            before = self.store.remains(vocab) if create else self.store.read(vocab)
            is_new = not self.store.has_index(vocab)
            if is_new and len(set(self.store.names()) - {before.name}) >= limits.MAX_VOCABULARIES:
                raise SayagainError(
                    "too_many", f"the limit is {limits.MAX_VOCABULARIES} vocabularies: remove one"
                )
            try:
                after = edit(before)
                check_limits(after)
                after = self._with_marks(before, after)
                check_settings(self.store, after)
                model = self._quick_model(before, after, progress, retry=retry)
                stored = self.store.commit(vocab, after if is_new or after != before else None, model)
            finally:
                self.store.settle(vocab, before)
            self._announce(stored)
        return before, after

    def current(self, vocab: str) -> Model | None:
        """The newest model, if it was made from the present recordings and settings."""
        vocabulary, model = self._trainable(vocab), self.store.model(vocab)
        return model if model is not None and self.store.is_current(model.manifest, vocabulary) else None

    def refresh(self, vocab: str) -> None:
        """Make a quick model if the newest one is missing or out of date."""
        self.change(vocab, lambda vocabulary: vocabulary)

    def finish(self, vocab: str, progress: Progress | None = None) -> Model:
        """Train every voter, unless that is done. A change on the way makes it start again."""
        self._trainable(vocab)
        lock = self.store.lock(vocab, "train")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_LOCK_POLL_S)
            except TimeoutError:
                if progress is not None:
                    other = self.training(vocab, self._trainable(vocab).source)
                    progress(other.doing, other.share)
        try:
            while True:
                with suppress(_Outdated):
                    return self._train_thoroughly(vocab, progress)
        finally:
            lock.release()

    def is_training(self, vocab: str) -> bool:
        return self.store.is_locked(vocab, "train")

    def training(self, vocab: str, source: str) -> Training:
        """What the process that trains this source last reported."""
        with suppress(OSError, ValueError):
            report = msgspec.json.decode(self.store.state_file(vocab, "training").read_bytes(), type=_Report)
            if report.source == source:
                return report.training
        return WAITING

    def report(self, vocab: str, source: str, training: Training) -> None:
        with suppress(OSError):  # Training goes on without it.
            file = self.store.state_file(vocab, "training")
            disk.overwrite(file, msgspec.json.encode(_Report(source, training)))

    def recordings(self, vocabulary: Vocabulary) -> dict[str, list[Audio]]:
        located = self.store.locate(vocabulary)
        present = vocabulary.with_only(located).recorded
        return {c: [self.sounds.read(located[t.file], t) for t in takes] for c, takes in present.items()}

    def _trainable(self, vocab: str) -> Vocabulary:
        vocabulary = self.store.read(vocab)
        if not vocabulary.is_trainable:
            raise SayagainError("empty_vocabulary", f'"{vocabulary.name}" has no commands yet: enroll some')
        check_settings(self.store, vocabulary)
        return vocabulary

    def _with_marks(self, before: Vocabulary, after: Vocabulary) -> Vocabulary:
        """Odd takes are sought again in each command whose takes have changed."""
        changed = {c: takes for c, takes in after.recorded.items() if takes != before.takes.get(c)}
        if not changed:
            return after
        from sayagain.vocabulary.oddities import marked

        located = self.store.locate(after)
        for command, takes in changed.items():
            compared = [take for take in takes if take.file in located and command != IGNORE]
            changed[command] = marked(takes, {t.id: self.sounds.read(located[t.file], t) for t in compared})
        return after.with_takes(changed)

    def _quick_model(
        self, before: Vocabulary, after: Vocabulary, progress: Progress | None, *, retry: bool
    ) -> Model | None:
        """None if there is nothing to train, or the stored model will do."""
        previous = self.store.model(after.name)
        if not after.is_trainable:
            return None
        if previous is not None and not (retry and previous.manifest.unavailable):
            if self.store.is_current(previous.manifest, after):
                return None
            if retuned := _retuned(previous, before, after):
                return retuned
        present = self.store.present(after)
        if not present.is_trainable:
            return None
        report = progress and (lambda doing, share: progress(doing, 0.0))  # Thorough training has the bar.
        try:
            return _train(present, self.recordings(present), previous, thorough=False, progress=report)
        except SayagainError as error:
            # Sentences that no pretrained model can hear must be stored, so that their words can be recorded.
            if error.code != "model_unavailable" or set(after.typed) - set(before.typed):
                raise
            kept = (
                f"{error.message.rstrip('.')}. The change is stored, and `sayagain record` teaches the words."
            )
            self.report(after.name, after.source, Training("failed", 0, Failure(error.code, kept)))
            return None

    def _train_thoroughly(self, vocab: str, progress: Progress | None) -> Model:
        with self.store.editing(vocab):
            vocabulary, previous = self._trainable(vocab), self.store.model(vocab)
            if (
                previous
                and previous.manifest.complete
                and self.store.is_current(previous.manifest, vocabulary)
            ):
                return previous
            source, stamp, present = (
                vocabulary.source,
                self.store.stamp(vocab),
                self.store.present(vocabulary),
            )
            if not present.is_trainable:
                missing = missing_takes(vocabulary, present)
                raise SayagainError("missing_takes", f'"{vocabulary.name}" cannot be trained; {missing}')
            takes = self.recordings(present)
        reported_at = 0.0

        def check() -> None:
            nonlocal stamp
            if (now := self.store.stamp(vocab)) != stamp:
                stamp = now
                if self.store.read(vocab).source != source:
                    raise _Outdated

        def report(doing: str, share: float) -> None:
            nonlocal reported_at
            check()
            if time.monotonic() - reported_at >= _REPORT_S:
                reported_at = time.monotonic()
                self.report(vocab, source, Training(doing, share))
            if progress is not None:
                progress(doing, share)

        def publish(model: Model) -> None:
            with self.store.editing(vocab):
                check()
                stored.append(self.store.commit(vocab, None, model) or model)
                self._announce(stored[-1])

        stored: list[Model] = []
        failure = None
        try:
            publish(_train(present, takes, previous, thorough=True, publish=publish, progress=report))
            return stored[-1]
        except SayagainError as error:
            failure = Failure(error.code, error.message)
            raise
        finally:
            self.store.state_file(vocab, "training").unlink(missing_ok=True)
            if failure is not None:
                self.report(vocab, source, Training("failed", error=failure))

    def _announce(self, model: Model | None) -> None:
        if model is not None and self._published is not None:
            self._published(model)


def _train(
    vocabulary: Vocabulary,
    takes: dict[str, list[Audio]],
    previous: Model | None,
    *,
    thorough: bool,
    publish: Callable[[Model], None] | None = None,
    progress: Progress | None = None,
) -> Model:
    from sayagain import training

    return training.train(
        vocabulary.name,
        vocabulary.source,
        takes,
        vocabulary.settings,
        sentences=vocabulary.sentences,
        typed=vocabulary.typed,
        previous=previous,
        thorough=thorough,
        publish=publish,
        progress=progress,
    )


def _retuned(previous: Model, before: Vocabulary, after: Vocabulary) -> Model | None:
    """The model for `after` with no training, if at most thresholds changed and whole commands went."""
    from sayagain import training

    try:
        if previous.manifest.source != before.source:
            return None
    except SayagainError:  # A bad setting is being mended.
        return None
    old, new = before.recordings, after.recordings
    gone = old.keys() - new.keys()
    same_takes = all(old.get(command) == own for command, own in new.items())
    if not same_takes or IGNORE in gone or (before.sentences, before.typed) != (after.sentences, after.typed):
        return None
    if (after.sentences or after.typed) and (gone or before.settings.language != after.settings.language):
        return None
    commands = [name for name in previous.manifest.commands if name not in gone]
    return training.retune(previous, after.source, after.settings, commands)
