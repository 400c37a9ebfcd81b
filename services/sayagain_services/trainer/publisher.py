"""Copies the home folder's vocabularies and newest models to Redis, and removes those that no one needs."""

import hashlib
import logging
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

import msgspec

from sayagain.errors import SayagainError
from sayagain.home import Home
from sayagain.model import Manifest, Model, dump_arrays
from sayagain.queue import keys
from sayagain.queue.catalog import Training
from sayagain.queue.link import Link, Script
from sayagain.queue.messages import pack
from sayagain.queue.status import read_status
from sayagain.vocabulary.index import INDEX_FILE
from sayagain_services.outage import is_passing

# A superseded model goes once no entry has waited CALM_S at any stage for RETIRE_S. An utterance passes
# four stages, so by then every one that was pinned to that model has its result.
CALM_S = 10.0
RETIRE_S = 120.0

# ARGV: the new generation, or nothing while the first publication is incomplete; the vocabulary; and its
# description, model, manifest and training, each empty if there is none.
_PUBLISH = Script("""
local generation, vocab, info, reference, manifest, training = unpack(ARGV)
for key, value in pairs({[$VOCABULARIES] = info, [$MODELS] = reference, [$TRAINING] = training}) do
  if value == '' then redis.call('HDEL', key, vocab) else redis.call('HSET', key, vocab, value) end
end
if reference ~= '' then redis.call('HSET', $MANIFESTS, reference, manifest) end
if generation ~= '' then redis.call('SET', $GENERATION, generation) end
""")
_SET = Script("redis.call('SET', ARGV[1], ARGV[2])")
_ADD_PART = Script("redis.call('HSET', $PARTS, ARGV[1], ARGV[2])")
_MARK = Script("redis.set_repl(redis.REPL_NONE) redis.call('SET', $SCANNED, ARGV[1])")

_log = logging.getLogger(__name__)


class Publisher:
    """Safe to share between threads."""

    def __init__(self, link: Link, home: Home) -> None:
        self.untrained: dict[str, object] = {}  # each with a stamp of the recordings and settings
        self._link, self._home = link, home
        self._lock = threading.Lock()
        self._generation = b""
        self._stamps: dict[str, object] = {}
        self._names: list[str] = []
        self._indexes: object = None
        self._unneeded_since: dict[bytes, float] = {}

    def scan(self) -> None:
        """Publish what has changed, or everything if Redis does not hold what was last published."""
        with self._lock:
            generation, (seconds, microseconds) = self._link.run(("GET", keys.GENERATION), ("TIME",))
            if generation != self._generation:
                self._generation = b""
                self._stamps = {name.decode(): "unknown" for name in self._link("HKEYS", keys.VOCABULARIES)}
            for vocab in {*self._list(), *self._stamps}:
                if (stamp := self._home.store.stamp(vocab)) != self._stamps.get(vocab):
                    self._publish(vocab)
                    self._stamps[vocab] = stamp
                if stamp is None:
                    self._stamps.pop(vocab, None)
            if not self._generation:
                self._link(_SET, keys.GENERATION, generation := secrets.token_hex(8).encode())
                self._generation = generation
            self._link(_MARK, int(seconds) * 1000 + int(microseconds) // 1000)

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

    def _list(self) -> list[str]:
        """Reading every index is costly, and needless while none has changed."""
        with suppress(FileNotFoundError):  # One was removed just now, and the next scan will do.
            files = self._home.store.path.glob(f"vocabularies/*/{INDEX_FILE}")
            if (indexes := {file: file.stat().st_mtime_ns for file in files}) != self._indexes:
                self._indexes, self._names = indexes, self._home.store.names()
        return self._names

    def _publish(self, vocab: str) -> None:
        record: tuple[Any, ...] = (b"", b"", b"", b"")
        untrained = None
        try:
            info, model = self._home.describe(vocab), self._home.store.model(vocab)
            if model is None:
                info = msgspec.structs.replace(info, usable=False, trained=False)
            vocabulary = self._home.store.read(vocab)
            untrained = vocabulary.source if vocabulary.commands and not info.trained else None
            training = b"" if untrained is None else pack(Training("waiting to be trained"))
            if untrained is not None and untrained == self.untrained.get(vocab):
                # This is a draft of a training that goes on, so its progress stands.
                training = self._link("HGET", keys.TRAINING, vocab) or training
            reference, manifest = self._upload(model, vocabulary.commands)
            record = (pack(info), reference, manifest, training)
        except SayagainError as error:
            if is_passing(error):
                raise
            if error.code != "unknown_vocabulary":
                _log.error("%s", error, extra={"vocab": vocab})
                return  # The last good model serves meanwhile.
        generation = secrets.token_hex(8).encode() if self._generation else b""
        self._link(_PUBLISH, generation, vocab, *record)
        self._generation = generation
        self.untrained.pop(vocab, None)
        if untrained is not None:
            self.untrained[vocab] = untrained
        _log.info("published", extra={"vocab": vocab, "model": record[1] or None})

    def _upload(self, model: Model | None, commands: tuple[str, ...]) -> tuple[str, bytes]:
        """A model that is out of date still serves, but never with a command that is gone."""
        kept = () if model is None else tuple(name for name in model.manifest.commands if name in commands)
        if model is None or not kept:
            return "", b""
        manifest: Manifest = msgspec.structs.replace(model.manifest, commands=kept)
        for voter, part in manifest.parts.items():
            if not self._link("HEXISTS", keys.PARTS, part.key):
                self._link(_ADD_PART, part.key, dump_arrays(model.arrays[voter]))
        data = msgspec.json.encode(manifest)
        return f"{manifest.version}:{hashlib.sha256(data).hexdigest()[:16]}", data
