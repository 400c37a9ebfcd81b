"""An endpoint worker's live streams: each belongs to one worker, and passes on when that one is gone.

Chunks stay in Redis until the utterance that they may belong to has been sent. An utterance is written in
one step with the checkpoint that says so, and only by the stream's owner.
"""

import logging
import time
from contextlib import suppress
from typing import Any

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.calls import too_many_streams
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import RETRY_S, Entry, Script, entries
from sayagain.queue.messages import FORMAT, unpack
from sayagain_services import metrics
from sayagain_services.outage import Outage
from sayagain_services.stages import Service
from sayagain_services.workers import steps
from sayagain_services.workers.loop import MAX_ATTEMPTS, report
from sayagain_services.workers.session import Checkpoint, Session

IDLE_S = 60.0  # A stream with no chunk for this long is closed: its client is probably gone.

_TICK_S = 1.0
_CHUNKS = 16  # Of one stream in one read, so that a backlog in one does not starve the others.
# Redis's work for a read grows with the streams watched, so with many it pays to let chunks gather.
_GATHER_S, _GATHER_EACH_S = 0.025, 0.0002
_FULL_S = 0.02  # How long recordings are left unread when the pipeline is full.

# Registers the streams named after ARGV[2], and takes a fair share of those without a live owner.
# Returns the streams kept, and those gained with their rank if they are new, and their last owner.
_CLAIM = Script(
    """
local me, may_take_over = ARGV[1], ARGV[2] == '1'
local ranks, kept, free, gained, living = {}, {}, {}, {}, {[me] = true}
for i = 3, #ARGV do
  local name = ARGV[i]
  if redis.call('TYPE', $LIVE .. name).ok == 'stream' and redis.call('HSETNX', $OWNERS, name, '') == 1 then
    ranks[name] = redis.call('HLEN', $OWNERS)
  end
end
local owners, workers = redis.call('HGETALL', $OWNERS), 1
if #owners == 0 then return {kept, gained} end
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', $PULSES, now - $SILENCE_MS, '+inf')) do
  if worker ~= me and worker:find('^endpoint:') then living[worker], workers = true, workers + 1 end
end
for i = 1, #owners, 2 do
  local owner = owners[i + 1]
  if owner == me then kept[#kept + 1] = owners[i]
  elseif owner == '' or (may_take_over and not living[owner]) then free[#free + 1] = i end
end
for _, i in ipairs(free) do
  local name = owners[i]
  local rank = ranks[name] or 0
  if #kept + #gained < #owners / 2 / workers or rank > $MAX_STREAMS then
    redis.call('HSET', $OWNERS, name, me)
    gained[#gained + 1] = {name, rank, owners[i + 1]}
  end
end
return {kept, gained}
""",
    MAX_STREAMS=limits.MAX_STREAMS,
)

# For each stream: its name, the first entry to keep, its checkpoint, a count of steps, and four items a step.
# Returns the utterances in flight and, for each stream, 1 if it goes on, 0 if it is over, -1 if not ours.
_COMMIT = steps.writing_script("""
local me, outcomes, i = ARGV[1], {}, 2
while i <= #ARGV do
  local name, keep, checkpoint, count = unpack(ARGV, i, i + 3)
  local key, outcome = $LIVE .. name, -1
  if redis.call('HGET', $OWNERS, name) == me then
    for j = i + 4, i + 4 * count, 4 do
      local write = ARGV[j] == 'send' and send or answer
      write(unpack(ARGV, j + 1, j + 3))
    end
    redis.call('XTRIM', key, 'MINID', keep)
    redis.call('HDEL', $STRIKES, key)
    outcome = 1
    if checkpoint ~= '' then
      redis.call('HSET', $CHECKPOINTS, name, checkpoint)
    else
      redis.call('HDEL', $CHECKPOINTS, name)
      if redis.call('XLEN', key) == 0 then
        redis.call('DEL', key)
        redis.call('HDEL', $OWNERS, name)
        outcome = 0
      end
    end
  end
  outcomes[#outcomes + 1], i = outcome, i + 4 + 4 * count
end
return {in_flight(), outcomes}
""")

_RELEASE = Script("""
for i = 2, #ARGV do
  if redis.call('HGET', $OWNERS, ARGV[i]) == ARGV[1] then
    redis.call('HSET', $OWNERS, ARGV[i], '')
    redis.call('XADD', $ANNOUNCE, 'MAXLEN', '~', 1000, '*', 'stream', ARGV[i])
  end
end
""")
_STRIKE = Script("return redis.call('HINCRBY', $STRIKES, ARGV[1], 1)")

_log = logging.getLogger(__name__)


class Listener:
    def __init__(self, service: Service) -> None:
        self._service, self._link, self._me = service, service.link, service.heartbeat.name
        self._catalog = Catalog(self._link)
        self._sessions: dict[bytes, Session] = {}
        self._read_at: dict[bytes, float] = {}
        self._refusals: dict[bytes, SayagainError] = {}
        self._in_flight = 0
        self._scan_cursor = b"0"
        self._chunk_seconds = metrics.STAGE_SECONDS.labels("live")

    def run(self) -> None:
        outage = Outage()
        while not self._service.stopping.is_set():
            with outage:
                self._serve()
        with suppress(SayagainError):  # Then they pass on when the heartbeat has stopped.
            self._link(_RELEASE, self._me, *self._sessions)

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
            backlog = self._read(tick_at - started)
            self._commit()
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
        kept, gained = self._link(_CLAIM, self._me, int(settled), *names)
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
        self._sessions[name] = Session(name, usable, self._catalog, self._service.config.live_deadline_s)
        self._read_at[name] = time.monotonic()

    def _take_over(self, session: Session) -> None:
        """Catch up on this stream alone, so that it alone is blamed if it is what kills workers."""
        metrics.RETRIES.labels("endpoint").inc()
        _log.warning("took over a live stream", extra={"id": session.name.decode(errors="replace")})
        if self._link(_STRIKE, session.key) >= MAX_ATTEMPTS:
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
            self._in_flight = self._link(_COMMIT, self._me)[0]
        cursors = (session.cursor for session in watched.values())
        streams = (keys.ANNOUNCE, *watched, self._announced, *cursors)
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
        if announced:
            self._commit()
            self._claim(announced)
        return backlog

    def _feed(self, session: Session, chunks: list[Entry]) -> None:
        started, now_s = time.perf_counter(), self._link.now_s()
        refusal = self._refusals.pop(session.name, None) if chunks else None
        for chunk in chunks:
            session.take(chunk, now_s, refusal)
        self._read_at[session.name] = time.monotonic()
        self._chunk_seconds.observe(time.perf_counter() - started)

    def _commit(self) -> None:
        due = [session for session in self._sessions.values() if session.unsaved]
        if not due:
            return
        arguments: list[Any] = []
        for session in due:
            arguments += (session.name, *session.save(), len(session.steps))
            for step in session.steps:
                arguments += step.arguments[:4]
        self._in_flight, outcomes = self._link(_COMMIT, self._me, *arguments)
        for session, outcome in zip(due, outcomes, strict=True):
            for step in session.steps:
                if outcome >= 0 and step.result is not None:
                    report(step.result)
            session.steps.clear()
            if outcome <= 0:
                del self._sessions[session.name]
