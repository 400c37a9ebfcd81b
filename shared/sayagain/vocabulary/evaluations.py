"""Each vocabulary's last evaluation, kept in a file so that any process can follow it."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sayagain.backend import Progress
from sayagain.errors import SayagainError
from sayagain.evaluation.outcome import Evaluation, Plan
from sayagain.result import Failure
from sayagain.vocabulary import archive, disk
from sayagain.vocabulary.description import check_settings
from sayagain.vocabulary.names import unknown_vocabulary
from sayagain.vocabulary.store import Store

_START_S = 30  # A process that has not taken the lock by then never will.
_REPORT_S = 0.2


class Evaluations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def file(self, vocab: str) -> Path:
        return self._store.folder(vocab) / "evaluation.json"

    def read(self, vocab: str) -> Evaluation | None:
        vocabulary, running, found = self._store.read(vocab), self.is_running(vocab), self._load(vocab)
        if found is not None and found.state == "running" and not (running or self.is_running(vocab)):
            stopped = Failure("evaluation_failed", "the evaluation was stopped: start it again")
            found = replace(found, state="failed", error=stopped)
        return found and replace(found, outdated=found.source != vocabulary.source)

    def is_running(self, vocab: str) -> bool:
        if (found := self._load(vocab)) is None or found.state != "running":
            return False
        unbegun = found.doing == Evaluation(started_at=0).doing
        starting = unbegun and abs(time.time() - found.started_at) < _START_S
        return starting or self._store.is_locked(vocab, "evaluate")

    def begin(self, vocab: str, plan: Plan) -> Evaluation:
        """Note the plan, for `run` in this process or another."""
        with self._store.editing(vocab):
            vocabulary = self._store.read(vocab)
            check_settings(self._store, vocabulary)
            if self.is_running(vocab):
                raise SayagainError("evaluating", f'"{vocabulary.name}" is being evaluated: wait for that')
            try:
                plan = msgspec.convert(msgspec.to_builtins(plan), Plan)
            except msgspec.ValidationError as error:
                raise SayagainError("bad_setting", f"bad plan: {error}") from error
            if plan.voters is not None:
                vocabulary.with_changes({"voters": plan.voters})
            return self._save(vocab, Evaluation(plan=plan, started_at=time.time(), source=vocabulary.source))

    def run(self, vocab: str, progress: Progress | None = None) -> Evaluation:
        from sayagain.evaluation import holdout

        reported_at = 0.0

        def report(doing: str, share: float) -> None:
            nonlocal reported_at
            if time.monotonic() - reported_at >= _REPORT_S:
                reported_at = time.monotonic()
                self._save(vocab, replace(begun, doing=doing, share=share))
            if progress is not None:
                progress(doing, share)

        with self._store.lock(vocab, "evaluate"):
            vocabulary = self._store.read(vocab)
            begun = self._load(vocab) or Evaluation(started_at=time.time())
            begun = replace(begun, source=vocabulary.source)
            try:
                report("reading the takes", 0.0)
                packed = archive.pack(self._store, vocabulary, skip_missing=True)
                summary = holdout.evaluate(packed, begun.plan, report)
            except SayagainError as error:
                self._save(vocab, replace(begun, state="failed", error=Failure(error.code, error.message)))
                raise
            return self._save(vocab, replace(begun, state="done", doing="done", share=1.0, summary=summary))

    def _load(self, vocab: str) -> Evaluation | None:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self.file(vocab).read_bytes(), type=Evaluation)
        return None

    def _save(self, vocab: str, evaluation: Evaluation) -> Evaluation:
        if not self._store.has_index(vocab):
            raise unknown_vocabulary(vocab)
        with disk.storing(self._store.path):
            disk.overwrite(self.file(vocab), msgspec.json.encode(evaluation))
        return evaluation
