"""What the two clients share: the commands that they send, and the sense that they make of replies."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from sayagain import limits
from sayagain.audio.files import printable, read_audio
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import BLOCK_MS, Command, Entry, Script, Unavailable, read_entries
from sayagain.queue.messages import Options
from sayagain.result import Failure, Result
from sayagain.vocabulary.names import clean_name

ABSENCE_S = 15.0  # How long a caller waits for a stage that has no worker: time enough for a restart.
FULL_S = 0.05  # Between attempts to add to a recording's stream that is full.

_BACKLOG_S = 60  # Of one stream's audio in Redis. It exceeds the longest utterance, or a stream could jam.
_WAITED_S = 0.005  # A chunk that took this long to come was not lying in a backlog.

# Each ARGV is a count, a stream's name, its greatest size in bytes, and that count of fields and values.
# The reply has a 1 for each chunk that was added, and a 0 for each whose stream is full.
PUSH = Script(
    """
local added, i = {}, 1
while i <= #ARGV do
  local last, name = i + 2 + ARGV[i], ARGV[i + 1]
  local key = $LIVE .. name
  local length = redis.call('XLEN', key)
  local due = length > 50 and length % 8 == 0  -- Weighing a long stream is costly. A full one stays due.
  if due and redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0) > tonumber(ARGV[i + 2]) then
    added[#added + 1] = 0
  else
    redis.call('XADD', key, '*', unpack(ARGV, i + 3, last))
    if redis.call('HEXISTS', $OWNERS, name) == 0 then
      redis.call('XADD', $ANNOUNCE, 'MAXLEN', '~', 1000, '*', 'stream', name)
    end
    added[#added + 1] = 1
  end
  i = last + 1
end
return added
""",
    admits=True,
)

decode_result = msgspec.json.Decoder(Result).decode


def new_name() -> str:
    return secrets.token_hex(8)


def options(vocab: str, voters: Sequence[str] | None, **more: Any) -> Options:
    return Options(vocab=vocab, voters=None if voters is None else printable(",".join(voters)), **more)


def addressed(options: Options, audio: bytes | str | Path, reply: str) -> Options:
    file = None if isinstance(audio, bytes) else printable(audio)
    return msgspec.structs.replace(options, file=file, reply=reply)


def submit(audio: bytes | str | Path, options: Options) -> Command:
    clean_name(options.vocab, "vocabulary")
    return ("XADD", keys.CAPTURE, "*", *options.fields(), "audio", read_audio(audio))


def failed(options: Options, error: SayagainError) -> Result:
    failure = Failure(error.code, error.message)
    return Result(id=options.id, file=options.file, vocab=printable(options.vocab), error=failure)


def unless_expired(result: Result, now_s: float) -> Result:
    """A command can also grow old on its way to the caller."""
    if result.command is not None and result.expires_at is not None and now_s > result.expires_at:
        return msgspec.structs.replace(result, command=None, reason="expired")
    return result


def read_results(after: str) -> Command:
    return ("XREAD", "COUNT", 256, "BLOCK", BLOCK_MS, "STREAMS", keys.RESULTS, after)


def parse_results(reply: Any) -> list[tuple[str, Result]]:
    return [(entry.id.decode(), decode_result(entry.fields[b"json"])) for entry in read_entries(reply)]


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


class Sender:
    """Numbers one live stream's chunks. Each carries the options, so the stream outlives a loss of Redis."""

    def __init__(self, name: str, pcm: PcmFormat, options: Options) -> None:
        self.name = name
        self.live = bool(options.live)
        self._fields = msgspec.structs.replace(
            options, rate=pcm.rate_hz, channels=pcm.channels, noise_channel=pcm.noise_channel
        ).fields()
        self._second_bytes = 2 * pcm.channels * pcm.rate_hz
        self._seq = self._sent_bytes = 0
        self._heard_at = self._ready_at = time.monotonic()

    def opening(self) -> tuple[Any, ...]:
        return self._record()

    def chunks(self, pcm: bytes) -> Iterator[tuple[Any, ...]]:
        """Arguments of PUSH, for a second of audio each. Send each before asking for the next."""
        self._heard_at += len(pcm) / self._second_bytes
        if (now := time.monotonic()) - self._ready_at > _WAITED_S:
            self._heard_at = now
        for start in range(0, len(pcm) or 1, self._second_bytes):
            piece = pcm[start : start + self._second_bytes]
            late_s = time.monotonic() - self._heard_at
            yield self._record("pcm", piece, *(("age_s", late_s) if self.live and late_s > 0.05 else ()))
            self._sent_bytes += len(piece)
        self._ready_at = time.monotonic()

    def ending(self) -> tuple[Any, ...]:
        return self._record("end", 1)

    def _record(self, *more: Any) -> tuple[Any, ...]:
        fields = ("seq", self._seq, "offset", self._sent_bytes, *self._fields, *more)
        self._seq += 1
        return (len(fields), self.name, _BACKLOG_S * self._second_bytes + limits.MIB, *fields)


def stream_is_full() -> SayagainError:
    return SayagainError("busy", f"the workers are more than {_BACKLOG_S} s behind this stream")


def too_many_streams() -> SayagainError:
    return SayagainError("too_many", f"the limit is {limits.MAX_STREAMS} live streams: end one")


class Receiver:
    """Puts one live stream's results in order: replicas may finish them in any.

    A reply's tag is `CALL/SESSION/INDEX`. After the last result of a session comes `.../INDEX/end`.
    """

    def __init__(self) -> None:
        self.ended = False
        self.error: SayagainError | None = None
        self._session, self._next = (0, 0), 0
        self._early: dict[int, tuple[bool, bytes]] = {}

    def take(self, reply: Entry) -> list[Result]:
        _, opened, index, *end = reply.fields[b"to"].split(b"/")
        milliseconds, number = map(int, opened.split(b"-"))
        session, data, ready = (milliseconds, number), reply.fields[b"json"], []
        if session < self._session:
            return [] if end else [decode_result(data)]
        if session > self._session:  # The workers began afresh, after a long pause or a loss of Redis.
            ready = [decode_result(held) for _, (last, held) in sorted(self._early.items()) if not last]
            self._session, self._next, self._early = session, 0, {}
        self._early[int(index)] = bool(end), data
        while self._next in self._early:
            self.ended, data = self._early.pop(self._next)
            self._next += 1
            if not self.ended:
                ready.append(decode_result(data))
            elif data and (failure := decode_result(data).error):
                self.error = SayagainError(failure.code, failure.message)
        return ready
