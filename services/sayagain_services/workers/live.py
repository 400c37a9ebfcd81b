"""An endpoint worker's live streams: each belongs to one worker, and passes on when that one is gone.

Chunks stay in Redis until the utterance that they may belong to has been sent. An utterance is written in
one step with the checkpoint that says so, and only by the stream's owner.
"""

import logging
import math
import time
from collections.abc import Container
from contextlib import suppress
from typing import Any

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import RETRY_S, Entry, entries
from sayagain.queue.live import too_many_streams
from sayagain.queue.messages import FORMAT, unpack
from sayagain.queue.scripts import Script
from sayagain_services import metrics
from sayagain_services.outage import Outage
from sayagain_services.stages import Service
from sayagain_services.workers.admission import pushed_at
from sayagain_services.workers.live_catalog import LiveCatalog
from sayagain_services.workers.loop import MAX_ATTEMPTS, report
from sayagain_services.workers.session import Checkpoint, Session

IDLE_S = 60.0  # A stream with no chunk for this long is closed: its client is probably gone.

_TICK_S = 1.0
_CHUNKS = 16  # Of one stream in one read, so that a backlog in one does not starve the others.
# With many streams it pays to let chunks gather: Redis's work for a read grows with the streams watched, and
# utterances that leave together pass every later stage as one batch.
_GATHER_S, _GATHER_EACH_S = 0.05, 0.0002
_FULL_S = 0.02  # How long recordings are left unread when the pipeline is full.

_CLAIM, _COMMIT = Script("claim_streams"), Script("commit_streams")
_RELEASE, _STRIKE = Script("release_streams"), Script("strike")

_log = logging.getLogger(__name__)


