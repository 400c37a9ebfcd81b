"""A vocabulary's index: which recordings it has, and what its user has set."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from sayagain.errors import SayagainError
from sayagain.result import Warning
from sayagain.settings import IGNORE, Settings
from sayagain.vocabulary.names import clean_name, folder_name

INDEX_FILE = "vocabulary.json"
INDEX_FORMAT = 1


class Take(msgspec.Struct, frozen=True, omit_defaults=True):
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}\Z")]  # a hash of the file
    extension: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-z]{1,4}\Z")]
    name: str  # what it was called when it was enrolled
    size_bytes: int
    duration_s: float
    noise_channel: int | None = None
    warnings: tuple[Warning, ...] = ()

    @property
    def file(self) -> str:
        return f"{self.id}.{self.extension}"


class Vocabulary(msgspec.Struct, frozen=True, kw_only=True):
    format: int = INDEX_FORMAT
    name: str
    choices: dict[str, Any] = {}  # only the settings that the user changed, so the rest follow the defaults
    takes: dict[str, tuple[Take, ...]] = {}

    @property
    def settings(self) -> Settings:
        try:
            return msgspec.convert(self.choices, Settings)
        except msgspec.ValidationError as error:
            raise SayagainError("bad_setting", f"bad setting: {error}") from error

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(command for command in self.takes if command != IGNORE)

    @property
    def source(self) -> str:
        """Names all that a model is made from."""
        recordings = {
            command: [(t.id, t.noise_channel) for t in takes] for command, takes in self.takes.items()
        }
        return hashlib.sha256(msgspec.json.encode([self.settings, recordings], order="sorted")).hexdigest()[
            :32
        ]

    def takes_of(self, command: str) -> tuple[Take, ...]:
        if command not in self.takes:
            raise SayagainError("unknown_command", f'"{self.name}" has no command "{command}"')
        return self.takes[command]

    def take(self, command: str, take_id: str) -> Take:
        for take in self.takes_of(command):
            if take.id == take_id:
                return take
        raise SayagainError("unknown_take", f'"{command}" has no take {take_id!a}')

    def with_takes(self, takes: Mapping[str, tuple[Take, ...]]) -> Vocabulary:
        """These commands get these takes. A command with none is dropped."""
        merged = {command: kept for command, kept in sorted({**self.takes, **takes}.items()) if kept}
        return msgspec.structs.replace(self, takes=merged)

    def with_changes(self, changes: Mapping[str, Any]) -> Vocabulary:
        """Apply a JSON merge patch to the settings. Null gives a setting its default again."""
        thresholds = changes.get("command_min_confidence")
        if isinstance(thresholds, Mapping):
            thresholds = {clean_name(command): value for command, value in thresholds.items()}
            for command, value in thresholds.items():
                if value is not None:
                    self.takes_of(command)  # A misspelt name would leave the dangerous command unguarded.
            changes = {**changes, "command_min_confidence": thresholds}
        try:
            return self.with_choices(merge_patch(self.choices, changes))
        except RecursionError:
            raise SayagainError("bad_setting", "bad setting: it is nested too deeply") from None

    def with_choices(self, choices: dict[str, Any]) -> Vocabulary:
        changed = msgspec.structs.replace(self, choices=choices)
        _ = changed.settings
        return changed


class _Header(msgspec.Struct):
    format: int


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
    try:
        found = msgspec.json.decode(data, type=_Header).format
        if found != INDEX_FORMAT:
            raise SayagainError(
                "unknown_format",
                f"{where} has format {found}, and this sayagain reads {INDEX_FORMAT}: upgrade it",
            )
        return msgspec.json.decode(data, type=Vocabulary)
    except (ValueError, RecursionError) as error:
        raise SayagainError("damaged_vocabulary", f"{where} is damaged: {error}") from error
