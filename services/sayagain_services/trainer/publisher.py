"""Copies the home folder's vocabularies and newest models to Redis, and removes those that no one needs."""

import hashlib
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from sayagain.backend import VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.home import Home
from sayagain.model import Model, dump_arrays
from sayagain.pretrained import shelf
from sayagain.queue import history, keys
from sayagain.queue.catalog import REMOVALS
from sayagain.queue.link import Link
from sayagain.queue.messages import pack
from sayagain.queue.scripts import Script
from sayagain.queue.status import read_status
from sayagain.vocabulary.disk import changed_ns
from sayagain.vocabulary.history import HISTORY_FOLDER

# A superseded model goes once no entry has waited CALM_S at any stage for RETIRE_S. An utterance passes
# four stages, so by then every one that was pinned to that model has its result.
CALM_S = 10.0
RETIRE_S = 120.0

_RECHECK_S = 2.0  # Between looks at a vocabulary that is not whole: files can come back without a change.

_PUBLISH, _PUT, _SCANNED = Script("publish"), Script("put"), Script("scanned")

_log = logging.getLogger(__name__)


class Publisher:
    """Safe to share between threads."""

    def __init__(self, link: Link, home: Home) -> None:
        self.untrained: dict[str, str] = {}  # each with the source that is to be trained
        self._link, self._home = link, home
        self._lock = threading.Lock()
        self._generation = b""
        self._stamps: dict[str, object] = {}
        self._infos: dict[str, VocabularyInfo] = {}
        self._views: dict[tuple[str, str], object] = {}  # by key and field, the stamp of what was put there
        self._names: list[str] = []
        self._listing: object = None
        self._checked_at = 0.0
        self._unneeded_since: dict[bytes, float] = {}

    def scan(self) -> None:
        """Publish what has changed, or everything if Redis does not hold what was last published."""
        with self._lock:
            generation, (seconds, microseconds) = self._link.run(("GET", keys.GENERATION), ("TIME",))
            if generation != self._generation:
                self._generation, self._views = b"", {}
                self._stamps = {name.decode(): "unknown" for name in self._link("HKEYS", keys.VOCABULARIES)}
            if (
                listing := self._home.store.listing_stamp()
            ) != self._listing:  # Reading every index is costly.
                self._listing, self._names = listing, self._home.names()
            self._put(keys.VIEWS, REMOVALS, listing, self._home.removals)
            self._recheck()
            for vocab in {*self._names, *self._stamps}:
                if (stamp := self._home.store.stamp(vocab)) != self._stamps.get(vocab):
                    self._publish(vocab)
                    self._stamps[vocab] = stamp
                self._publish_views(vocab, stamp)
                if vocab not in self._infos:
                    del self._stamps[vocab]
            first = b"" if self._generation else secrets.token_hex(8).encode()
            self._link.run(_SCANNED(at=int(seconds) * 1000 + int(microseconds) // 1000, generation=first))
            self._generation = self._generation or first

    def retire(self) -> None:
        """Call this more often than every CALM_S."""
        with self._lock:
            models, stored = self._link.run(("HVALS", keys.MODELS), ("HKEYS", keys.MANIFESTS))
            now, unneeded = time.monotonic(), set(stored) - set(models)
            if unneeded and not self._is_calm():
                self._unneeded_since.clear()
            self._unneeded_since = {ref: self._unneeded_since.get(ref, now) for ref in unneeded}
            old = [ref for ref, since in self._unneeded_since.items() if now - since >= RETIRE_S]
            if not old:
                return
            _, manifests, parts = self._link.run(
                ("HDEL", keys.MANIFESTS, *old), ("HVALS", keys.MANIFESTS), ("HKEYS", keys.PARTS)
            )
            kept = b"".join(manifests)
            if orphans := [key for key in parts if key not in kept]:
                self._link("HDEL", keys.PARTS, *orphans)

    def _is_calm(self) -> bool:
        stages = read_status(self._link).stages
        return all(stage.oldest_s < CALM_S for name, stage in stages.items() if name != "capture")

    def _recheck(self) -> None:
        if time.monotonic() - self._checked_at < _RECHECK_S:
            return
        self._checked_at = time.monotonic()
        for vocab, info in self._infos.items():
            with suppress(SayagainError):
                if (info.problems or not info.usable) and self._describe(vocab)[0] != info:
                    self._stamps[vocab] = "mended"

    def _describe(self, vocab: str) -> tuple[VocabularyInfo, Model | None]:
        """A model that is out of date still serves, but never with a command that is gone."""
        info = self._home.describe(vocab)
        model, kept = None, tuple[str, ...]()
        with suppress(SayagainError):  # While the index is damaged, the last model serves as it is.
            if model := self._home.store.model(vocab):
                kept = model.manifest.commands
                kept = tuple(filter(set(self._home.store.read(vocab).commands).__contains__, kept))
        if model is None or not kept:
            return replace(info, usable=False, trained=False), None
        for part in model.manifest.parts.values():
            if part.pretrained and not shelf.path(part.pretrained).exists():
                lack = f"{shelf.path(part.pretrained)} is missing: run `sayagain models fetch`."
                return replace(info, usable=False, problems=(*info.problems, lack)), None
        return info, Model(replace(model.manifest, commands=kept), model.arrays)

    def _publish(self, vocab: str) -> None:
        record: dict[str, Any] = dict.fromkeys(("info", "reference", "manifest", "training"), b"")
        info = model = None
        with suppress(SayagainError):  # It was removed.
            info, model = self._describe(vocab)
        untrained = None if info is None else self._home.untrained(info)
        if info is not None:
            record["info"] = pack(info)
        if model is not None:
            record["reference"], record["manifest"] = self._upload(model)
        if untrained is not None:
            record["training"] = pack(self._home.keeper.training(vocab, untrained))
        generation = secrets.token_hex(8).encode() if self._generation else b""
        self._link.run(_PUBLISH(generation=generation, vocab=vocab, **record))
        self._generation = generation
        history.want(self._link, vocab, None if info is None else info.history)
        self._infos.pop(vocab, None)
        self.untrained.pop(vocab, None)
        if info is not None:
            self._infos[vocab] = info
            for problem in info.problems:
                _log.error("%s", problem, extra={"vocab": vocab})
        if untrained is not None:
            self.untrained[vocab] = untrained
        _log.info("published", extra={"vocab": vocab, "model": record["reference"] or None})

    def _publish_views(self, vocab: str, stamp: object) -> None:
        """What clients poll for, so that it costs them one read and the trainer nothing."""
        home, folder = self._home, self._home.store.folder(vocab)
        if (source := self.untrained.get(vocab)) is not None:
            training = home.keeper.training(vocab, source)
            self._put(keys.TRAINING, vocab, (stamp, training), lambda: training)
        self._put(keys.VIEWS, f"sentences/{vocab}", stamp, lambda: home.sentences(vocab))
        heard = stamp, changed_ns(folder / HISTORY_FOLDER)
        self._put(keys.VIEWS, f"history/{vocab}", heard, lambda: home.history(vocab) or None)
        # One that is killed changes no file, so it takes a look to see that it has stopped.
        written = changed_ns(home.evaluations.file(vocab))
        evaluated = stamp, written, written and home.evaluations.is_running(vocab)
        self._put(keys.VIEWS, f"evaluation/{vocab}", evaluated, lambda: home.evaluation(vocab))

    def _put(self, key: str, field: str, stamp: object, read: Callable[[], object]) -> None:
        if self._views.get((key, field)) != stamp:
            value = None
            with suppress(SayagainError):  # The vocabulary is gone or damaged.
                value = read()
            self._link.run(_PUT(key=key, field=field, value=b"" if value is None else pack(value)))
            self._views[key, field] = stamp

    def _upload(self, model: Model) -> tuple[str, bytes]:
        """The model's reference and its manifest, once all that they name is in Redis."""
        for voter, part in model.manifest.parts.items():
            if not self._link("HEXISTS", keys.PARTS, part.key):
                self._link.run(_PUT(key=keys.PARTS, field=part.key, value=dump_arrays(model.arrays[voter])))
            if part.pretrained and not self._link("HEXISTS", keys.PARTS, part.pretrained):
                self._link(
                    "HSET", keys.PARTS, part.pretrained, shelf.read(part.pretrained)
                )  # Too large for Lua.
        data = msgspec.json.encode(model.manifest)
        return f"{model.manifest.version}:{hashlib.sha256(data).hexdigest()[:16]}", data
