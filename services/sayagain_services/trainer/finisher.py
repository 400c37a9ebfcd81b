"""Thorough training, one vocabulary at a time, each in a child process that reports its progress to Redis."""

import logging
import os
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from prometheus_client import Counter, Histogram

from sayagain.errors import SayagainError
from sayagain.queue.catalog import Training
from sayagain.queue.link import Link, Script
from sayagain.queue.messages import pack
from sayagain.result import Failure
from sayagain.vocabulary.keeper import Keeper
from sayagain.vocabulary.store import Store
from sayagain_services import children, logs
from sayagain_services.config import Config

_ATTEMPTS = 3  # In a row, before a training that is killed counts as failed.
_RETRY_S = 60.0  # After a failure, in case its cause has gone: a full disk, say.
_REPORT_S = 0.2
_EXPLAINED = 3  # The exit status of a child that has put its own error in Redis.

# Only while the vocabulary is listed as untrained, so that a late report cannot bring it back.
_REPORT = Script("""
if redis.call('HEXISTS', $TRAINING, ARGV[1]) == 1 then redis.call('HSET', $TRAINING, ARGV[1], ARGV[2]) end
""")

_log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    source: object
    attempts: int
    at: float


class Finisher:
    def __init__(self, link: Link, store: Store) -> None:
        self._link, self._store = link, store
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
        attempts = _ATTEMPTS if status == _EXPLAINED else attempts
        self._failures[vocab] = _Failure(self._source, attempts, time.monotonic())
        _log.warning("training ended early", extra={"vocab": vocab, "status": status})
        if status != _EXPLAINED and attempts >= _ATTEMPTS:
            message = f'training "{vocab}" ended with status {status}: see the trainer\'s log and its memory'
            _report(self._link, vocab, Training("failed", error=Failure("training_failed", message)))

    def start(self, untrained: Mapping[str, object]) -> None:
        if self._child is not None:
            return
        for vocab, source in untrained.items():
            failure = self._failures.get(vocab)
            failed = failure is not None and failure.source == source and failure.attempts >= _ATTEMPTS
            if failure is None or not failed or time.monotonic() - failure.at > _RETRY_S:
                self._vocab, self._source, self._started_at = vocab, source, time.monotonic()
                self._child = children.spawn([*children.PYTHON, __spec__.name, str(self._store.path), vocab])
                return

    def stop(self) -> None:
        children.stop([self._child] if self._child else [])


def _report(link: Link, vocab: str, training: Training) -> None:
    with suppress(SayagainError):  # Training needs no Redis.
        link(_REPORT, vocab, pack(training))


def _main(home: str, vocab: str) -> None:
    os.nice(10)  # Recognition goes on meanwhile, and comes first.
    config = Config.from_env()
    logs.set_up("trainer", config.log_level)
    link, keeper, reported_at = Link(config.url), Keeper(Store(home)), 0.0

    def progress(doing: str, share: float) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= _REPORT_S:
            reported_at = time.monotonic()
            _report(link, vocab, Training(doing, share))

    try:
        keeper.refresh(vocab)
        keeper.finish(vocab, progress)
    except SayagainError as error:
        if error.code not in ("unknown_vocabulary", "empty_vocabulary"):  # It was removed meanwhile.
            _log.error("%s", error, extra={"vocab": vocab, "code": error.code})
            _report(link, vocab, Training("failed", error=Failure(error.code, error.message)))
            sys.exit(_EXPLAINED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
