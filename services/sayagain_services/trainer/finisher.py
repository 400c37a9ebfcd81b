"""Thorough training, one vocabulary at a time, each in a child process."""

import logging
import time
from collections.abc import Mapping
from typing import NamedTuple

from prometheus_client import Counter, Histogram

from sayagain.backend import Training
from sayagain.result import Failure
from sayagain.vocabulary import background
from sayagain.vocabulary.keeper import WAITING, Keeper
from sayagain_services import children

_ATTEMPTS = 3  # In a row, before a training that is killed counts as failed.
_RETRY_S = 60.0  # After a failure, in case its cause has gone: a full disk, say.

_log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    source: str
    attempts: int
    at: float


class Finisher:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._child: children.Process | None = None
        self._failures: dict[str, _Failure] = {}
        self._trainings = Counter("sayagain_trainings", "Thorough trainings.", ["outcome"])
        self._seconds = Histogram(
            "sayagain_training_seconds",
            "One thorough training.",
            buckets=(5, 15, 30, 60, 120, 300, 900, 3600),
        )
        for outcome in ("finished", "failed"):
            self._trainings.labels(outcome)

    def reap(self) -> None:
        """Note how a training ended. Publish before the next `start`, or it would be begun again."""
        if self._child is None or (status := self._child.poll()) is None:
            return
        self._child, vocab = None, self._vocab
        self._trainings.labels("failed" if status else "finished").inc()
        if not status:
            self._seconds.observe(time.monotonic() - self._started_at)
            self._failures.pop(vocab, None)
            return
        before = self._failures.get(vocab)
        attempts = 1 + (before.attempts if before is not None and before.source == self._source else 0)
        attempts = _ATTEMPTS if status == background.REFUSED else attempts
        self._failures[vocab] = _Failure(self._source, attempts, time.monotonic())
        _log.warning("training ended early", extra={"vocab": vocab, "status": status})
        if attempts >= _ATTEMPTS and self._keeper.training(vocab, self._source).error is None:
            message = f'training "{vocab}" ended with status {status}: see the trainer\'s log and its memory'
            self._keeper.report(
                vocab, self._source, Training("failed", 0, Failure("training_failed", message))
            )

    def start(self, untrained: Mapping[str, str]) -> None:
        if self._child is not None:
            return
        for vocab, source in untrained.items():
            failure = self._failures.get(vocab)
            failed = failure is not None and failure.source == source and failure.attempts >= _ATTEMPTS
            if failure is None or not failed or time.monotonic() - failure.at > _RETRY_S:
                self._vocab, self._source, self._started_at = vocab, source, time.monotonic()
                if not self._keeper.is_training(vocab):
                    self._keeper.report(vocab, source, WAITING)  # In place of an earlier try's error.
                self._child = children.spawn(background.command(self._keeper.store, vocab, "train"))
                return

    def stop(self) -> None:
        children.stop([self._child] if self._child else [])
