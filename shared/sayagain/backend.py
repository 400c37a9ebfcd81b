"""What can be done with vocabularies, in process (`Home`) and through the workers (`Client`) alike.

Every method raises `SayagainError` for bad input, except that recognizing returns it in `Result.error`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import msgspec

from sayagain.recognizing import Recognizing
from sayagain.result import Warning
from sayagain.settings import Settings

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished."""


class NewTake(msgspec.Struct, frozen=True):
    command: str
    audio: bytes  # a whole audio file, in any format
    name: str = "take"  # what messages call it
    noise_channel: int | None = None


class TakeInfo(msgspec.Struct, frozen=True):
    id: str
    command: str
    duration_s: float
    warnings: tuple[Warning, ...] = ()


class VocabularyInfo(msgspec.Struct, frozen=True):
    name: str
    commands: dict[str, tuple[TakeInfo, ...]]
    settings: Settings
    version: int | None  # of the newest model
    usable: bool  # that model was trained on the present recordings and settings...
    trained: bool  # ...and every voter is fully trained
    advice: tuple[str, ...] = ()


class Enrollment(msgspec.Struct, frozen=True):
    vocabulary: VocabularyInfo
    added: tuple[TakeInfo, ...]
    duplicates: int  # takes that were there already


class Backend(Recognizing, Protocol):
    """A change returns once the quick voters know of it or, with `wait`, once every voter is trained."""

    def vocabularies(self) -> list[VocabularyInfo]: ...

    def describe(self, vocab: str) -> VocabularyInfo: ...

    def enroll(
        self, vocab: str, takes: Iterable[NewTake], *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        """Add every take or, if one is bad, none. The vocabulary is made if it is new."""

    def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        """The recording, as an audio file."""

    def remove(self, vocab: str, command: str | None = None, take: str | None = None) -> None:
        """Remove a take, a command or the vocabulary. What is gone is never returned after this returns."""

    def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """Apply a JSON merge patch (RFC 7386) to the settings."""

    def export_archive(self, vocab: str) -> bytes: ...

    def import_archive(
        self, vocab: str, archive: bytes, *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment: ...
