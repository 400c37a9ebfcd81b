"""Writing that a crash or a full disk cannot leave half done, in files that only their owner can read."""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from sayagain.errors import SayagainError


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def private_folder(folder: Path) -> None:
    """Make it, or close it to other users if it is there already."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # Some file systems have no permissions to change.
            folder.chmod(0o700)


def write_all(files: Mapping[Path, bytes]) -> None:
    """Get every file onto the disk before any takes its name, so that a full disk changes nothing."""
    drafts = {file: file.with_name(f".{file.name}.part") for file in files}
    try:
        for file, draft in drafts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            with open(draft, "wb", opener=private) as opened:
                opened.write(files[file])
                opened.flush()
                os.fsync(opened.fileno())
        for file, draft in drafts.items():
            draft.replace(file)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def overwrite(file: Path, data: bytes) -> None:
    """For what a power cut may lose: readers see the old or the new, and nothing waits for the disk."""
    draft = file.with_name(f".{file.name}.part")
    with open(draft, "wb", opener=private) as opened:
        opened.write(data)
    draft.replace(file)


def listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (several times faster, and this runs for every result)
    except FileNotFoundError, NotADirectoryError:
        return []


def changed_ns(path: Path) -> int:
    """0 if there is nothing there."""
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@contextmanager
def storing(where: Path) -> Iterator[None]:
    """Turns a failure of the disk into an error that names the place and the cause."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise SayagainError(
                "disk_full", f"there is no room in {where}, so nothing was changed: free some space"
            ) from error
        raise SayagainError(
            "storage_failed", f"cannot use {error.filename or where}: {error.strerror}"
        ) from error
