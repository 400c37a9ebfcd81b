"""The loop of every stage that reads a stream: one round trip writes a batch and reads the next."""

import logging
import math
import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from sayagain.endpoint.utterance import Utterance
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Command, Entry, pairs, read_entries
from sayagain.queue.messages import FORMAT, Ticket, claimed_ticket, unpack
from sayagain.queue.scripts import Script
from sayagain.result import Result
from sayagain_services import metrics
from sayagain_services.outage import Outage, is_passing
from sayagain_services.stages import Service
from sayagain_services.workers import steps
from sayagain_services.workers.steps import Step

if TYPE_CHECKING:
    from sayagain.features.frames import Frames

MAX_ATTEMPTS = 3  # Workers that may die holding an entry. The first may have died of another in its batch.
_AGAIN_S = 0.1  # How soon an entry that was put off is looked at again.

_JOIN, _RECLAIM = Script("join"), Script("reclaim")

_log = logging.getLogger(__name__)


class Worker(ABC):
    batch = 16  # Entries a round trip, if that many are waiting.
    tick_s = 1.0  # With keys.SILENCE_MS, this bounds the wait of a dead worker's entries.
    pins_models = False  # Whether a step is void once a newer model has been published.

    def __init__(self, service: Service) -> None:
        self.service, self.stage, self.link = service, service.stage, service.link
        self.heartbeat = service.heartbeat
        self.catalog = Catalog(self.link)
        self.in_flight = 0
        self.drained_at = -math.inf  # The entries in hand came after this time, on the monotonic clock.
        self._next_drained_at = -math.inf
        self._source = keys.SOURCES[self.stage]
        self._seconds = metrics.STAGE_SECONDS.labels(self.stage)
        self._retries = metrics.RETRIES.labels(self.stage)
        self._dead_letters = metrics.DEAD_LETTERS.labels(self.stage)
        self._tick_at = self._reclaim_at = 0.0

    @abstractmethod
    def handle(self, entry: Entry) -> Step | None:
        """None puts the entry off. A `SayagainError` becomes its result, and any other a dead letter."""

    def connected(self) -> None:  # noqa: B027
        """Called at the start, and when Redis is back."""

    def tick(self) -> None:  # noqa: B027
        """Called every `tick_s`, between batches."""

    def may_read(self) -> bool:
        """If not, this has waited a moment."""
        return True

    def ticket(self, entry: Entry) -> Ticket:
        ticket = unpack(entry.fields.get(b"ticket", b""), Ticket)
        if ticket.format != FORMAT:
            raise ValueError(f"the message has format {ticket.format}, and this worker reads {FORMAT}")
        return ticket

    def frames(self, entry: Entry, *, waveform: bool = False) -> Frames:
        """Those of a recognizer's entry. The `waveform` is many times their size, and takes a round trip."""
        from sayagain.features.frames import PackedFrames  # Capture and the vote need not load numba.

        packed = unpack(entry.fields[b"body"], PackedFrames)
        if waveform:
            if (audio := self.link("HGET", keys.BALLOT.encode() + entry.id, "audio")) is None:
                raise SayagainError("lost_audio", "the ballot has closed, or holds no waveform")
            packed = replace(packed, utterance=unpack(audio, Utterance))
        return packed.unpacked()

    def run(self) -> None:
        outage = Outage()
        with outage:
            self.connected()
        self.service.ready()
        while not self.service.stopping.is_set():
            with outage:
                self._serve()

    def write(self, done: list[tuple[bytes, Step]]) -> None:
        if done:
            self._written(done, self.link(*self._hop(done)))

    def _serve(self) -> None:
        self.link.run(_JOIN(stream=self._source, group=self.stage, since=0))
        self.connected()
        self._tick_at = self._reclaim_at = 0.0
        done: list[tuple[bytes, Step]] = []
        while not self.service.stopping.is_set():
            now = time.monotonic()
            if now >= self._reclaim_at:
                self.write(done)
                done, self._reclaim_at = [], now + Worker.tick_s
                self._reclaim()
            if now >= self._tick_at:
                self.write(done)
                done, self._tick_at = [], now + self.tick_s
                self.tick()
            if self.may_read():
                done = self._work(self._exchange(done))
            else:
                self.write(done)
                done = []
        self.write(done)

    def _exchange(self, done: list[tuple[bytes, Step]]) -> list[Entry]:
        block_ms = max(1, round(1000 * (min(self._tick_at, self._reclaim_at) - time.monotonic())))
        group = ("GROUP", self.stage, self.heartbeat.name)
        commands: list[Command] = [self._hop(done)] if done else []
        commands.append(
            ("XREADGROUP", *group, "COUNT", self.batch, "BLOCK", block_ms, "STREAMS", self._source, ">")
        )
        if self.pins_models:
            commands.append(("GET", keys.GENERATION))  # Redis runs it when the read returns.
        asked_at = time.monotonic()
        replies = self.link.run(*commands)
        if done:
            self._written(done, replies.pop(0))
        if self.pins_models:
            self.catalog.follow(replies[1])
        batch, self.drained_at = read_entries(replies[0]), self._next_drained_at
        if len(batch) < self.batch:
            self._next_drained_at = asked_at if batch else asked_at + block_ms / 1000
        return batch

    def _reclaim(self) -> None:
        after, self.drained_at = b"0-0", -math.inf
        while not self.service.stopping.is_set():
            taken_over, claimed = self.link(
                *_RECLAIM(source=self._source, stage=self.stage, me=self.heartbeat.name, after=after)
            )
            if not claimed:
                return
            if self.pins_models:
                self.catalog.refresh()
            batch = [Entry(entry_id, pairs(fields)) for entry_id, fields, _ in claimed]
            if not taken_over:
                after = batch[-1].id
            else:
                self._retries.inc()
                self.heartbeat.retries += 1
                _log.warning("took over from a dead worker", extra={"id": self._claimed(batch[0]).id})
                if claimed[0][2] > MAX_ATTEMPTS:
                    cause = f"{MAX_ATTEMPTS} {self.stage} workers died while they held this audio"
                    self.write([(batch[0].id, self._bury(batch[0], cause))])
                    continue
            self.write(self._work(batch))

    def _work(self, batch: list[Entry]) -> list[tuple[bytes, Step]]:
        done, heartbeat = [], self.heartbeat
        for entry in batch:
            started = time.perf_counter()
            heartbeat.in_hand = entry.id
            try:
                step = self.handle(entry)
            except Exception as error:
                step = self._fail(entry, error)
            finally:
                heartbeat.in_hand = None
            if step is None:
                self._reclaim_at = min(self._reclaim_at, time.monotonic() + _AGAIN_S)
                continue
            done.append((entry.id, step))
            if step is not steps.ABSTAIN:
                self._seconds.observe(seconds := time.perf_counter() - started)
                heartbeat.handled += 1
                heartbeat.working_s += seconds
        return done

    def _fail(self, entry: Entry, error: Exception) -> Step:
        if is_passing(error):
            raise error
        ticket = self._claimed(entry)
        # A recognizer shares its entry with the others, and only a burial takes it from them all.
        if isinstance(error, SayagainError) and not self._source.startswith(keys.FRAMES):
            return steps.answer(ticket, ticket.failure(error))
        _log.error("failed on an entry", extra={"id": ticket.id}, exc_info=error)
        return self._bury(
            entry, f"the {self.stage} stage failed on this audio ({type(error).__name__}: {error})"
        )

    def _bury(self, entry: Entry, cause: str) -> Step:
        ticket = self._claimed(entry)
        error = SayagainError("dead_letter", f"{cause}: see `sayagain dead list`")
        return steps.answer(ticket, ticket.failure(error), "bury")

    def _claimed(self, entry: Entry) -> Ticket:
        if self._source == keys.CAPTURE:
            return claimed_ticket(entry.id, entry.fields)
        try:
            return unpack(entry.fields.get(b"ticket", b""), Ticket)
        except SayagainError:
            return Ticket(id=entry.id.decode())

    def _hop(self, done: list[tuple[bytes, Step]]) -> Command:
        return steps.hop(self.stage, self.catalog.generation if self.pins_models else None, done)

    def _written(self, done: list[tuple[bytes, Step]], reply: Any) -> None:
        now_ms, self.in_flight, outcomes = reply
        for (_, step), outcome in zip(done, outcomes, strict=True):
            if outcome == steps.OUTDATED:
                self._reclaim_at = 0.0
            elif outcome == steps.WRITTEN and step.result is not None:
                if step.row["action"] == "bury":
                    self._dead_letters.inc()
                latency_s = max(0.0, now_ms / 1000 - step.heard_at)
                report(step.result, latency_s)
                if step.result.error is None:
                    self.heartbeat.latencies_s.append(latency_s)


def report(result: Result, latency_s: float = 0.0) -> None:
    """Count and log a result that has been written."""
    metrics.observe(result, latency_s)
    if result.error is not None:
        level = logging.ERROR if result.error.code == "dead_letter" else logging.INFO
        _log.log(level, "%s", result.error.message, extra={"id": result.id, "code": result.error.code})
    elif _log.isEnabledFor(logging.INFO):
        fields = ("id", "vocab", "version", "command", "reason", "confidence", "missing")
        _log.info("answered", extra={name: getattr(result, name) for name in fields})
