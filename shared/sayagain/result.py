"""What sayagain says about one utterance. It is the same object through every interface."""

from typing import Literal

import msgspec

Reason = Literal[
    "no_speech",
    "unknown_word",
    "ambiguous",
    "too_noisy",
    "too_long",
    "extra_speech",
    "incomplete",
    "ignored",
    "expired",
]
Warning = Literal["muted", "quiet", "clipped"]

ADVICE: dict[Reason | Warning, str] = {
    "no_speech": "no speech was heard",
    "unknown_word": "that is not one of the commands",
    "ambiguous": "that was too close to another command",
    "too_noisy": "the noise is too loud to be sure: speak up or move the microphone closer",
    "too_long": "that was longer than any command",
    "extra_speech": "other words were said with it: say the command alone",
    "incomplete": "the sentence broke off before its end",
    "ignored": "that is a sound enrolled to be ignored",
    "expired": "that waited too long to be safe to act on",
    "muted": "the input is digital silence: check that the microphone is not muted",
    "quiet": "the input is very quiet: raise the microphone's gain",
    "clipped": "the input is clipped: lower the microphone's gain",
}


class Failure(msgspec.Struct, frozen=True):
    """Why an input could not be processed."""

    code: str
    message: str


class Word(msgspec.Struct, frozen=True):
    """One word of a sentence, or a whole command."""

    text: str
    start_s: float
    end_s: float
    confidence: float


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """`command` is what to act on. `best` is the likeliest command, even when it is rejected."""

    id: str | None = None
    file: str | None = None
    stream: str | None = None
    vocab: str | None = None
    version: int | None = None
    command: str | None = None
    best: str | None = None
    confidence: float = 0.0
    reason: Reason | None = None
    runner_up: str | None = None
    say_again: bool = False  # It was rejected, but was probably meant as a command.
    slots: dict[str, str] = {}  # These three describe `best`.
    text: str | None = None
    words: tuple[Word, ...] = ()
    start_s: float | None = None
    end_s: float | None = None
    emitted_s: float | None = None
    expires_at: float | None = None  # Unix time after which a live command must not be acted on.
    snr_db: float | None = None
    votes: dict[str, str] = {}
    missing: tuple[str, ...] = ()
    warnings: tuple[Warning, ...] = ()
    error: Failure | None = None

    def to_json(self) -> bytes:
        """One line of UTF-8 JSON. `error` is there only if there was one."""
        fields = msgspec.structs.asdict(self)
        if self.error is None:
            del fields["error"]
        return msgspec.json.encode(fields)
