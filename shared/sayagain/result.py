"""What sayagain says about one utterance. It is the same object through every interface."""

from typing import Literal

import msgspec

Reason = Literal[
    "no_speech",
    "unknown_word",
    "ambiguous",
    "below_threshold",
    "too_noisy",
    "too_long",
    "extra_speech",
    "incomplete",
    "ignored",
    "expired",
]
Refusal = Literal[
    "asleep",
    "while_muted",
    "own_sound",
    "not_pressed",
    "out_of_mode",
    "unconfirmed",
    "nothing_to_confirm",
]
"""Why a profile does not act on what was heard. Only `sayagain run` gives these reasons."""
Warning = Literal["muted", "quiet", "clipped"]

ADVICE: dict[Reason | Refusal | Warning, str] = {
    "no_speech": "no speech was heard",
    "unknown_word": "that is not one of the commands",
    "ambiguous": "that was too close to another command",
    "below_threshold": "that was probably the command, but its threshold asks for more",
    "too_noisy": "the noise is too loud to be sure: speak up or move the microphone closer",
    "too_long": "that was longer than any command",
    "extra_speech": "other words were said with it: say the command alone",
    "incomplete": "the sentence broke off before its end",
    "ignored": "that is a sound enrolled to be ignored",
    "expired": "that waited too long to be safe to act on",
    "asleep": "asleep: say the wake word first",
    "while_muted": "that was said while listening was muted",
    "own_sound": "that was heard while the profile's own sound was playing",
    "not_pressed": "push-to-talk was not held",
    "out_of_mode": "that command is not active in this mode",
    "unconfirmed": "waiting for confirmation",
    "nothing_to_confirm": "no command is waiting for that confirmation",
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
    reason: Reason | Refusal | None = None
    runner_up: str | None = None
    say_again: bool = False  # It was rejected, but was probably meant as a command.
    slots: dict[str, str] = {}  # These three describe `best`.
    text: str | None = None
    words: tuple[Word, ...] = ()
    start_s: float | None = None
    end_s: float | None = None
    emitted_s: float | None = None
    heard_at: float | None = None  # Unix time at which the audio was heard, or the file was pushed.
    expires_at: float | None = None  # Unix time after which the command must not be acted on.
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
