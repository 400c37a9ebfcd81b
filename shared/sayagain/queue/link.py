"""A lean way to Redis: any number of commands in one round trip, and their replies as they came."""

import time
from typing import Any, NamedTuple

import redis
from redis.exceptions import NoScriptError

from sayagain.errors import SayagainError
from sayagain.queue.scripts import Script

Command = tuple[Any, ...]

BLOCK_MS = 1_000  # The longest that a read may block, so that a dead connection shows as a timeout.
RETRY_S = 0.2  # Between attempts to reach a Redis that is down.
_TIMEOUT_S = 10  # Outlasts a stall of Redis's disk.

OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_timeout": _TIMEOUT_S,
    "socket_connect_timeout": 3,
    "socket_read_size": 1 << 19,  # An utterance arrives in one read.
}

# How Redis says that it came back empty, is failing over, or is held up by its disk or by a script.
_PASSING = ("NOGROUP", "UNBLOCKED", "no such key", "BUSY ", "MISCONF", "NOREPLICAS")
_PASSING_KINDS = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.ReadOnlyError,
    redis.exceptions.MasterDownError,
)
# Inside a script, a refusal has no code of its own. Redis 7.0 words it in the second way.
_REFUSED = ("ACL failure", "The user executing the script")
_REFUSED_KINDS = (redis.AuthenticationError, redis.exceptions.NoPermissionError)


class Unavailable(SayagainError):
    """Redis or a worker cannot be reached for now."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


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


def spell(command: Command, loaded: set[Script]) -> Command:
    """The command as Redis takes it. A script is sent whole the first time, and by its hash after that.

    redis-py's own cache asks SCRIPT EXISTS before every pipeline, which makes two round trips of each hop.
    `python -m tests.benchmarks.workers --only link` shows what that costs.
    """
    script = command[0]
    if not isinstance(script, Script):
        return command
    if script in loaded:
        return ("EVALSHA", script.sha, 0, *command[1:])
    loaded.add(script)
    return ("EVAL", script.source, 0, *command[1:])


def explain(error: redis.RedisError) -> SayagainError:
    """What a failure of Redis means to the caller. Only `Unavailable` and `busy` are worth another try."""
    said = str(error)
    if isinstance(error, redis.exceptions.OutOfMemoryError):
        return SayagainError("busy", "Redis is at its memory limit: try again when the queue has drained")
    if isinstance(error, _REFUSED_KINDS) or said.startswith(_REFUSED):
        return SayagainError(
            "redis_refused",
            f"Redis refused sayagain ({said}): check the user and password in SAYAGAIN_REDIS_URL, "
            "and the access rules in docs/queue.md",
        )
    if isinstance(error, _PASSING_KINDS) or said.startswith(_PASSING):
        return Unavailable(f"cannot use the Redis in SAYAGAIN_REDIS_URL ({said}): is `sayagain up` running?")
    advice = ": another program has written a key under `sayagain:`" if said.startswith("WRONGTYPE") else ""
    return SayagainError("redis_error", f"Redis failed a command ({said}){advice}")


class Link:
    """Safe to share between threads. No command is ever run twice, since a write may have taken effect."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            # Each thread that waits for a result holds a connection, and the caller decides how many do.
            self._pool = redis.ConnectionPool.from_url(url, max_connections=1 << 16, **OPTIONS)
        except ValueError as error:
            raise SayagainError("bad_setting", f"SAYAGAIN_REDIS_URL is not a Redis URL: {error}") from error
        self._loaded: set[Script] = set()
        self._clock_offset_s = 0.0

    def __call__(self, *command: Any) -> Any:
        return self.run(command)[0]

    def run(self, *commands: Command) -> list[Any]:
        try:
            replies = self._exchange(commands, self._loaded)
            for index, reply in enumerate(replies):
                if isinstance(reply, NoScriptError):  # Redis has restarted, and the script did not run.
                    self._loaded.clear()
                    replies[index] = reply = self._exchange((commands[index],), set())[0]
                if isinstance(reply, redis.RedisError):
                    raise reply
        except redis.RedisError as error:
            self._loaded.clear()
            raise explain(error) from error
        return replies

    def set_clock(self) -> None:
        self.timed()

    def timed(self, *commands: Command) -> list[Any]:
        """`run`, which also sets the clock."""
        asked_at = time.time()
        told, *replies = self.run(("TIME",), *commands)
        self.note_time(told, asked_at)
        return replies

    def note_time(self, told: list[bytes], asked_at: float) -> None:
        """Counted from the asking, a slow reply makes results seem older than they are, and never younger."""
        self._clock_offset_s = int(told[0]) + int(told[1]) / 1e6 - asked_at

    def now_s(self) -> float:
        """Redis's time, as of `set_clock`. Every deadline is on that clock, so hosts need not agree."""
        return time.time() + self._clock_offset_s

    def close(self) -> None:
        self._pool.disconnect(inuse_connections=False)

    def _exchange(self, commands: tuple[Command, ...], loaded: set[Script]) -> list[Any]:
        connection: Any = self._pool.get_connection()  # redis-py gives its methods no types.
        replies = []
        try:
            packed = connection.pack_commands([spell(command, loaded) for command in commands])
            connection.send_packed_command(packed, check_health=False)
            for _ in commands:
                try:
                    replies.append(connection.read_response())
                except redis.ResponseError as error:
                    replies.append(error)
        except BaseException:
            connection.disconnect()  # Or its next user would get these replies.
            raise
        finally:
            self._pool.release(connection)
        return replies
