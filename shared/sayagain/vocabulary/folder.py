"""What can be enrolled from a disk, with the litter that real folders have.

FOLDER/COMMAND/TAKE
FOLDER/SPEAKER/COMMAND/TAKE
FOLDER/sentences.yaml
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sayagain import limits
from sayagain.audio.files import open_file, printable, read_audio
from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.vocabulary.names import clean_name

# Some of these cannot be read. Such a file is still a take, to be refused rather than passed over.
_AUDIO_EXTENSIONS = re.compile(
    r"\.(3gp|aac|aif[cf]?|amr|au|bwf|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]|opus|pcm|qta|raw|rf64|snd|w64"
    r"|wave?|web[am]|wma)",
    re.IGNORECASE,
)
_SENTENCES_NAME = re.compile(r"sentences\.ya?ml(\.txt)?", re.IGNORECASE)  # Notepad adds the last part.
_SYSTEM_NAMES = frozenset({"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"})


class TakeFile(NamedTuple):
    command: str
    path: Path
    speaker: str | None = None


@dataclass(frozen=True)
class TakeFolder:
    """Iterating reads the takes one at a time."""

    files: tuple[TakeFile, ...] = ()
    skipped: tuple[Path, ...] = ()  # what the user put there and is not a take
    noise_channel: int | None = None
    sentences: str | None = None

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[NewTake]:
        for command, path, speaker in self.files:
            yield NewTake(command, read_audio(path), printable(path), self.noise_channel, speaker)


def scan_folder(
    folder: str | Path, noise_channel: int | None = None, *, speaker: str | None = None
) -> TakeFolder:
    """`speaker` is for the takes that are in no speaker's folder."""
    files: list[TakeFile] = []
    skipped: list[Path] = []
    sentences: list[Path] = []

    def scan(command: Path, speaker: str | None, *, may_be_speaker: bool) -> None:
        inside = _entries(command)
        takes = [path for path in inside if _is_take(path)]
        folders = [path for path in inside if path.is_dir()] if may_be_speaker and not takes else []
        if not (takes or folders):
            raise SayagainError(
                "empty_command",
                f'{printable(command)} holds no audio files: record "{clean_name(command.name)}" into it, or '
                "move it away. Takes go in COMMAND/ or SPEAKER/COMMAND/",
            )
        files.extend(TakeFile(clean_name(command.name), path, speaker) for path in takes)
        skipped.extend(sorted(set(inside) - {*takes, *folders}))
        for path in folders:
            scan(path, clean_name(command.name, "speaker"), may_be_speaker=False)

    for entry in _entries(Path(folder)):
        if entry.is_dir():
            scan(entry, speaker, may_be_speaker=True)
        else:
            (sentences if _SENTENCES_NAME.fullmatch(entry.name) else skipped).append(entry)
    if len(sentences) > 1:
        names = " and ".join(path.name for path in sentences)
        raise SayagainError("bad_sentences", f"{printable(folder)} holds {names}: keep one")
    if not (files or sentences):
        raise SayagainError(
            "no_takes",
            f"{printable(folder)} holds no commands: expected a folder of audio files for each one, or "
            "sentences.yaml. If its files are all takes of one command, name that with --command",
        )
    text = read_sentences(sentences[0]) if sentences else None
    return TakeFolder(tuple(files), tuple(skipped), noise_channel, text)


def scan_path(
    path: Path, command: str | None = None, noise_channel: int | None = None, speaker: str | None = None
) -> TakeFolder:
    """A folder, a file of sentences, or with `command` a take or a folder of takes of that command."""
    found = TakeFolder(noise_channel=noise_channel)
    if command is not None:
        inside = _entries(path) if path.is_dir() else [path]
        takes = [file for file in inside if file == path or _is_take(file)]
        files = tuple(TakeFile(clean_name(command), file, speaker) for file in takes)
        return replace(found, files=files, skipped=tuple(file for file in inside if file not in takes))
    if path.is_dir() or not path.exists():
        return scan_folder(path, noise_channel, speaker=speaker)
    if path.suffix.lower() in (".yaml", ".yml"):
        return replace(found, sentences=read_sentences(path))
    raise SayagainError("no_takes", f"{printable(path)} is one file: say what it holds with --command")


def read_sentences(path: Path) -> str:
    return decode_sentences(read_audio(path, limits.MAX_SENTENCES_BYTES), printable(path))


def decode_sentences(data: bytes, name: str = "sentences.yaml") -> str:
    try:
        # YAML tells UTF-8, UTF-16 and UTF-32 apart by the same rule as JSON.
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeError as error:
        raise SayagainError("bad_sentences", f"{name} is not Unicode text: save it as UTF-8") from error


def sentences_of(takes: Iterable[NewTake], given: str | None) -> str | None:
    return takes.sentences if given is None and isinstance(takes, TakeFolder) else given


def _is_take(path: Path) -> bool:
    """A file with any other name is a take if it holds audio."""
    if _AUDIO_EXTENSIONS.fullmatch(path.suffix) or not path.is_file():
        return bool(_AUDIO_EXTENSIONS.fullmatch(path.suffix)) and not path.is_dir()
    from sayagain.audio.container import open_track

    try:
        with open_file(path) as file, open_track(file, path.name):
            return True
    except SayagainError as error:
        return error.code == "unsupported_audio"


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name.lower() not in _SYSTEM_NAMES)
    except OSError as error:
        raise SayagainError(
            "unreadable_file", f"cannot read {printable(folder)}: {error.strerror}"
        ) from error
