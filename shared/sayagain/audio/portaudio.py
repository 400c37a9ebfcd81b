"""PortAudio, shared between the microphone and the loudspeaker."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sayagain.errors import SayagainError

_lock = threading.Lock()  # PortAudio opens and closes streams on one thread at a time.
_open_streams: set[Any] = set()


def library() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise SayagainError(
            "no_microphone", "sound devices need PortAudio: install it (Debian: apt install libportaudio2)"
        ) from error
    return sounddevice


@contextmanager
def opened(kind: Any, **settings: Any) -> Iterator[Any]:
    """A stream of one of sounddevice's classes, not yet started."""
    with _lock:
        stream = kind(**settings)
        _open_streams.add(stream)
    try:
        yield stream
    finally:
        with _lock:
            _open_streams.remove(stream)
            stream.close()


def rescan() -> None:
    """PortAudio lists the devices only as it starts. Starting again would break a stream that is open."""
    with _lock:
        if not _open_streams:
            library()._terminate()
            library()._initialize()
