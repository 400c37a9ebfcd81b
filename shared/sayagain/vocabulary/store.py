"""The home folder.

    vocabularies/NAME/vocabulary.json           the index; replacing it is what commits a change
    vocabularies/NAME/takes/COMMAND/ID.wav      each recording, byte for byte as it was enrolled
    vocabularies/NAME/models/VERSION.json       a manifest, never changed once it is written
    vocabularies/NAME/models/KEY.npz            one voter's arrays, shared between versions
    state/NAME.version, state/NAME.*.lock       outlive the vocabulary, so no version number comes twice

Readers take no lock. Writers hold `editing`.
"""

import errno
import logging
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from sayagain.arrays import Arrays
from sayagain.errors import SayagainError
from sayagain.model import MODEL_FORMAT, Manifest, Model, dump_arrays, load_arrays
from sayagain.vocabulary.index import INDEX_FILE, Take, Vocabulary, dump_index, load_index, take_path
from sayagain.vocabulary.names import clean_name, folder_name

if TYPE_CHECKING:
    from filelock import BaseFileLock

_KEPT_VERSIONS = 3  # A reader that has just listed the versions still finds the one it chose.

_log = logging.getLogger(__name__)


def default_home() -> Path:
    if home := os.environ.get("SAYAGAIN_HOME"):
        return Path(home)
    import platformdirs

    return platformdirs.user_data_path("sayagain", appauthor=False)


