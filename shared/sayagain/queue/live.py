"""A client's two ends of a live stream, with no input or output of their own."""

import time
from collections.abc import Iterator
from typing import Any

import msgspec

from sayagain import limits
from sayagain.audio.clock import GAP, AudioClock
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.queue.calls import Patience, decode_result, new_name
from sayagain.queue.link import Entry, Unavailable
from sayagain.queue.messages import Options, pack
from sayagain.queue.scripts import Script
from sayagain.result import Result

type Chunk = dict[str, Any]
"""A row of PUSH."""

PUSH = Script("push_chunks")
FULL_S = 0.05  # Between attempts to add to a recording's stream that is full.

_BACKLOG_S = 60  # Of one stream's audio in Redis. It exceeds the longest utterance, or a stream could jam.
_NOTABLE_AGE_S = 0.05


def too_many_streams() -> SayagainError:
    return SayagainError("too_many", f"the limit is {limits.MAX_STREAMS} live streams: end one")


class Sender:
    """Numbers one live stream's chunks. Each carries the options, so the stream outlives a loss of Redis."""

    def __init__(self, pcm: PcmFormat, options: Options, patience: Patience) -> None:
        self.options, self._patience = options, patience
        self._key = new_name()  # Not the user's name for it, or two microphones of one name would be mixed.
        self.name = options.stream or self._key
        described = msgspec.structs.replace(
            options, rate=pcm.rate_hz, channels=pcm.channels, noise_channel=pcm.noise_channel
        )
        self._fields = tuple(map(str, described.fields()))
        self._second_bytes = 2 * pcm.channels * pcm.rate_hz
        self._seq = self._sent_bytes = 0
        self._clock = AudioClock()

    def opening(self) -> Chunk:
        return self._chunk("begin", b"1")

    def chunks(self, pcm: bytes) -> Iterator[Chunk]:
        """A second of audio each. Send each before asking for the next."""
        heard_at = self._clock.heard_at(len(pcm) / self._second_bytes, time.time())
        if pcm is GAP:
            self._seq += 1
            return
        for start in range(0, len(pcm) or 1, self._second_bytes):
            piece, age_s = pcm[start : start + self._second_bytes], time.time() - heard_at
            aged = ("age_s", f"{age_s:.3f}") if self.options.live and age_s > _NOTABLE_AGE_S else ()
            yield self._chunk("pcm", piece, *aged)
            self._sent_bytes += len(piece)

    def ending(self) -> Chunk:
        return self._chunk("end", b"1")

    def is_delivered(self, chunk: Chunk, reply: int | SayagainError) -> bool:
        """From what PUSH replied for it. Trouble that waiting cannot mend is raised."""
        if reply == 1:
            self._patience.renew()
        elif isinstance(reply, SayagainError) and not isinstance(reply, Unavailable):
            raise reply
        elif reply == 0 and chunk["fleeting"]:
            raise SayagainError("busy", f"the workers are more than {_BACKLOG_S} s behind this stream")
        return reply == 1

    def may_retry(self, chunk: Chunk) -> bool:
        """Live audio cannot wait: it is dropped, and the workers report the gap. This may ask Redis."""
        self._patience.check()
        return not chunk["fleeting"]

    def _chunk(self, kind: str, body: bytes, *more: str) -> Chunk:
        fields = ("seq", str(self._seq), "offset", str(self._sent_bytes), *self._fields, *more)
        self._seq += 1
        return {
            "name": self._key,
            "most_bytes": _BACKLOG_S * self._second_bytes + limits.MIB,
            "fleeting": int(kind == "pcm" and bool(self.options.live)),
            "fields": pack(fields),
            "kind": kind,
            "body": body,
        }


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
