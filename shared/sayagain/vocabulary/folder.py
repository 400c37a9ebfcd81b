"""An enrollment folder, `FOLDER/<command>/<audio files>`, with the litter that real folders have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sayagain.audio.files import printable, read_audio
from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.vocabulary.names import clean_name

# Some of these cannot be read. Such a file is still a take, to be refused rather than passed over.
_AUDIO_EXTENSIONS = re.compile(
    r"\.(3gp|aac|aif[cf]?|amr|au|bwf|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]|opus|pcm|raw|rf64|snd|w64|wave?"
    r"|web[am]|wma)",
    re.IGNORECASE,
)
_SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"})


@dataclass(frozen=True)
class TakeFolder:
    """Iterating reads the takes one at a time."""

    files: tuple[tuple[str, Path], ...]  # each take's command and path
    skipped: tuple[Path, ...]  # what the user put there and is not a take
    noise_channel: int | None = None

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[NewTake]:
        for command, path in self.files:
            yield NewTake(command, read_audio(path), printable(path), self.noise_channel)


def scan_folder(folder: str | Path, noise_channel: int | None = None) -> TakeFolder:
    files: list[tuple[str, Path]] = []
    skipped: list[Path] = []
    for entry in _entries(Path(folder)):
        if not entry.is_dir():
            skipped.append(entry)
            continue
        command, inside = clean_name(entry.name), _entries(entry)
        takes = [p for p in inside if _AUDIO_EXTENSIONS.fullmatch(p.suffix) and not p.is_dir()]
        if not takes:
            raise SayagainError(
                "empty_command",
                f'{printable(entry)} holds no audio files: record "{command}" or remove the folder',
            )
        files += [(command, path) for path in takes]
        skipped += sorted(set(inside) - set(takes))
    if not files:
        raise SayagainError(
            "no_takes",
            f"{printable(folder)} holds no commands: expected a folder of audio files for each one",
        )
    return TakeFolder(tuple(files), tuple(skipped), noise_channel)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name.lower() not in _SYSTEM_NAMES)
    except OSError as error:
        raise SayagainError(
            "unreadable_file", f"cannot read {printable(folder)}: {error.strerror}"
        ) from error
