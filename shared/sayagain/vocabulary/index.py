"""A vocabulary's index: its recordings and sentences, what its user has set, and what was removed."""

import hashlib
import json
from collections.abc import Container, Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec.structs import replace

from sayagain.backend import HistorySettings, Source
from sayagain.errors import SayagainError
from sayagain.result import Warning
from sayagain.settings import IGNORE, Settings
from sayagain.vocabulary import words
from sayagain.vocabulary.names import clean_name, folder_name

INDEX_FILE = "vocabulary.json"
INDEX_FORMAT = 2
"""Format 1 lacks some fields, and is read as it is. Its readers would drop those fields, so they refuse 2."""

THRESHOLDS = "command_min_confidence"
HISTORY = "history"


class Take(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]  # a hash of the file
    extension: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-z]{1,4}\Z")]
    name: str  # what it was called when it was enrolled
    size_bytes: int
    duration_s: float
    noise_channel: int | None = None
    warnings: tuple[Warning, ...] = ()
    added_at: Annotated[float, msgspec.Meta(ge=0, le=1e11)] | None = None
    source: Source = "file"
    speaker: str | None = None
    odd: str | None = None  # how it differs from its command's other takes

    @property
    def file(self) -> str:
        return f"{self.id}.{self.extension}"


class Removed(msgspec.Struct, frozen=True):
    id: str
    what: str
    removed_at: float
    part: Vocabulary
    whole: bool = False  # Restoring it replaces the vocabulary, where a part is merged into it.


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True):
    format: int = INDEX_FORMAT
    name: str = ""
    choices: dict[str, Any] = {}  # only the settings that the user changed, so the rest follow the defaults
    takes: dict[str, tuple[Take, ...]] = {}  # typed and empty commands are here too
    typed: tuple[str, ...] = ()
    sentences: str | None = None
    removed: tuple[Removed, ...] = ()  # the oldest first

    @property
    def settings(self) -> Settings:
        return self._chosen({key: value for key, value in self.choices.items() if key != HISTORY}, Settings)

    @property
    def history(self) -> HistorySettings:
        return self._chosen(self.choices.get(HISTORY, {}), HistorySettings)

    @property
    def thresholds(self) -> dict[str, Any]:
        """Each command's own, even while some other setting is bad."""
        chosen = self.choices.get(THRESHOLDS)
        return chosen if isinstance(chosen, dict) else {}

    @property
    def word_folders(self) -> dict[str, tuple[str, ...]]:
        """The names whose takes teach words of the sentences, with those words."""
        return words.word_folders(self.sentences, self.takes, self.typed)

    @property
    def intents(self) -> tuple[str, ...]:
        return () if self.sentences is None else words.graph_of(self.sentences).intents

    @property
    def commands(self) -> tuple[str, ...]:
        """All that a result may name, once it has been taught."""
        others = {IGNORE, *self.word_folders}
        return tuple(dict.fromkeys([*(name for name in self.takes if name not in others), *self.intents]))

    @property
    def recorded(self) -> dict[str, tuple[Take, ...]]:
        return {command: takes for command, takes in self.takes.items() if takes}

    @property
    def recordings(self) -> dict[str, list[tuple[str, int | None]]]:
        """All of the takes that training depends on."""
        return {c: [(t.id, t.noise_channel) for t in takes] for c, takes in self.recorded.items()}

    @property
    def is_trainable(self) -> bool:
        return bool(self.recorded.keys() - {IGNORE} or self.typed or self.sentences)

    @property
    def source(self) -> str:
        """Names all that a model is made from."""
        made_from = [self.settings, self.recordings, self.typed, self.sentences]
        return hashlib.sha256(msgspec.json.encode(made_from, order="sorted")).hexdigest()[:32]

    def all_takes(self) -> Iterator[tuple[str, Take]]:
        return ((command, take) for command, takes in self.takes.items() for take in takes)

    def takes_of(self, command: str) -> tuple[Take, ...]:
        if command in self.takes:
            return self.takes[command]
        if command in self.intents:
            raise SayagainError("unknown_command", f'"{command}" comes from the sentences: edit those')
        raise SayagainError("unknown_command", f'"{self.name}" has no command "{command}"')

    def take(self, command: str, take_id: str) -> Take:
        for take in self.takes_of(command):
            if take.id == take_id:
                return take
        raise SayagainError("unknown_take", f'"{command}" has no take {take_id!a}')

    def with_takes(self, takes: Mapping[str, tuple[Take, ...]]) -> Vocabulary:
        """These commands, old or new, get these takes."""
        return replace(self, takes=dict(sorted({**self.takes, **takes}.items())))

    def with_only(self, files: Container[str]) -> Vocabulary:
        """Without the takes whose files are not among these."""
        return self.with_takes({c: tuple(t for t in own if t.file in files) for c, own in self.takes.items()})

    def with_thresholds(self, thresholds: Mapping[str, Any]) -> Vocabulary:
        others = {key: value for key, value in self.choices.items() if key != THRESHOLDS}
        return replace(self, choices=others | ({THRESHOLDS: dict(thresholds)} if thresholds else {}))

    def with_changes(self, changes: Mapping[str, Any]) -> Vocabulary:
        """Apply a JSON merge patch to the settings. Null gives a setting its default again."""
        thresholds = changes.get(THRESHOLDS)
        if isinstance(thresholds, Mapping):
            thresholds = {clean_name(command): value for command, value in thresholds.items()}
            known = self.commands
            for command, value in thresholds.items():
                # A misspelt name would leave the dangerous command unguarded.
                if value is not None and command not in known:
                    raise SayagainError("unknown_command", f'"{self.name}" has no command "{command}"')
            changes = {**changes, THRESHOLDS: thresholds}
        try:
            changed = replace(self, choices=merge_patch(self.choices, changes))
        except RecursionError:
            raise SayagainError("bad_setting", "bad setting: it is nested too deeply") from None
        changed.check_settings()
        return changed

    def check_settings(self) -> None:
        _ = self.settings, self.history

    @staticmethod
    def _chosen[T](choices: object, kind: type[T]) -> T:
        try:
            return msgspec.convert(choices, kind)
        except msgspec.ValidationError as error:
            hint = " (a threshold is written 0.9, or 90% on the command line)" * ("<= 1.0" in str(error))
            raise SayagainError("bad_setting", f"bad setting: {error}{hint}") from error


