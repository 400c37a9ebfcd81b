"""Where converted weights are kept, and the one copy of each that a process has loaded."""

import os
import threading
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

from platformdirs import user_data_path

from sayagain.arrays import Arrays
from sayagain.errors import SayagainError
from sayagain.model import load_arrays


def folder() -> Path:
    """Not in the home folder: every home on the machine shares it, and a backup can leave it out."""
    named = os.environ.get("SAYAGAIN_MODELS")
    return Path(named).expanduser() if named else user_data_path("sayagain-models", appauthor=False)


def path(key: str) -> Path:
    return folder() / f"{key}.npz"


def read(key: str) -> bytes:
    try:
        return path(key).read_bytes()
    except OSError as error:
        raise SayagainError(
            "model_missing",
            f"cannot read the pretrained model {path(key)} ({error.strerror}): run `{_remedy(key)}`",
        ) from error


class Weights:
    """A model's arrays, and the networks that have been compiled from them."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._built: dict[object, Any] = {}

    def network[Network](self, kind: Callable[[Arrays], Network]) -> Network:
        with _lock:
            if kind not in self._built:
                self._built[kind] = kind(self.arrays)
            return cast(Network, self._built[kind])


_lock = threading.RLock()
_source: ContextVar[Callable[[str], bytes]] = ContextVar("source", default=read)
_loaded: WeakValueDictionary[str, Weights] = WeakValueDictionary()


@contextmanager
def supplied_by(source: Callable[[str], bytes]) -> Iterator[None]:
    """Meanwhile `load` asks `source` rather than the disk, which a worker does not share with the trainer."""
    with _source.set(source):
        yield


def load(key: str) -> Weights:
    """The weights are shared, and not read again, for as long as anyone keeps the result."""
    with _lock:
        if (weights := _loaded.get(key)) is None:
            try:
                weights = _loaded[key] = Weights(load_arrays(_source.get()(key)))
            except (zipfile.BadZipFile, ValueError, EOFError) as error:
                raise SayagainError(
                    "model_damaged", f"the pretrained model {path(key)} is damaged: run `{_remedy(key)}`"
                ) from error
        return weights


def _remedy(key: str) -> str:
    return f"sayagain models fetch {key.partition('-')[0]}"
