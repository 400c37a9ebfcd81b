"""What can be done with vocabularies, in process (`Home`) and through the workers (`Client`) alike.

Every method raises `SayagainError` for bad input, except that recognizing returns it in `Result.error`.
Times that end in `_at` are Unix time.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Protocol

import msgspec

from sayagain import limits
from sayagain.evaluation.outcome import Evaluation, Plan
from sayagain.recognizing import Recognizing
from sayagain.result import Failure, Result, Warning
from sayagain.settings import Settings

Progress = Callable[[str, float], None]
"""Called with what is being done and the share of it that is finished."""

Source = Literal["file", "microphone", "history"]


class NewTake(msgspec.Struct, frozen=True):
    command: str
    audio: bytes  # a whole audio file, in any format
    name: str = "take"  # what messages call it
    noise_channel: int | None = None
    speaker: str | None = None
    source: Source = "file"


class TakeInfo(msgspec.Struct, frozen=True):
    id: str
    command: str
    duration_s: float
    warnings: tuple[Warning, ...] = ()
    name: str = ""  # of the file that it came from
    added_at: float | None = None
    source: Source = "file"
    speaker: str | None = None
    odd: str | None = None  # how it differs from the command's other takes
    missing: bool = False  # its file is gone or damaged, so it is not trained on


class HistorySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Set under the key `history`. It belongs to one home folder, and no archive carries it."""

    keep: Annotated[int, msgspec.Meta(ge=0, le=limits.MAX_HISTORY)] = 0  # utterances; 0 turns it off
    hours: Annotated[float, msgspec.Meta(gt=0, le=limits.MAX_HISTORY_HOURS)] = 24.0
    audio: bool = False


class VocabularyInfo(msgspec.Struct, frozen=True):
    name: str
    commands: dict[str, tuple[TakeInfo, ...]]  # typed and empty ones too
    settings: Settings
    version: int | None  # of the newest model
    usable: bool  # that model was trained on the present recordings and settings...
    trained: bool  # ...and every voter is fully trained
    advice: tuple[str, ...] = ()
    typed: tuple[str, ...] = ()  # those of `commands` that are recognized from their text
    intents: tuple[str, ...] = ()  # the commands that the sentences give; empty if there are no sentences
    word_folders: tuple[str, ...] = ()  # those of `commands` whose takes teach the sentences' words instead
    history: HistorySettings = HistorySettings()
    problems: tuple[str, ...] = ()  # what is missing or damaged in the home folder, and how to mend it


class Training(msgspec.Struct, frozen=True):
    """How far a vocabulary that is not fully trained has come."""

    doing: str
    share: float = 0.0
    error: Failure | None = None


class Enrollment(msgspec.Struct, frozen=True):
    vocabulary: VocabularyInfo
    added: tuple[TakeInfo, ...]
    duplicates: int  # takes that were there already
    notes: tuple[str, ...] = ()  # for the user: a file was split, a take restored, a threshold left as it was


class Removal(msgspec.Struct, frozen=True):
    """Something that was removed or replaced, and can be restored until `expires_at`."""

    id: str
    vocab: str
    what: str  # for people, such as: take 3f2a of "gear up"
    n_takes: int
    removed_at: float
    expires_at: float


class HistoryEntry(msgspec.Struct, frozen=True):
    id: str
    heard_at: float
    result: Result
    has_audio: bool = False
    corrected: str | None = None  # the command that it was since added to as a take


class Teaching(Protocol):
    """A change returns once the quick voters know of it or, with `wait`, once every voter is trained."""

    def names(self) -> list[str]: ...

    def vocabularies(self) -> list[VocabularyInfo]: ...

    def describe(self, vocab: str) -> VocabularyInfo: ...

    def training(self, vocab: str) -> Training | None:
        """None once there is nothing left to train."""

    def create(self, vocab: str) -> VocabularyInfo:
        """Make an empty vocabulary, unless it exists."""

    def enroll(
        self,
        vocab: str,
        takes: Iterable[NewTake],
        *,
        sentences: str | None = None,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Enrollment:
        """Add every take or, if one is bad, none. The vocabulary is made if it is new.

        `sentences` replaces the vocabulary's. What `scan_folder` returns brings its own.
        """

    def add_commands(
        self,
        vocab: str,
        commands: Iterable[str],
        *,
        typed: bool = True,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> VocabularyInfo:
        """Add commands that are recognized from their text or, if not `typed`, that wait for takes."""

    def sentences(self, vocab: str) -> str | None:
        """The text of the vocabulary's sentences.yaml."""

    def set_sentences(
        self, vocab: str, text: str | None, *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """Replace the sentences, or remove them. The old text can be restored like any removal."""

    def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        """The recording, as an audio file."""

    def rename(self, vocab: str, new_name: str) -> VocabularyInfo: ...

    def rename_command(
        self, vocab: str, command: str, new_name: str, *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """The command keeps its takes and its threshold."""

    def move_take(
        self,
        vocab: str,
        command: str,
        take: str,
        to: str,
        *,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> VocabularyInfo:
        """Give a take to the command `to`, which is made if it is new."""

    def remove(
        self,
        vocab: str,
        command: str | None = None,
        take: str | None = None,
        *,
        speaker: str | None = None,
        n_takes: int | None = None,
        purge: bool = False,
    ) -> Removal:
        """Remove a take, a speaker's takes, a command or the vocabulary. It is never returned afterwards.

        A command outlives its last take. `n_takes` is how many takes the user agreed to lose: if another
        number would go, nothing does. `purge` erases at once what could otherwise be restored for a day.
        """

    def removals(self, vocab: str | None = None) -> list[Removal]:
        """What can still be restored, the newest first."""

    def restore(self, vocab: str, removal: str | None = None) -> VocabularyInfo:
        """Undo the removal with this id, or the vocabulary's newest."""

    def purge(self, vocab: str) -> int:
        """Erase all that was removed from a vocabulary, and return the number of removals."""

    def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        """Apply a JSON merge patch (RFC 7386) to the settings."""

    def export_archive(self, vocab: str, *, skip_missing: bool = False) -> bytes:
        """A vocabulary with missing takes is refused, unless they may be left out."""

    def import_archive(
        self,
        vocab: str,
        archive: bytes,
        *,
        replace: bool = False,
        wait: bool = True,
        progress: Progress | None = None,
    ) -> Enrollment:
        """Merge an archive into the vocabulary, which keeps its settings, or replace the vocabulary by it."""

    def evaluate(
        self, vocab: str, plan: Plan | None = None, *, wait: bool = True, progress: Progress | None = None
    ) -> Evaluation:
        """Test the vocabulary on its own takes. Without `wait`, ask `evaluation` how it goes."""

    def evaluation(self, vocab: str) -> Evaluation | None:
        """The one that is running, or else the last."""

    def history(self, vocab: str) -> list[HistoryEntry]:
        """The recent utterances, the newest first. There are none unless `history.keep` is set."""

    def history_audio(self, vocab: str, entry: str) -> bytes:
        """An utterance as a WAV file."""

    def correct(self, vocab: str, entry: str, command: str, *, speaker: str | None = None) -> Enrollment:
        """Add an utterance of the history as a take of `command`."""

    def clear_history(self, vocab: str, entry: str | None = None) -> None:
        """Erase one utterance, or all."""


class Backend(Recognizing, Teaching, Protocol):
    pass
