"""The home folder.

    vocabularies/NAME/vocabulary.json           the index; replacing it is what commits a change
    vocabularies/NAME/removed.json              in its place, while a removed vocabulary can be restored
    vocabularies/NAME/takes/COMMAND/ID.wav      each recording, byte for byte as it was enrolled
    vocabularies/NAME/models/VERSION.json       a manifest, never changed once it is written
    vocabularies/NAME/models/KEY.npz            one voter's arrays, shared between versions
    state/NAME.version, state/NAME.*.lock       outlive the vocabulary, so no version number comes twice

Readers take no lock. Writers hold `editing`.
"""

import logging
import os
import shutil
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from sayagain import limits
from sayagain.arrays import Arrays
from sayagain.errors import SayagainError
from sayagain.model import MODEL_FORMAT, Manifest, Model, dump_arrays, load_arrays
from sayagain.vocabulary import disk
from sayagain.vocabulary.index import INDEX_FILE, Vocabulary, dump_index, load_index
from sayagain.vocabulary.names import clean_name, folder_name, unknown_vocabulary
from sayagain.vocabulary.take_files import TakeFiles

if TYPE_CHECKING:
    from filelock import BaseFileLock

_REMAINS_FILE = "removed.json"

_log = logging.getLogger(__name__)


def default_home() -> Path:
    if home := os.environ.get("SAYAGAIN_HOME"):
        return Path(home)
    import platformdirs

    return platformdirs.user_data_path("sayagain", appauthor=False)


