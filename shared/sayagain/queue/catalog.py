"""Reads what the trainer has published. None of this needs the trainer to be running."""

import time
from functools import lru_cache
from typing import Any

import msgspec

from sayagain.backend import Removal, Training, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.model import MODEL_FORMAT, Manifest
from sayagain.queue import keys
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.messages import unpack
from sayagain.vocabulary.names import clean_name, unknown_vocabulary

REMOVALS = "removals"  # The field of keys.VIEWS that lists those of every vocabulary, removed ones included.


class Catalog:
    """`newest` answers from memory, as of the generation last given to `follow`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.generation: bytes | None = None
        self.models: dict[str, str] = {}
        self.manifest = lru_cache(256)(self._fetch_manifest)

    def follow(self, generation: bytes | None) -> bool:
        """Catch up with the value of keys.GENERATION, and say whether it had changed."""
        if generation == self.generation:
            return False
        flat = [text.decode() for text in self._link("HGETALL", keys.MODELS)]
        self.models = dict(zip(flat[::2], flat[1::2], strict=True))
        self.generation = generation
        return True

    def refresh(self) -> bool:
        return self.follow(self._link("GET", keys.GENERATION))

    def newest(self, vocab: str) -> tuple[str, Manifest]:
        """The reference and manifest of a vocabulary's newest model."""
        reference = self.models.get(vocab) or self.models.get(clean_name(vocab, "vocabulary"))
        if reference is not None:
            return reference, self.manifest(reference)
        info = self.describe(vocab)
        if info.problems:
            raise SayagainError("not_trained", f'"{info.name}" has no model: {info.problems[0]}')
        if not (any(info.commands.values()) or info.typed or info.intents):
            raise SayagainError("empty_vocabulary", f'"{info.name}" has no commands yet: enroll some')
        raise SayagainError("not_trained", f'"{info.name}" has no model yet: see `sayagain status`')

    def describe(self, vocab: str) -> VocabularyInfo:
        name = clean_name(vocab, "vocabulary")
        data = self._read("HGET", keys.VOCABULARIES, name)
        if data is None:
            raise unknown_vocabulary(name)
        return unpack(data, VocabularyInfo)

    def names(self) -> list[str]:
        return sorted(name.decode() for name in self._read("HKEYS", keys.VOCABULARIES))

    def vocabularies(self) -> list[VocabularyInfo]:
        infos = [unpack(data, VocabularyInfo) for data in self._read("HVALS", keys.VOCABULARIES)]
        return sorted(infos, key=lambda info: info.name)

    def training(self, vocab: str) -> Training | None:
        data = self._link("HGET", keys.TRAINING, clean_name(vocab, "vocabulary"))
        return None if data is None else unpack(data, Training)

    def view[T](self, kind: str, vocab: str, form: type[T]) -> T | None:
        name = clean_name(vocab, "vocabulary")
        if (data := self._read("HGET", keys.VIEWS, f"{kind}/{name}")) is not None:
            return unpack(data, form)
        if not self._read("HEXISTS", keys.VOCABULARIES, name):
            raise unknown_vocabulary(name)
        return None

    def removals(self) -> list[Removal]:
        data = self._read("HGET", keys.VIEWS, REMOVALS)
        return [old for old in unpack(data, list[Removal]) if old.expires_at > time.time()] if data else []

    def _read(self, *command: str) -> Any:
        published, reply = self._link.run(("EXISTS", keys.GENERATION), command)
        if not published:
            raise Unavailable("the trainer has published nothing on this Redis yet: is it running?")
        return reply

    def _fetch_manifest(self, reference: str) -> Manifest:
        manifest = msgspec.json.decode(self.fetch(keys.MANIFESTS, reference), type=Manifest)
        if manifest.format != MODEL_FORMAT:  # Its arrays might well load, and would then mean something else.
            cause = f'the model of "{manifest.vocab}" was made by another release of sayagain'
            raise SayagainError("not_trained", f"{cause}: run the same one in the trainer and every worker")
        return manifest

    def fetch(self, key: str, field: str) -> bytes:
        data: bytes | None = self._link("HGET", key, field)
        if data is None:
            raise SayagainError("model_lost", "the model for this audio has left Redis: send the audio again")
        return data
