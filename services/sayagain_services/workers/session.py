"""One live stream inside an endpoint worker: numbered chunks in, steps out, and where to resume."""

import logging
from collections import deque
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.clock import AudioClock
from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.stream import pcm_format
from sayagain.endpoint.live import Segmenter
from sayagain.endpoint.utterance import Utterance
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.queue.messages import FORMAT, Options, Ticket, claimed_ticket, pack, parse_options
from sayagain_services.config import Config
from sayagain_services.outage import is_passing
from sayagain_services.workers import steps
from sayagain_services.workers.admission import admit
from sayagain_services.workers.live_catalog import LiveCatalog
from sayagain_services.workers.steps import Step

LEAD_IN_S = 1.5  # Kept before the audio that is still undecided, for a successor to learn the noise from.
HOPELESS_S = 30.0  # A live chunk that waited this long is dropped unheard, so that a worker can catch up.
_SAVE_S = 1.0  # Of audio between checkpoints. It only bounds memory: every utterance makes one too.

_log = logging.getLogger(__name__)


class Checkpoint(msgspec.Struct, kw_only=True):
    """With the chunks still in Redis, all that another worker needs."""

    format: int = FORMAT
    opened: str  # the id of the session's first entry
    options: Options | None = None  # None once the session has failed: its chunks are dropped
    seq: int = 0  # of the first chunk that is kept
    offset: int = 0  # where that chunk begins, in bytes
    late_s: float = 0.0  # how old it was when it arrived
    answered_s: float = 0.0  # no utterance before this may be sent again
    count: int = 0  # results so far


class _Mark(NamedTuple):
    """A chunk at which listening could begin."""

    entry_id: bytes
    seq: int
    offset: int
    late_s: float = 0.0


