"""A Redis serves one home folder at a time.

A trainer with another folder would replace the published vocabularies, and a second `up` would take a share
of the commands to its own outlets. So both hold a claim on the Redis, and refuse to start without it.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sayagain.errors import SayagainError
from sayagain.queue.link import Link, Script
from sayagain_services import own_files

_KEY = "sayagain:home"  # hash: the folder's identity, and where it is
_RENEW_S = 1.0
_LAPSE_S = 15  # After its holder was killed. Long enough for a restart to take it up again.

# Like the heartbeats, the claim stays out of the append-only file. Returns the place of a rival.
_CLAIM = Script("""
local key, identity, place, lapse_s = unpack(ARGV)
local holder = redis.call('HMGET', key, 'identity', 'place')
if holder[1] and holder[1] ~= identity then return holder[2] end
redis.set_repl(redis.REPL_NONE)
redis.call('HSET', key, 'identity', identity, 'place', place)
redis.call('EXPIRE', key, lapse_s)
""")
_RELEASE = Script("""
local key, identity = unpack(ARGV)
if redis.call('HGET', key, 'identity') == identity then redis.call('DEL', key) end
""")


@contextmanager
def claimed(link: Link, home: Path, stopping: threading.Event) -> Iterator[None]:
    """Raises `other_home` on entry. If the claim is lost later, it sets `stopping` and raises on exit."""
    identity, place = _identity(home), f"{home} on {socket.gethostname()}".encode(errors="replace")
    left = threading.Event()

    def find_rival() -> bytes | None:
        found: bytes | None = link(_CLAIM, _KEY, identity, place, _LAPSE_S)
        return found

    def renew() -> None:
        nonlocal rival
        while not (rival or left.wait(_RENEW_S)):
            with suppress(SayagainError):  # The workers report the loss of Redis.
                rival = find_rival()
        if rival:
            stopping.set()

    if not (rival := find_rival()):
        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            left.set()
            thread.join(_RENEW_S)
            with suppress(SayagainError):
                link(_RELEASE, _KEY, identity)
    if rival:
        raise SayagainError(
            "other_home",
            f"the Redis in SAYAGAIN_REDIS_URL already serves the home folder {rival.decode(errors='replace')}"
            f", and cannot serve {home} too: unset SAYAGAIN_REDIS_URL to start a private Redis, or stop the "
            f"other sayagain (if it was killed, wait {_LAPSE_S} s)",
        )


def _identity(home: Path) -> str:
    """The same wherever the folder is mounted, and different for a copy of it."""
    name = "run/identity"
    return f"{own_files.secret(home, name)}:{(home / name).stat().st_ino}"