class _Header(msgspec.Struct):
    format: int


def take_id(audio: bytes) -> str:
    return hashlib.sha256(audio).hexdigest()[:16]


def take_path(command: str, take: Take) -> str:
    """Where a take lies, below its vocabulary's folder or in an archive."""
    return f"takes/{folder_name(command)}/{take.file}"


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386."""
    if not isinstance(patch, Mapping):
        return patch
    merged = dict(target) if isinstance(target, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = merge_patch(merged.get(key), value)
    return merged


def dump_index(vocabulary: Vocabulary) -> bytes:
    return msgspec.json.format(msgspec.json.encode(vocabulary), indent=1) + b"\n"


def load_index(data: bytes, where: str) -> Vocabulary:
    """People edit this file, so it may come with a byte-order mark, in UTF-16, or with decomposed names."""
    try:
        text = data.decode(json.detect_encoding(data))
        found = msgspec.json.decode(text, type=_Header).format
        if not 1 <= found <= INDEX_FORMAT:
            raise SayagainError(
                "unknown_format",
                f"{where} has format {found}, and this sayagain reads up to {INDEX_FORMAT}: upgrade it",
            )
        index = msgspec.json.decode(text, type=Vocabulary)
    except (ValueError, RecursionError) as error:
        raise SayagainError("damaged_vocabulary", f"{where} is damaged: {error}") from error
    try:
        typed = tuple(map(clean_name, index.typed))
        takes: dict[str, tuple[Take, ...]] = dict.fromkeys(typed, ())
        for command, own in index.takes.items():
            takes[clean_name(command)] = takes.get(clean_name(command), ()) + own
        thresholds = {clean_name(command): value for command, value in index.thresholds.items()}
    except SayagainError as error:
        raise SayagainError("damaged_vocabulary", f"{where} is damaged: {error}") from error
    index = replace(index, format=INDEX_FORMAT, typed=typed, takes={}).with_takes(takes)
    return index.with_thresholds(thresholds) if thresholds else index
