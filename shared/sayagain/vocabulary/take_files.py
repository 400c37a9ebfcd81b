"""One vocabulary's recordings on disk.

A recording is named by a hash of its bytes, so it is found in whichever of these folders it lies. That is
why replacing the index is enough to commit a change: the files follow afterwards, or after a crash.

    takes/COMMAND/    those that the index lists
    removed/          those that can still be restored
    incoming/         those of an enrollment that is under way
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sayagain import limits
from sayagain.vocabulary import disk
from sayagain.vocabulary.index import Take, Vocabulary, take_id, take_path


class TakeFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._takes, self._removed, self._incoming = (folder / n for n in ("takes", "removed", "incoming"))

    def stage(self, take: Take, data: bytes) -> None:
        """Write a recording. It counts once an index that names it is committed."""
        disk.write_all({self._incoming / take.file: data})

    def locate(self, takes: Iterable[Take]) -> dict[str, Path]:
        """By `Take.file`, each of these whose recording is there and whole."""
        wanted = {take.file for take in takes}
        located: dict[str, Path] = {}
        for _ in range(2):  # A writer may move a file from a folder that is not yet listed to one that is.
            if lacking := wanted - located.keys():
                found = self._scan()
                located |= {name: path for name in lacking for path in found[name] if _is_whole(path)}
        return located

    def strays(self, vocabulary: Vocabulary) -> list[Path]:
        """Files among the takes that the index does not know."""
        known = {path.name for path in self._places(vocabulary)}
        return sorted(path for path in self._files(self._command_folders()) if path.name not in known)

    def has_takes(self) -> bool:
        return bool(self._files(self._command_folders()))

    def has_leftovers(self) -> bool:
        return self._removed.exists() or self._incoming.exists()

    def arrange(self, vocabulary: Vocabulary, before: Vocabulary) -> None:
        """Move each recording to where the index wants it, and erase those that it has let go."""
        places, old_places, found = self._places(vocabulary), self._places(before), self._scan()
        for place in places:
            copies = found[place.name]
            source = max(copies, key=lambda path: (_is_whole(path), path == place), default=place)
            if source == place:
                continue
            if source in places:  # The same recording is a take of two commands.
                disk.write_all({place: source.read_bytes()})
            else:
                place.parent.mkdir(parents=True, exist_ok=True)
                source.move(place)
                copies.remove(source)
            copies.append(place)
        let_go = {path.name for path in old_places} - {path.name for path in places}
        for name, paths in found.items():
            for path in set(paths) - places:
                if name in let_go or path in old_places or path.parent in (self._removed, self._incoming):
                    path.unlink(missing_ok=True)
        for draft in self._incoming.glob(".*"):
            draft.unlink()
        for folder in (*self._command_folders(), self._takes, self._removed, self._incoming):
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.

    def _places(self, vocabulary: Vocabulary) -> set[Path]:
        live = {self._folder / take_path(command, take) for command, take in vocabulary.all_takes()}
        held = {take.file for removed in vocabulary.removed for _, take in removed.part.all_takes()}
        return live | {self._removed / name for name in held - {path.name for path in live}}

    def _command_folders(self) -> list[Path]:
        return [self._takes / name for name in disk.listing(self._takes)]

    def _scan(self) -> defaultdict[str, list[Path]]:
        found = defaultdict[str, list[Path]](list)
        for path in self._files([self._incoming, self._removed, *self._command_folders()]):
            found[path.name].append(path)
        return found

    @staticmethod
    def _files(folders: Iterable[Path]) -> list[Path]:
        paths = (folder / name for folder in folders for name in disk.listing(folder) if name[0] != ".")
        return [path for path in paths if path.is_file()]


def _is_whole(path: Path) -> bool:
    try:
        status = path.stat()
        return _matches_its_name(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return False


@lru_cache(1 << 16)
def _matches_its_name(path: Path, size_bytes: int, changed_ns: int) -> bool:
    return size_bytes <= limits.MAX_AUDIO_BYTES and take_id(path.read_bytes()) == path.stem
