"""Reading the files that a user names. This loads no decoder, so that clients start quickly."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sayagain import limits
from sayagain.errors import SayagainError


@contextmanager
def open_file(path: str | Path) -> Iterator[BinaryIO]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (errors of the caller's block are not this file's)
    except OSError as error:
        raise SayagainError("unreadable_file", f"cannot read {printable(path)}: {error.strerror}") from error
    with file:
        yield file


def read_audio(source: bytes | str | Path, limit_bytes: int = limits.MAX_AUDIO_BYTES) -> bytes:
    """The bytes of a file, given as such or by its path. A larger one than the limit is refused unread."""
    if isinstance(source, bytes):
        limits.check_size("the audio", len(source), limit_bytes)
        return source
    with open_file(source) as file:
        size = Path(source).stat().st_size
        limits.check_size(printable(source), size, limit_bytes)
        data = file.read(size or limit_bytes + 1)  # A pipe or a device gives its size as 0.
    limits.check_size(printable(source), len(data), limit_bytes)
    return data


def printable(path: str | Path) -> str:
    """A path as given, but for bytes that are not UTF-8, which JSON could not carry."""
    return str(path).encode(errors="backslashreplace").decode()
