"""Keeps a vocabulary's model in step with its recordings."""

from collections.abc import Callable
from contextlib import suppress

from sayagain import limits
from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.backend import Progress
from sayagain.errors import SayagainError
from sayagain.model import Model
from sayagain.settings import IGNORE
from sayagain.vocabulary.index import Vocabulary
from sayagain.vocabulary.names import clean_name
from sayagain.vocabulary.store import Store

_LOCK_POLL_S = 0.5  # How often a wait for another trainer reports progress, and so can be abandoned.


class _Outdated(Exception):
    """The vocabulary changed while it was being trained."""


class Keeper:
    def __init__(self, store: Store, published: Callable[[Model], None] | None = None) -> None:
        self.store = store
        self._published = published

    def change(
        self, vocab: str, edit: Callable[[Vocabulary], Vocabulary], undo: Callable[[], None] | None = None
    ) -> None:
        """Store what `edit` makes of a vocabulary, new or old, together with a quick model of it.

        Training comes first, so a change that cannot be trained or stored leaves all as it was.
        """
        vocab = clean_name(vocab, "vocabulary")
        with self.store.editing(vocab):
            is_new = self.store.stamp(vocab) is None
            before = self._start(vocab) if is_new else self.store.read(vocab)
            stamp = self.store.stamp(vocab)
            try:
                after = edit(before)
                model = self._quick_model(before, after)
                stored = self.store.commit(vocab, after if is_new or after != before else None, model)
            except BaseException:
                if undo is not None and self.store.stamp(vocab) == stamp:
                    undo()
                raise
            for command, takes in before.takes.items():
                kept = {take.id for take in after.takes.get(command, ())}
                for take in takes:
                    if take.id not in kept:
                        self.store.take_file(vocab, command, take).unlink(missing_ok=True)
            self._announce(stored)

    def current(self, vocab: str) -> Model | None:
        """The newest model, if it was made from the present recordings and settings."""
        vocabulary = self._trainable(vocab)
        model = self.store.model(vocab)
        return model if model is not None and model.manifest.source == vocabulary.source else None

    def refresh(self, vocab: str) -> None:
        """Make a quick model if the newest one is missing or out of date."""
        # Read under the lock: a vocabulary that was removed a moment ago must not be made anew.
        self.change(vocab, lambda _: self.store.read(vocab))

    def finish(self, vocab: str, progress: Progress | None = None) -> Model:
        """Train every voter, unless that is done. A change on the way makes it start again."""
        self._trainable(vocab)
        lock = self.store.lock(vocab, "train")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_LOCK_POLL_S)
            except TimeoutError:
                if progress is not None:
                    progress("waiting for another training of this vocabulary", 0.0)
        try:
            while True:
                with suppress(_Outdated):
                    return self._train_thoroughly(vocab, progress)
        finally:
            lock.release()

    def is_training(self, vocab: str) -> bool:
        try:
            with self.store.lock(vocab, "train").acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    def recordings(self, vocabulary: Vocabulary) -> dict[str, list[Audio]]:
        return {
            command: [
                decode(self.store.take_file(vocabulary.name, command, t), t.noise_channel) for t in takes
            ]
            for command, takes in vocabulary.takes.items()
        }

    def _start(self, vocab: str) -> Vocabulary:
        if len(list(self.store.folder(vocab).parent.glob("*/"))) >= limits.MAX_VOCABULARIES:
            raise SayagainError(
                "too_many", f"the limit is {limits.MAX_VOCABULARIES} vocabularies: remove one"
            )
        return Vocabulary(name=vocab)

    def _trainable(self, vocab: str) -> Vocabulary:
        vocabulary = self.store.read(vocab)
        if not vocabulary.commands:
            raise SayagainError("empty_vocabulary", f'"{vocabulary.name}" has no commands yet: enroll some')
        return vocabulary

    def _quick_model(self, before: Vocabulary, after: Vocabulary) -> Model | None:
        """None if there is nothing to train, or the stored model will do."""
        previous = self.store.model(after.name)
        if not after.commands or (previous is not None and previous.manifest.source == after.source):
            return None
        from sayagain import training

        if previous is not None and previous.manifest.source == before.source and _only_drops(before, after):
            retuned = training.retune(previous, after.source, after.settings, after.commands)
            if retuned is not None:
                return retuned
        takes = self.recordings(after)
        return training.train(
            after.name, after.source, takes, after.settings, previous=previous, thorough=False
        )

    def _train_thoroughly(self, vocab: str, progress: Progress | None) -> Model:
        with self.store.editing(vocab):
            vocabulary, previous = self._trainable(vocab), self.store.model(vocab)
            source, stamp = vocabulary.source, self.store.stamp(vocab)
            if previous is not None and previous.manifest.source == source and previous.manifest.complete:
                return previous
            takes = self.recordings(vocabulary)

        def check() -> None:
            nonlocal stamp
            if (now := self.store.stamp(vocab)) != stamp:
                stamp = now
                if self.store.read(vocab).source != source:
                    raise _Outdated

        def report(doing: str, share: float) -> None:
            check()
            if progress is not None:
                progress(doing, share)

        def publish(model: Model) -> None:
            with self.store.editing(vocab):
                check()
                stored.append(self.store.commit(vocab, None, model) or model)
                self._announce(stored[-1])

        from sayagain import training

        stored: list[Model] = []
        publish(
            training.train(
                vocabulary.name,
                source,
                takes,
                vocabulary.settings,
                previous=previous,
                thorough=True,
                publish=publish,
                progress=report,
            )
        )
        return stored[-1]

    def _announce(self, model: Model | None) -> None:
        if model is not None and self._published is not None:
            self._published(model)


def _only_drops(before: Vocabulary, after: Vocabulary) -> bool:
    """Whether the recordings differ at most by whole commands that are gone."""
    same_takes = all(before.takes.get(command) == takes for command, takes in after.takes.items())
    return same_takes and (IGNORE in before.takes) == (IGNORE in after.takes)