class Store:
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = (default_home() if path is None else Path(path)).expanduser().absolute()

    def folder(self, vocab: str) -> Path:
        return self.path / "vocabularies" / folder_name(clean_name(vocab, "vocabulary"))

    def names(self) -> list[str]:
        """One damaged vocabulary does not hide the others."""
        names = []
        for file in self.path.glob(f"vocabularies/*/{INDEX_FILE}"):
            try:
                name = load_index(file.read_bytes(), str(file)).name
                if self.folder(name) == file.parent:
                    names.append(name)
            except (SayagainError, OSError) as error:
                _log.warning("%s", error)
        return sorted(names)

    def stamp(self, vocab: str) -> tuple[int, ...] | None:
        """Cheap, and different after any change to the vocabulary or its model. None if it does not exist."""
        folder = self.folder(vocab)
        try:
            index = (folder / INDEX_FILE).stat()
        except OSError:
            return None
        return index.st_ino, index.st_mtime_ns, *_versions(folder)[-1:]

    def read(self, vocab: str) -> Vocabulary:
        """The vocabulary, less any take whose recording is gone."""
        folder = self.folder(vocab)
        file, name = folder / INDEX_FILE, clean_name(vocab, "vocabulary")
        try:
            index = load_index(file.read_bytes(), str(file))
        except FileNotFoundError, NotADirectoryError:
            raise SayagainError(
                "unknown_vocabulary",
                f'there is no vocabulary "{name}": enroll it, or see `sayagain vocab list`',
            ) from None
        except OSError as error:
            raise _storage_error(error, file) from error
        present = {}
        for command, takes in index.takes.items():
            files = set(_listing(folder / "takes" / folder_name(command)))
            present[command] = tuple(take for take in takes if take.file in files)
        return msgspec.structs.replace(index, name=name).with_takes(present)

    def take_file(self, vocab: str, command: str, take: Take) -> Path:
        return self.folder(vocab) / take_path(command, take)

    def manifest(self, vocab: str) -> Manifest | None:
        """That of the newest model, if this release can read it."""
        folder = self.folder(vocab)
        try:
            data = (folder / "models" / f"{_versions(folder)[-1]}.json").read_bytes()
            manifest = msgspec.json.decode(data, type=Manifest)
        except IndexError, OSError, ValueError:
            return None
        return manifest if manifest.format == MODEL_FORMAT else None

    def model(self, vocab: str) -> Model | None:
        """The newest model, if it is whole. It may be out of date: compare its `source`."""
        manifest = self.manifest(vocab)
        if manifest is None:
            return None
        parts = {voter: self._arrays(vocab, part.key) for voter, part in manifest.parts.items()}
        arrays = {voter: found for voter, found in parts.items() if found is not None}
        return Model(manifest, arrays) if len(arrays) == len(parts) else None

    def _arrays(self, vocab: str, key: str) -> Arrays | None:
        file = self.folder(vocab) / "models" / f"{key}.npz"
        try:
            return load_arrays(file.read_bytes())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise _storage_error(error, file) from error
        except ValueError, EOFError, zipfile.BadZipFile:
            file.unlink(missing_ok=True)  # Or the rebuilt model, which has the same key, would share it.
            return None

    def lock(self, vocab: str, purpose: str) -> BaseFileLock:
        """Excludes other threads and processes. The system frees it when its holder dies."""
        from filelock import FileLock

        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds people's voices.
        (self.path / "state").mkdir(exist_ok=True)
        return FileLock(self._state(vocab, f"{purpose}.lock"))

    @contextmanager
    def editing(self, vocab: str) -> Iterator[None]:
        """Be the only writer. Old models and empty folders are gone afterwards."""
        try:
            with self.lock(vocab, "edit"):
                try:
                    yield
                finally:
                    self._sweep(vocab)
        except OSError as error:
            raise _storage_error(error, self.path) from error

    def stage(self, vocab: str, command: str, take: Take, data: bytes) -> None:
        """Write a recording. It counts once an index that names it is committed."""
        _write_all({self.take_file(vocab, command, take): data})

    def commit(self, vocab: str, vocabulary: Vocabulary | None, model: Model | None) -> Model | None:
        """Store a changed index, a new model or both, and return the model with its version number."""
        folder = self.folder(vocab)
        index = {} if vocabulary is None else {folder / INDEX_FILE: dump_index(vocabulary)}
        if model is None:
            _write_all(index)
            if vocabulary is not None and not vocabulary.commands:
                shutil.rmtree(folder / "models", ignore_errors=True)
            return None
        for voter, part in model.manifest.parts.items():
            if not (file := folder / "models" / f"{part.key}.npz").exists():
                _write_all({file: dump_arrays(model.arrays[voter])})
        counter = self._state(vocab, "version")
        version = max(_read_number(counter), *_versions(folder), 0) + 1
        manifest = msgspec.structs.replace(model.manifest, version=version)
        listed = {folder / "models" / f"{version}.json": msgspec.json.encode(manifest)}
        _write_all({counter: b"%d\n" % version, **index, **listed})
        return Model(manifest, model.arrays)

    def reserve_versions(self, vocab: str, version: int) -> None:
        """Never give out `version` or a lower number, which some other place already knows."""
        with self.editing(vocab):
            counter = self._state(vocab, "version")
            _write_all({counter: b"%d\n" % max(version, _read_number(counter))})

    def delete(self, vocab: str) -> None:
        folder = self.folder(vocab)
        (folder / INDEX_FILE).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)

    def _state(self, vocab: str, kind: str) -> Path:
        return self.path / "state" / f"{self.folder(vocab).name}.{kind}"

    def _sweep(self, vocab: str) -> None:
        models = self.folder(vocab) / "models"
        kept = set()
        for version in _versions(models.parent)[-_KEPT_VERSIONS:]:
            kept.add(f"{version}.json")
            with suppress(ValueError):
                manifest = msgspec.json.decode((models / f"{version}.json").read_bytes(), type=Manifest)
                kept |= {f"{part.key}.npz" for part in manifest.parts.values()}
        for name in set(_listing(models)) - kept:
            (models / name).unlink(missing_ok=True)
        for folder in (*models.parent.glob("takes/*/"), models.parent / "takes", models, models.parent):
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208 (several times faster, and this runs for every result)
    except FileNotFoundError:
        return []


def _versions(folder: Path) -> list[int]:
    stems = (name.removesuffix(".json") for name in _listing(folder / "models"))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _read_number(file: Path) -> int:
    try:
        return int(file.read_bytes())
    except FileNotFoundError, ValueError:
        return 0


def _write_all(files: Mapping[Path, bytes]) -> None:
    """Get every file onto the disk before any takes its name, so that a full disk changes nothing."""
    drafts = {file: file.with_name(f".{file.name}.part") for file in files}
    try:
        for file, draft in drafts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as opened:
                opened.write(files[file])
                opened.flush()
                os.fsync(opened.fileno())
        for file, draft in drafts.items():
            draft.replace(file)
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _storage_error(error: OSError, where: Path) -> SayagainError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return SayagainError(
            "disk_full", f"there is no room in {where}, so nothing was changed: free some space"
        )
    return SayagainError("storage_failed", f"cannot use {error.filename or where}: {error.strerror}")
