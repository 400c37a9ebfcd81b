"""What the two clients share: the commands that they send, and the sense that they make of replies."""

import re
import secrets
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from sayagain.audio.files import printable, read_audio
from sayagain.errors import SayagainError
from sayagain.expiry import unless_expired
from sayagain.queue import keys
from sayagain.queue.link import BLOCK_MS, Command, Entry, Unavailable, read_entries
from sayagain.queue.messages import Options
from sayagain.queue.scripts import Script
from sayagain.result import Failure, Result
from sayagain.vocabulary.names import clean_name

ABSENCE_S = 15.0  # How long a caller waits for a stage that has no worker: time enough for a restart.

_HAS_GAP = Script("has_gap")

decode_result = msgspec.json.Decoder(Result).decode


def new_name() -> str:
    return secrets.token_hex(8)


def options(vocab: str, voters: Sequence[str] | None, name: str | None = None, **more: Any) -> Options:
    return Options(
        vocab=vocab,
        voters=None if voters is None else printable(",".join(voters)),
        stream=None if name is None else clean_name(name, "stream"),
        **more,
    )


def addressed(options: Options, audio: bytes | str | Path, reply: str) -> Options:
    file = None if isinstance(audio, bytes) else printable(audio)
    return msgspec.structs.replace(options, file=file, reply=reply)


def submit(audio: bytes | str | Path, options: Options) -> Command:
    clean_name(options.vocab, "vocabulary")
    return ("XADD", keys.CAPTURE, "*", *options.fields(), "audio", read_audio(audio))


def failed(options: Options, error: SayagainError) -> Result:
    failure = Failure(error.code, error.message)
    return Result(id=options.id, file=options.file, vocab=printable(options.vocab), error=failure)


def received(result: Result, options: Options, now_s: float) -> Result:
    """A live command can also grow old on its way to the caller."""
    return unless_expired(result, now_s) if options.live else result


class Feed:
    """A follower's place in the stream of every result."""

    def __init__(self, after: str) -> None:
        if not re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})?", after):
            raise SayagainError("bad_request", f"expected the entry id of a result, or 0, but got {after!r}")
        self._after = after

    def read(self) -> tuple[Command, Command]:
        return (
            _HAS_GAP(after=self._after),
            ("XREAD", "COUNT", 256, "BLOCK", BLOCK_MS, "STREAMS", keys.RESULTS, self._after),
        )

    def take(self, has_gap: int, reply: Any) -> list[tuple[str, Result]]:
        """After a gap, an error says so, and the feed goes on from the oldest result that is kept."""
        if has_gap:
            self._after = "0"
            lost = Failure("results_lost", "some results may have left Redis before they were read")
            return [(self._after, Result(error=lost))]
        batch = [(entry.id.decode(), decode_result(entry.fields[b"json"])) for entry in read_entries(reply)]
        self._after = batch[-1][0] if batch else self._after
        return batch


class Inbox:
    """A stream that only this reader reads. A reply addressed to `NAME/TAG` arrives with `to` set to TAG."""

    def __init__(self) -> None:
        self.name = new_name()
        self.key = keys.REPLY + self.name
        self._after = b"0"

    def read(self, block_ms: int = BLOCK_MS) -> tuple[Command, Command]:
        """Commands that drop what has been read, and wait for more."""
        return (
            ("XTRIM", self.key, "MINID", self._after),
            ("XREAD", "BLOCK", block_ms, "STREAMS", self.key, self._after),
        )

    def take(self, reply: Any) -> list[Entry]:
        arrived = read_entries(reply)
        if arrived:
            self._after = arrived[-1].id
        return arrived


class Patience:
    """Ends a wait that is too long, or that no worker is there to end."""

    def __init__(self, timeout_s: float, absent: Callable[[], list[str]]) -> None:
        self._timeout_s = timeout_s
        self._absent = absent
        self.renew()

    def renew(self) -> None:
        self._since = self._served_at = self._checked_at = time.monotonic()

    def extend(self) -> None:
        """No answer is due yet, but the workers must be there."""
        self._since = time.monotonic()

    def check(self) -> None:
        now = time.monotonic()
        if now - self._checked_at >= 1:
            self._checked_at = now
            try:
                if absent := self._absent():
                    raise Unavailable(f"no worker is running for {', '.join(absent)}: see `sayagain status`")
                self._served_at = now
            except Unavailable:
                if now - self._served_at > min(ABSENCE_S, self._timeout_s):
                    raise
        if now - self._since > self._timeout_s:
            raise SayagainError("timeout", f"no answer came in {self._timeout_s:g} s: see `sayagain status`")
