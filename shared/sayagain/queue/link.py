"""A lean way to Redis: any number of commands in one round trip, and their replies as they came."""

import hashlib
import time
from string import Template
from typing import Any, NamedTuple

import redis
from redis.connection import AbstractConnection

from sayagain.errors import SayagainError
from sayagain.queue import keys

Command = tuple[Any, ...]

BLOCK_MS = 1_000  # The longest that a read may block, so that a dead connection shows as a timeout.
RETRY_S = 0.2  # Between attempts to reach a Redis that is down.
_TIMEOUT_S = 10  # Outlasts a stall of Redis's disk.
_FRESH_S = 0.5  # A connection that has rested for longer may have been closed, and is checked first.

OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": _TIMEOUT_S,
    "socket_connect_timeout": 3,
    "socket_read_size": 1 << 19,  # An utterance arrives in one read.
}

_PRELUDE = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function alive(worker)
  return (tonumber(redis.call('ZSCORE', $PULSES, worker)) or 0) > now - $SILENCE_MS
end
"""


class Unavailable(SayagainError):
    """Redis or a worker cannot be reached for now."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class Script:
    """Lua that Redis runs as one step. `$NAME` stands for a constant of `keys`, or one given here.

    It may use `now`, Redis's time in ms, and `alive(worker)`. Unless it `admits` new work it runs even when
    Redis is at its memory limit, which is how a full Redis drains.
    """

    def __init__(self, source: str, *, admits: bool = False, **constants: float) -> None:
        values = {name: repr(value) for name, value in (vars(keys) | constants).items() if name.isupper()}
        flags = "" if admits else " flags=allow-oom"
        self.source = f"#!lua{flags}{Template(_PRELUDE + source).substitute(values)}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()

    def __call__(self, *arguments: Any) -> Command:
        return (self, *arguments)


class Entry(NamedTuple):
    id: bytes
    fields: dict[bytes, bytes]

    @property
    def time_s(self) -> float:
        """When it was added, by Redis's clock."""
        return int(self.id.partition(b"-")[0]) / 1000


def entries(reply: list[Any]) -> list[Entry]:
    """Parse the reply of XRANGE or XCLAIM."""
    return [Entry(entry_id, pairs(flat)) for entry_id, flat in reply]


def read_entries(reply: list[Any] | None) -> list[Entry]:
    """Parse the reply of XREAD or XREADGROUP on one stream."""
    return entries(reply[0][1]) if reply else []


def pairs(flat: list[Any]) -> dict[bytes, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def spell(command: Command, known: set[Script]) -> Command:
    """The command as Redis takes it. A script is sent whole once on each connection."""
    script = command[0]
    if not isinstance(script, Script):
        return command
    if script in known:
        return ("EVALSHA", script.sha, 0, *command[1:])
    known.add(script)
    return ("EVAL", script.source, 0, *command[1:])


def explain(error: Exception) -> SayagainError:
    """What a failure of Redis means to the caller."""
    if isinstance(error, redis.exceptions.OutOfMemoryError):
        return SayagainError("busy", "Redis is at its memory limit: try again when the queue has drained")
    return Unavailable(f"cannot use the Redis in SAYAGAIN_REDIS_URL ({error}): is `sayagain up` running?")


class Link:
    """Safe to share between threads. No command is ever sent twice, since a write may have taken effect."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            self._pool = redis.ConnectionPool.from_url(url, **OPTIONS)
        except ValueError as error:
            raise SayagainError("bad_setting", f"SAYAGAIN_REDIS_URL is not a Redis URL: {error}") from error
        self._idle: list[tuple[AbstractConnection, set[Script], float]] = []
        self._clock_offset_s = 0.0

    def __call__(self, *command: Any) -> Any:
        return self.run(command)[0]

    def run(self, *commands: Command) -> list[Any]:
        connection, known = self._connection()
        try:
            packed = connection.pack_commands([spell(command, known) for command in commands])  # type: ignore[no-untyped-call]
            connection.send_packed_command(packed, check_health=False)  # type: ignore[no-untyped-call]
            replies = [connection.read_response() for _ in commands]
        except redis.RedisError as error:
            connection.disconnect()  # type: ignore[no-untyped-call]
            raise explain(error) from error
        self._idle.append((connection, known, time.monotonic()))
        return replies

    def set_clock(self) -> None:
        seconds, microseconds = self("TIME")
        self._clock_offset_s = int(seconds) + int(microseconds) / 1e6 - time.time()

    def now_s(self) -> float:
        """Redis's time, as of `set_clock`. Every deadline is on that clock, so hosts need not agree."""
        return time.time() + self._clock_offset_s

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].disconnect()  # type: ignore[no-untyped-call]

    def _connection(self) -> tuple[AbstractConnection, set[Script]]:
        try:
            connection, known, used_at = self._idle.pop()
            if time.monotonic() - used_at < _FRESH_S or not connection.can_read():
                return connection, known
        except IndexError, redis.RedisError:
            pass
        return self._pool.connection_class(**self._pool.connection_kwargs), set()