class Session:
    """A name's sessions in turn: chunk 0 begins one, and `end` or a long silence closes it."""

    def __init__(self, name: bytes, saved: Checkpoint | None, catalog: LiveCatalog, config: Config) -> None:
        self.name, self.key = name, keys.LIVE.encode() + name
        self.cursor = b"0-0"  # the last entry read
        self._heard_at = 0.0  # of the last chunk
        self.state = saved
        self.steps: list[Step] = []
        self.unsaved = False
        self._catalog, self._config = catalog, config
        self._clock = AudioClock(saved.late_s if saved else 0.0)
        self._stream = name.decode(errors="replace")
        self._marks: deque[_Mark] = deque()
        self._listening = False
        self._model = ""  # the one that the segmenter follows
        self._second = 0  # bytes of PCM
        self._seq, self._offset = (saved.seq, saved.offset) if saved else (0, 0)
        self._saved_offset = self._offset
        self._skip_s = saved.answered_s if saved else -1.0

    @property
    def is_recording(self) -> bool:
        return self.state is not None and self.state.options is not None and self.state.options.live is False

    def take(
        self, entry: Entry, pushed_at: float, now_s: float, refusal: SayagainError | None = None
    ) -> None:
        """`refusal` fails the session instead."""
        self.cursor = entry.id
        try:
            self._take(entry, pushed_at, now_s, refusal)
        except Exception as error:
            self._fail(error, entry)
        if entry.fields.get(b"end", b"0") != b"0":
            self.close(announce=True)

    def close(self, *, announce: bool) -> None:
        if self.state is not None and self.state.options is not None:
            try:
                self._flush()
                if announce:
                    self._end(self._ticket(), b"")
            except Exception as error:
                self._fail(error, Entry(self.cursor, {}))
        self._reset(None)

    def save(self) -> tuple[bytes, bytes]:
        """The first entry to keep, and the checkpoint, which is empty if no session is open."""
        self.unsaved, self._saved_offset = False, self._offset
        milliseconds, number = self.cursor.split(b"-")
        first = _Mark(b"%b-%d" % (milliseconds, int(number) + 1), self._seq, self._offset)
        if self.state is None:
            return first.entry_id, b""
        if self._marks:
            settled_s = self._segmenter.settled_s
            while len(self._marks) > 1 and self._marks[1].offset <= (settled_s - LEAD_IN_S) * self._second:
                self._marks.popleft()
            first = self._marks[0]
            self.state.answered_s = max(self.state.answered_s, settled_s)
        self.state.seq, self.state.offset, self.state.late_s = first.seq, first.offset, first.late_s
        return first.entry_id, pack(self.state)

    def _take(self, entry: Entry, pushed_at: float, now_s: float, refusal: SayagainError | None) -> None:
        fields, state = entry.fields, self.state
        if state is None or (fields.get(b"seq") == b"0" and entry.id.decode() != state.opened):
            state = self._open(entry)
        if state.options is None:
            return
        if refusal is not None:
            raise refusal
        seq, age_s = _number(fields, b"seq", int), _number(fields, b"age_s", float, b"0")
        if seq < self._seq:
            return  # Sent twice, as a client should when it cannot tell whether a chunk arrived.
        is_droppable = b"pcm" in fields and b"end" not in fields and not self.is_recording
        if is_droppable and now_s - pushed_at > HOPELESS_S:
            self._lose_place()
            return
        if seq > self._seq:
            self._report_gap(fields)
        self._seq = seq + 1
        if (chunk := fields.get(b"pcm")) is not None:
            options = state.options
            duration_s = len(chunk) / (2 * options.channels * (options.rate or 1))
            # The client knows of a delay before it sent the chunk, and the audio's clock shows one after.
            self._heard_at = pushed_at - age_s
            if not self.is_recording:
                self._heard_at = min(self._heard_at, self._clock.heard_at(duration_s, pushed_at))
            self._hear(_Mark(entry.id, seq, self._offset, pushed_at - self._heard_at), chunk, options)
        elif not self._marks:
            self.unsaved = True

    def _open(self, entry: Entry) -> Checkpoint:
        state = Checkpoint(opened=entry.id.decode())
        self._reset(state)
        options = parse_options(entry.fields)
        if options.rate is None:
            raise SayagainError("bad_entry", "a live stream's first chunk must give its sample `rate`")
        pcm_format(options.rate, options.channels, options.noise_channel)
        admit(self._catalog, self._config, options, 0.0, live=False)
        self._seq = _number(entry.fields, b"seq", int)
        self._offset = self._saved_offset = options.offset
        state.options = options
        return state

    def _reset(self, state: Checkpoint | None) -> None:
        self.state, self._skip_s, self._clock = state, -1.0, AudioClock()
        self._lose_place()

    def _lose_place(self) -> None:
        """Forget any half-heard utterance: joined to what follows a gap, it could become another command."""
        self._listening, self.unsaved = False, True
        self._marks.clear()

    def _report_gap(self, fields: dict[bytes, bytes]) -> None:
        self._lose_place()
        self._offset = max(self._offset, _number(fields, b"offset", int, b"0"))
        error = SayagainError("lost_audio", f"chunk {self._seq} of the stream never came, or came too late")
        ticket = self._ticket()
        self.steps.append(steps.answer(ticket, ticket.failure(error)))

    def _hear(self, mark: _Mark, chunk: bytes, options: Options) -> None:
        reference, manifest = self._catalog.newest(options.vocab)
        if not self._listening:
            pcm = pcm_format(options.rate or 0, options.channels, options.noise_channel)
            self._decoder, self._second = PcmDecoder(pcm), 2 * pcm.channels * pcm.rate_hz
            stray = self._offset % (2 * pcm.channels)  # A chunk may begin in the middle of a sample.
            self._segmenter = Segmenter(manifest.endpoint, start_s=(self._offset - stray) / self._second)
            self._listening, self._model, lead = True, "", bytes(stray)
        else:
            lead = b""
        if reference != self._model:
            self._segmenter.endpoint = manifest.endpoint
            self._segmenter.patience, self._model = self._catalog.patience(reference), reference
        if len(chunk) > limits.MAX_CLIP_S * self._second:
            raise SayagainError("too_long", f"one chunk may hold at most {limits.MAX_CLIP_S} s")
        self._marks.append(mark)
        self._offset += len(chunk)
        self.unsaved |= self._offset - self._saved_offset >= _SAVE_S * self._second
        chunk = lead + chunk
        if chunk:
            self._send(self._segmenter.feed(self._decoder.feed(chunk)))
        else:
            self._flush()

    def _flush(self) -> None:
        if self._listening:
            self._send(self._segmenter.feed(self._decoder.flush()) + self._segmenter.flush())

    def _send(self, utterances: list[Utterance]) -> None:
        for utterance in utterances:
            assert self.state is not None
            assert self.state.options is not None
            heard = utterance.heard
            start_s, end_s = (
                (heard.emitted_s or 0.0) if at is None else at for at in (heard.start_s, heard.end_s)
            )
            if (start_s + end_s) / 2 <= self._skip_s:
                continue  # The worker that had this stream before has sent it.
            live, heard_at = not self.is_recording, self._heard_at
            if live:
                since_s = self._offset / self._second - (heard.emitted_s or 0.0)
                heard_at = min(heard_at, self._clock.before_end(since_s))
            pinned = admit(self._catalog, self._config, self.state.options, heard_at, live=live)
            own = self._ticket()
            ticket = replace(pinned, id=own.id, stream=own.stream, reply=own.reply)
            self.steps.append(steps.send(keys.UTTERANCES, pack(ticket), utterance))
            self.state.answered_s = max(self.state.answered_s, end_s)

    def _ticket(self, entry: Entry | None = None) -> Ticket:
        """Numbers the next result. A session with no options takes what it can from `entry`."""
        assert self.state is not None
        state, options, index = self.state, self.state.options, self.state.count
        state.count, self.unsaved = index + 1, True
        if options is not None:
            ticket = Ticket(
                id="",
                vocab=options.vocab,
                stream=options.stream,
                reply=options.reply,
                private=options.private,
            )
        else:
            ticket = claimed_ticket(*(entry or Entry(self.cursor, {})))
        reply = ticket.reply and f"{ticket.reply}/{state.opened}/{index}"
        id = f"{self._stream}/{state.opened}/{index}"
        return replace(ticket, id=id, stream=ticket.stream or self._stream, reply=reply)

    def _end(self, ticket: Ticket, json: bytes) -> None:
        if ticket.reply:
            self.steps.append(steps.end_of_stream(ticket, json))

    def _fail(self, error: Exception, entry: Entry) -> None:
        if is_passing(error):
            raise error
        assert self.state is not None
        ticket = self._ticket(entry)
        if not isinstance(error, SayagainError):
            _log.error("failed on a live stream", extra={"id": ticket.id}, exc_info=error)
            error = SayagainError("dead_letter", f"the endpoint stage failed on this stream ({error!r})")
        result = ticket.failure(error)
        self.steps.append(steps.answer(replace(ticket, reply=""), result))
        self._end(ticket, result.to_json())
        self.state.options = None
        self._lose_place()


def _number[N: (int, float)](
    fields: dict[bytes, bytes], name: bytes, kind: type[N], default: bytes = b""
) -> N:
    try:
        if 0 <= (number := kind(fields.get(name, default))) < 1e15:
            return number
    except ValueError:
        pass
    raise SayagainError("bad_entry", f"a live chunk's `{name.decode()}` must be a number, from 0 up")
