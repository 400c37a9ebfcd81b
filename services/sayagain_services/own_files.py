"""The small files that the services keep in the home folder. Only their owner may read them."""

import os
import secrets
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sayagain.errors import SayagainError


@contextmanager
def storing(folder: Path) -> Iterator[None]:
    """Turns a failure of the disk into an error that names the place and the cause."""
    try:
        yield
    except OSError as error:
        raise SayagainError(
            "storage_failed",
            f"cannot write in {folder} ({error.strerror}): make room there, or set SAYAGAIN_HOME to a folder "
            "that you can write in",
        ) from error


def run_folder(home: Path) -> Path:
    folder = home / "run"
    with storing(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    return folder


def read(file: Path) -> str:
    """Empty if the file is missing, or holds only the zeros that a power cut can leave."""
    try:
        data = file.read_bytes()
    except FileNotFoundError, NotADirectoryError:
        return ""
    except OSError as error:
        raise SayagainError("storage_failed", f"cannot read {file} ({error.strerror})") from error
    encoding = "utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding, errors="replace").strip("\0").strip()


def write(file: Path, text: str) -> None:
    """A failure leaves the file as it was."""
    if read(file) == text:
        return
    draft = file.with_name(f"{file.name}.part")
    with storing(file.parent):
        try:
            draft.touch(0o600)
            with draft.open("w", encoding="utf-8") as stream:
                print(text, file=stream, flush=True)
                os.fsync(stream)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def secret(home: Path, name: str) -> str:
    """The random text in this file of the home folder, which is made on first use."""
    from filelock import FileLock

    file = home / name
    with storing(home), FileLock(run_folder(home) / "secrets.lock"):
        write(file, text := read(file) or secrets.token_hex(16))
        if file.stat().st_mode & 0o077:  # As after a copy that did not keep permissions.
            file.chmod(0o600)
    return text
