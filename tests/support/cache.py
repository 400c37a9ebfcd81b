"""Folders that take seconds to make, made once for every test, process and run of the same code."""

import functools
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tests.support.tools import ROOT

FOLDER = ROOT / ".pytest_cache" / "made"


@functools.cache
def _sources_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted([ROOT / "uv.lock", *ROOT.glob("shared/**/*"), *ROOT.glob("tests/support/*.py")]):
        if file.is_file() and "__pycache__" not in file.parts:
            digest.update(file.name.encode() + file.read_bytes())
    return digest.hexdigest()[:16]


def copy_of(make: Callable[[Path], object], destination: Path) -> Path:
    """A copy of the folder that `make` fills, made again if its file or the library changes."""
    source = hashlib.sha256(Path(make.__code__.co_filename).read_bytes()).hexdigest()[:16]
    name = f"{make.__module__}.{make.__name__}"
    made = FOLDER / name / f"{_sources_digest()}-{source}"
    with FileLock(FOLDER / f"{name}.lock"):
        if not made.exists():
            shutil.rmtree(made.parent, ignore_errors=True)
            (draft := made.with_name("draft")).mkdir(mode=0o700, parents=True)
            make(draft)
            draft.rename(made)
        return shutil.copytree(made, destination, dirs_exist_ok=True)