class Store:
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = (default_home() if path is None else Path(path)).expanduser().absolute()
        self._root = self.path / "vocabularies"

    def folder(self, vocab: str) -> Path:
        """A folder that was copied or renamed by hand is the vocabulary of that name."""
        name = clean_name(vocab, "vocabulary")
        usual = self._root / folder_name(name)
        by_hand = usual.name != name and not usual.exists() and name in disk.listing(self._root)
        return self._root / name if by_hand else usual

    def files(self, vocab: str) -> TakeFiles:
        return TakeFiles(self.folder(vocab))

    def exists(self, vocab: str) -> bool:
        """Recordings that have lost their index count, so that they can be seen and removed."""
        return self.has_index(vocab) or self.files(vocab).has_takes()

    def has_index(self, vocab: str) -> bool:
        with disk.storing(self._root):
            return INDEX_FILE in disk.listing(self.folder(vocab))

    def names(self, *, with_removed: bool = False) -> list[str]:
        """Damaged ones too."""
        with disk.storing(self._root):
            found = (
                self._name_of(self._root / entry) for entry in disk.listing(self._root) if entry[0] != "."
            )
            return sorted({name for name in found if name and (with_removed or self.exists(name))})

    def listing_stamp(self) -> object:
        """Cheap, and different whenever `names`, or the removals of any vocabulary, may be."""
        folders = [self._root / entry for entry in disk.listing(self._root)]
        marks = (INDEX_FILE, _REMAINS_FILE, "takes")
        return {folder: [disk.changed_ns(folder / name) for name in marks] for folder in folders}

    def stamp(self, vocab: str) -> tuple[int, ...]:
        """Cheap, and different after any change to the vocabulary or its model."""
        folder = self.folder(vocab)
        takes_ns = disk.changed_ns(folder / "takes")
        try:
            index = (folder / INDEX_FILE).stat()
        except OSError:
            return (takes_ns,)
        return takes_ns, index.st_ino, index.st_mtime_ns, *_versions(folder)[-1:]

    def read(self, vocab: str) -> Vocabulary:
        if not self.exists(vocab):
            raise unknown_vocabulary(vocab)
        return self.remains(vocab)

    def remains(self, vocab: str) -> Vocabulary:
        """As `read`, but a vocabulary that does not exist is empty, save for what can be restored."""
        folder, name = self.folder(vocab), clean_name(vocab, "vocabulary")
        index = self._index_in(folder)
        removed = tuple(old for old in index.removed if time.time() < old.removed_at + limits.UNDO_S)
        return replace(index, name=name, removed=removed)

    def present(self, vocabulary: Vocabulary) -> Vocabulary:
        """The vocabulary, less any take whose recording is gone or damaged."""
        return vocabulary.with_only(self.locate(vocabulary))

    def locate(self, vocabulary: Vocabulary) -> dict[str, Path]:
        with disk.storing(self._root):
            return self.files(vocabulary.name).locate(take for _, take in vocabulary.all_takes())

    def is_current(self, manifest: Manifest, vocabulary: Vocabulary) -> bool:
        """A model goes on serving while takes that it learned are missing, but not once more come back."""
        return manifest.source == vocabulary.source or manifest.source == self.present(vocabulary).source

    def manifest(self, vocab: str) -> Manifest | None:
        """That of the newest model, if this release can read it."""
        folder = self.folder(vocab)
        versions = _versions(folder)
        try:
            data = (folder / "models" / f"{versions[-1]}.json").read_bytes()
            manifest = msgspec.json.decode(data, type=Manifest)
        except IndexError, OSError, ValueError:  # A writer may just have replaced it.
            return None if _versions(folder) == versions else self.manifest(vocab)
        # The folder may have been copied or renamed since, and results go out under this name.
        return replace(manifest, vocab=clean_name(vocab)) if manifest.format == MODEL_FORMAT else None

    def model(self, vocab: str) -> Model | None:
        """The newest model, if it is whole. It may be out of date: see `is_current`."""
        manifest = self.manifest(vocab)
        if manifest is None:
            return None
        parts = {voter: self._arrays(vocab, part.key) for voter, part in manifest.parts.items()}
        arrays = {voter: found for voter, found in parts.items() if found is not None}
        if len(arrays) == len(parts):
            return Model(manifest, arrays)
        return None if self.manifest(vocab) == manifest else self.model(vocab)

    def state_file(self, vocab: str, kind: str) -> Path:
        return self.path / "state" / f"{self.folder(vocab).name}.{kind}"

    def lock(self, vocab: str, purpose: str) -> BaseFileLock:
        """Excludes other threads and processes. The system frees it when its holder dies."""
        from filelock import FileLock

        with disk.storing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            disk.private_folder(self._root)  # It holds people's voices, and the home may be anyone's to read.
            disk.private_folder(self.path / "state")
        return FileLock(self.state_file(vocab, f"{purpose}.lock"))

    def is_locked(self, vocab: str, purpose: str) -> bool:
        try:
            with self.lock(vocab, purpose).acquire(blocking=False):
                return False
        except TimeoutError:
            return True

    @contextmanager
    def editing(self, vocab: str) -> Iterator[None]:
        """Be the only writer. Old models are gone afterwards."""
        with disk.storing(self.path), self.lock(vocab, "edit"):
            try:
                yield
            finally:
                self._sweep_models(vocab)

    def commit(self, vocab: str, vocabulary: Vocabulary | None, model: Model | None) -> Model | None:
        """Store a changed index, a new model or both, and return the model with its version number."""
        folder = self.folder(vocab)
        index = {} if vocabulary is None else {folder / INDEX_FILE: dump_index(vocabulary)}
        if model is None:
            disk.write_all(index)
            if vocabulary is not None and not vocabulary.is_trainable:
                shutil.rmtree(folder / "models", ignore_errors=True)
            return None
        for voter, part in model.manifest.parts.items():
            if not (file := folder / "models" / f"{part.key}.npz").exists():
                disk.write_all({file: dump_arrays(model.arrays[voter])})
        counter = self.state_file(vocab, "version")
        version = max(_read_number(counter), *_versions(folder), 0) + 1
        manifest = replace(model.manifest, version=version)
        listed = {folder / "models" / f"{version}.json": msgspec.json.encode(manifest)}
        disk.write_all({counter: b"%d\n" % version, **index, **listed})
        return Model(manifest, model.arrays)

    def settle(self, vocab: str, before: Vocabulary | None = None) -> None:
        """Bring the files into line with the index, which was `before` when this writer began."""
        folder = self.folder(vocab)
        try:
            vocabulary = self.remains(vocab)
            self.files(vocab).arrange(vocabulary, before or vocabulary)
            if self.has_index(vocab) or not vocabulary.removed:
                (folder / _REMAINS_FILE).unlink(missing_ok=True)
        except (SayagainError, OSError) as error:  # Nothing is lost, and the next writer tries again.
            _log.warning("cannot tidy %s: %s", folder, error)
        with suppress(OSError):
            folder.rmdir()  # Only if it is empty.

    def tidy(self, vocab: str) -> None:
        """Erase removals that have expired, and what a killed writer left. It never waits for a writer."""
        if self.files(vocab).has_leftovers() or (self.folder(vocab) / _REMAINS_FILE).exists():
            with suppress(OSError, SayagainError), self.lock(vocab, "edit").acquire(blocking=False):
                self.settle(vocab)

    def reserve_versions(self, vocab: str, version: int) -> None:
        """Never give out `version` or a lower number, which some other place already knows."""
        with self.editing(vocab):
            counter = self.state_file(vocab, "version")
            disk.write_all({counter: b"%d\n" % max(version, _read_number(counter))})

    def delete(self, vocab: str, remains: Vocabulary | None = None) -> None:
        """Erase the vocabulary, but for the removals of `remains`."""
        folder = self.folder(vocab)
        if remains is not None:
            disk.write_all({folder / _REMAINS_FILE: dump_index(remains)})
        (folder / INDEX_FILE).unlink(missing_ok=True)
        if remains is not None:
            self.files(vocab).arrange(remains, remains)
        for name in set(disk.listing(folder)) - (set() if remains is None else {_REMAINS_FILE, "removed"}):
            _erase(folder / name)
        self.settle(vocab)

    def move(self, vocab: str, renamed: Vocabulary) -> None:
        """Give the vocabulary a name that is free. What can be restored under that name is kept."""
        source, target = self.folder(vocab), self.folder(renamed.name)
        for file in target.glob("removed/*"):
            (source / "removed").mkdir(exist_ok=True)
            file.replace(source / "removed" / file.name)
        disk.write_all({source / INDEX_FILE: dump_index(renamed)})
        shutil.rmtree(target, ignore_errors=True)
        source.rename(target)

    def _index_in(self, folder: Path) -> Vocabulary:
        for file in (folder / INDEX_FILE, folder / _REMAINS_FILE):
            with disk.storing(file), suppress(FileNotFoundError, NotADirectoryError):
                return load_index(file.read_bytes(), str(file))
        return Vocabulary()

    def _name_of(self, folder: Path) -> str | None:
        """A plain folder's name is the vocabulary's. Otherwise only the index knows it."""
        with suppress(SayagainError):
            if "~" in folder.name and self.folder(name := self._index_in(folder).name) == folder:
                return clean_name(name)
        with suppress(SayagainError):
            if self.folder(folder.name) == folder:
                return folder.name
        _log.warning("%a cannot be the name of a vocabulary's folder: rename it", str(folder))
        return None

    def _arrays(self, vocab: str, key: str) -> Arrays | None:
        file = self.folder(vocab) / "models" / f"{key}.npz"
        with disk.storing(file):
            try:
                return load_arrays(file.read_bytes())
            except FileNotFoundError:
                return None
            except ValueError, EOFError, zipfile.BadZipFile:
                file.unlink(missing_ok=True)  # Or the rebuilt model, which has the same key, would share it.
                return None

    def _sweep_models(self, vocab: str) -> None:
        """Only the newest stays: an older one holds features of takes that may have been erased."""
        models = self.folder(vocab) / "models"
        kept = set()
        for version in _versions(models.parent)[-1:]:
            kept.add(f"{version}.json")
            with suppress(ValueError):
                manifest = msgspec.json.decode((models / f"{version}.json").read_bytes(), type=Manifest)
                kept |= {f"{part.key}.npz" for part in manifest.parts.values()}
        for name in set(disk.listing(models)) - kept:
            with suppress(OSError):  # A folder is not ours.
                (models / name).unlink()
        for folder in (models, models.parent):
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.


def _versions(folder: Path) -> list[int]:
    stems = (name.removesuffix(".json") for name in disk.listing(folder / "models") if name.endswith(".json"))
    return sorted(int(stem) for stem in stems if stem.isdecimal())


def _read_number(file: Path) -> int:
    try:
        return int(file.read_bytes())
    except FileNotFoundError, ValueError:
        return 0


def _erase(path: Path) -> None:
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