class Listener:
    def __init__(self, service: Service) -> None:
        self._service, self._link, self._me = service, service.link, service.heartbeat.name
        self._catalog = LiveCatalog(self._link)
        self._sessions: dict[bytes, Session] = {}
        self._read_at: dict[bytes, float] = {}
        self._refusals: dict[bytes, SayagainError] = {}
        self._in_flight = 0
        self._drained: tuple[float, Container[bytes]] = -math.inf, ()  # when these keys had nothing unread
        self._scan_cursor = b"0"
        self._chunk_seconds = metrics.STAGE_SECONDS.labels("live")

    def run(self) -> None:
        outage = Outage()
        while not self._service.stopping.is_set():
            with outage:
                self._serve()
        with suppress(SayagainError):  # Then they pass on when the heartbeat has stopped.
            self._release()

    def _release(self) -> None:
        self._link.run(_RELEASE(({"name": name} for name in self._sessions), me=self._me))

    def _serve(self) -> None:
        """What was in memory when Redis went away may or may not have been written: start from Redis."""
        self._sessions.clear()
        newest = entries(self._link("XREVRANGE", keys.ANNOUNCE, "+", "-", "COUNT", 1))
        self._announced = newest[0].id if newest else b"0-0"
        self._connected_at, tick_at = time.monotonic(), 0.0
        while not self._service.stopping.is_set():
            started = time.monotonic()
            if self._catalog.generation is None and not self._catalog.refresh():
                time.sleep(RETRY_S)
                continue
            if started >= tick_at:
                tick_at = started + _TICK_S
                self._tick()
            try:
                backlog = self._read(tick_at - started)
                self._commit()
            except SayagainError as error:
                if not str(error.__cause__).startswith("WRONGTYPE") or not self._sessions:
                    raise
                # A client has put something else under its stream's key. Claiming afresh leaves that one out.
                self._release()
                return
            if not backlog:
                gather_s = min(_GATHER_S, _GATHER_EACH_S * len(self._sessions))
                if (rest_s := started + gather_s - time.monotonic()) > 0.001:
                    time.sleep(rest_s)

    def _tick(self) -> None:
        self._link.set_clock()
        prefix = keys.LIVE.encode()
        self._scan_cursor, found = self._link(
            "SCAN", self._scan_cursor, "MATCH", prefix + b"*", "COUNT", 2000
        )
        self._claim([name for key in found if (name := key.removeprefix(prefix)) not in self._sessions])
        for name, session in self._sessions.items():
            if time.monotonic() - self._read_at[name] > IDLE_S and not self._is_held_back(session):
                session.close(announce=False)

    def _claim(self, names: list[bytes]) -> None:
        # Right after Redis starts no heartbeat is in it, though every worker may be alive.
        settled = time.monotonic() - self._connected_at > keys.SILENCE_MS / 2000
        rows = ({"name": name} for name in names)
        kept, gained = self._link(
            *_CLAIM(rows, me=self._me, may_take_over=int(settled), most_streams=limits.MAX_STREAMS)
        )
        self._sessions = {name: self._sessions[name] for name in kept if name in self._sessions}
        self._read_at = {name: self._read_at[name] for name in self._sessions}
        self._refusals = {name: error for name, error in self._refusals.items() if name in self._sessions}
        for name, rank, owner in [*gained, *((name, 0, b"") for name in kept if name not in self._sessions)]:
            self._adopt(name)
            if rank > limits.MAX_STREAMS:
                self._refusals[name] = too_many_streams()
            if owner:
                self._take_over(self._sessions[name])

    def _adopt(self, name: bytes) -> None:
        saved, data = None, self._link("HGET", keys.CHECKPOINTS, name)
        with suppress(SayagainError):  # With none that this release can read, the stream begins afresh.
            saved = unpack(data or b"", Checkpoint)
        usable = saved if saved is not None and saved.format == FORMAT else None
        self._sessions[name] = Session(name, usable, self._catalog, self._service.config)
        self._read_at[name] = time.monotonic()

    def _take_over(self, session: Session) -> None:
        """Catch up on this stream alone, so that it alone is blamed if it is what kills workers."""
        metrics.RETRIES.labels("endpoint").inc()
        _log.warning("took over a live stream", extra={"id": session.name.decode(errors="replace")})
        if self._link(*_STRIKE(name=session.name)) >= MAX_ATTEMPTS:
            cause = f"{MAX_ATTEMPTS} endpoint workers died while they held this stream"
            self._refusals[session.name] = SayagainError("dead_letter", cause)
            metrics.DEAD_LETTERS.labels("endpoint").inc()
        self._feed(session, entries(self._link("XRANGE", session.key, "-", "+", "COUNT", 64 * _CHUNKS)))
        session.unsaved = True
        self._commit()

    def _is_held_back(self, session: Session) -> bool:
        return self._in_flight >= self._service.config.window and session.is_recording

    def _read(self, block_s: float) -> bool:
        """Hear what has come, and say whether there is more."""
        watched = {s.key: s for s in self._sessions.values() if not self._is_held_back(s)}
        if len(watched) < len(self._sessions):
            block_s = _FULL_S
            self._in_flight = self._link(*_COMMIT(me=self._me))[0]
        cursors = (session.cursor for session in watched.values())
        streams = (keys.ANNOUNCE, *watched, self._announced, *cursors)
        asked_at = time.monotonic()
        reply, generation = self._link.run(
            ("XREAD", "COUNT", _CHUNKS, "BLOCK", max(1, round(1000 * block_s)), "STREAMS", *streams),
            ("GET", keys.GENERATION),
        )
        self._catalog.follow(generation)
        if generation is None:
            self._sessions.clear()
            return False
        announced, backlog = [], False
        for key, raw in reply or ():
            backlog |= len(raw) == _CHUNKS
            if key in watched:
                self._feed(watched[key], entries(raw))
            else:
                self._announced = raw[-1][0]
                announced = [entry.fields[b"stream"] for entry in entries(raw) if b"stream" in entry.fields]
        if not backlog:
            self._drained = asked_at if reply else asked_at + block_s, watched
        if announced:
            self._commit()
            self._claim(announced)
        return backlog

    def _feed(self, session: Session, chunks: list[Entry]) -> None:
        started, now_s = time.perf_counter(), self._link.now_s()
        refusal = self._refusals.pop(session.name, None) if chunks else None
        drained_at = self._drained[0] if session.key in self._drained[1] else -math.inf
        for chunk in chunks:
            session.take(chunk, pushed_at(chunk, now_s, drained_at), now_s, refusal)
        self._read_at[session.name] = time.monotonic()
        self._chunk_seconds.observe(time.perf_counter() - started)

    def _commit(self) -> None:
        due = [session for session in self._sessions.values() if session.unsaved]
        if not due:
            return
        rows: list[dict[str, Any]] = []
        for session in due:
            keep, checkpoint = session.save()
            rows += ({"name": session.name, **step.row} for step in session.steps)
            rows.append({"name": session.name, "action": "save", "keep": keep, "checkpoint": checkpoint})
        self._in_flight, outcomes = self._link(*_COMMIT(rows, me=self._me))
        for session, outcome in zip(due, outcomes, strict=True):
            for step in session.steps:
                if outcome >= 0 and step.result is not None:
                    report(step.result)
            session.steps.clear()
            if outcome <= 0:
                del self._sessions[session.name]
