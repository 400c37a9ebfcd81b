"""Vocabularies as the trainer keeps them, read from Redis and changed by request."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, cast

from msgspec.structs import replace

from sayagain.backend import (
    Enrollment,
    HistoryEntry,
    Progress,
    Removal,
    Teaching,
    Training,
    VocabularyInfo,
)
from sayagain.errors import SayagainError
from sayagain.evaluation.outcome import Evaluation
from sayagain.queue import requests
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Link, Unavailable
from sayagain.vocabulary.names import clean_name

_POLL_S = 0.1  # Between looks at how a training or an evaluation goes.


def _by_request[**P, T](
    method: Callable[Concatenate[Teaching, P], T],
) -> Callable[Concatenate[RemoteLibrary, P], T]:
    """Have the trainer call this method on its home folder. It never waits there: the caller waits here."""

    @wraps(method)
    def call(self: RemoteLibrary, /, *args: P.args, **kwargs: P.kwargs) -> T:
        arguments = requests.arguments(method.__name__, *args, **kwargs)
        wait, progress = arguments.pop("wait", False), arguments.pop("progress", None)
        if progress is not None:
            progress("waiting for the trainer", 0.0)
        answer = requests.ask(self.link, method.__name__, arguments, progress)
        return cast(T, self._finished(arguments["vocab"], answer, progress) if wait else answer)

    return call


class RemoteLibrary:
    """`Teaching` through the trainer. What only reads the trainer's publications works while it is down."""

    def __init__(self, url: str) -> None:
        self.link = Link(url)
        self._catalog = Catalog(self.link)

    def names(self) -> list[str]:
        return self._catalog.names()

    def vocabularies(self) -> list[VocabularyInfo]:
        return self._catalog.vocabularies()

    def describe(self, vocab: str) -> VocabularyInfo:
        return self._catalog.describe(vocab)

    def training(self, vocab: str) -> Training | None:
        return self._catalog.training(vocab)

    def sentences(self, vocab: str) -> str | None:
        return self._catalog.view("sentences", vocab, str)

    def evaluation(self, vocab: str) -> Evaluation | None:
        return self._catalog.view("evaluation", vocab, Evaluation)

    def history(self, vocab: str) -> list[HistoryEntry]:
        return self._catalog.view("history", vocab, list[HistoryEntry]) or []

    def removals(self, vocab: str | None = None) -> list[Removal]:
        name = None if vocab is None else clean_name(vocab, "vocabulary")
        return [removal for removal in self._catalog.removals() if name in (None, removal.vocab)]

    create = _by_request(Teaching.create)
    enroll = _by_request(Teaching.enroll)
    add_commands = _by_request(Teaching.add_commands)
    set_sentences = _by_request(Teaching.set_sentences)
    take_audio = _by_request(Teaching.take_audio)
    rename = _by_request(Teaching.rename)
    rename_command = _by_request(Teaching.rename_command)
    move_take = _by_request(Teaching.move_take)
    remove = _by_request(Teaching.remove)
    restore = _by_request(Teaching.restore)
    purge = _by_request(Teaching.purge)
    configure = _by_request(Teaching.configure)
    export_archive = _by_request(Teaching.export_archive)
    import_archive = _by_request(Teaching.import_archive)
    evaluate = _by_request(Teaching.evaluate)
    history_audio = _by_request(Teaching.history_audio)
    correct = _by_request(Teaching.correct)
    clear_history = _by_request(Teaching.clear_history)

    def _finished(self, vocab: str, answer: Any, progress: Progress | None) -> Any:
        """The answer as it is once the work that it began has ended."""
        if isinstance(answer, Evaluation):
            self._watch(lambda: _unless_done(self.evaluation(vocab)), progress)
            return self.evaluation(vocab)
        self._watch(lambda: self.training(vocab), progress)
        info = self.describe(vocab)
        return replace(answer, vocabulary=info) if isinstance(answer, Enrollment) else info

    def _watch(self, look: Callable[[], Training | Evaluation | None], progress: Progress | None) -> None:
        patience = requests.trainer_patience(self.link)
        while True:
            with suppress(Unavailable):
                if (work := look()) is None:
                    return
                if work.error is not None:
                    raise SayagainError(work.error.code, work.error.message)
                if progress is not None:
                    progress(work.doing, work.share)
            time.sleep(_POLL_S)
            patience.check()


def _unless_done(evaluation: Evaluation | None) -> Evaluation | None:
    return None if evaluation is None or evaluation.state == "done" else evaluation
