"""Vocabularies as the trainer keeps them, read from Redis and changed by request."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from sayagain.audio.files import printable
from sayagain.backend import Enrollment, NewTake, Progress, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.queue import requests
from sayagain.queue.catalog import Catalog, Training
from sayagain.queue.link import Link, Unavailable
from sayagain.vocabulary.names import clean_name

_POLL_S = 0.1  # Between looks at a training's progress.


class RemoteLibrary:
    def __init__(self, url: str) -> None:
        self.link = Link(url)
        self._catalog = Catalog(self.link)

    def vocabularies(self) -> list[VocabularyInfo]:
        return self._catalog.vocabularies()

    def describe(self, vocab: str) -> VocabularyInfo:
        return self._catalog.describe(vocab)

    def training(self, vocab: str) -> Training | None:
        """None once there is nothing left to train."""
        return self._catalog.training(vocab)

    def enroll(
        self, vocab: str, takes: Iterable[NewTake], *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        gathered, size_bytes = [], 0
        for take in takes:
            size_bytes += len(take.audio)
            requests.check_size(size_bytes)
            gathered.append(
                NewTake(clean_name(take.command), take.audio, printable(take.name), take.noise_channel)
            )
        return self._add(requests.Enroll(clean_name(vocab, "vocabulary"), gathered), wait, progress)

    def import_archive(
        self, vocab: str, archive: bytes, *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        return self._add(requests.Import(clean_name(vocab, "vocabulary"), archive), wait, progress)

    def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        answer = requests.ask(self.link, requests.Configure(clean_name(vocab, "vocabulary"), dict(changes)))
        info = msgspec.convert(answer, VocabularyInfo)
        return self._trained(info, progress) if wait else info

    def remove(self, vocab: str, command: str | None = None, take: str | None = None) -> None:
        name = None if command is None else clean_name(command)
        requests.ask(self.link, requests.Remove(clean_name(vocab, "vocabulary"), name, take))

    def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        request = requests.FetchTake(clean_name(vocab, "vocabulary"), clean_name(command), take)
        return bytes(requests.ask(self.link, request))

    def export_archive(self, vocab: str) -> bytes:
        return bytes(requests.ask(self.link, requests.Export(clean_name(vocab, "vocabulary"))))

    def _add(self, request: requests.Request, wait: bool, progress: Progress | None) -> Enrollment:
        if progress is not None:
            progress("checking the takes and training the quick voters", 0.0)
        done = msgspec.convert(requests.ask(self.link, request), Enrollment)
        info = self._trained(done.vocabulary, progress) if wait else done.vocabulary
        return msgspec.structs.replace(done, vocabulary=info)

    def _trained(self, info: VocabularyInfo, progress: Progress | None) -> VocabularyInfo:
        patience = requests.trainer_patience(self.link)
        while info.usable and not info.trained:
            time.sleep(_POLL_S)
            with suppress(Unavailable):
                if (training := self.training(info.name)) is None:
                    info = self.describe(info.name)
                elif training.error is not None:
                    raise SayagainError(training.error.code, training.error.message)
                elif progress is not None:
                    progress(training.doing, training.share)
            patience.check()
        return info
