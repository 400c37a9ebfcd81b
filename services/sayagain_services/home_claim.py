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
from sayagain.queue.link import Link
from sayagain.queue.scripts import Script
from sayagain_services import own_files

_RENEW_S = 1.0
_LAPSE_S = 15  # After its holder was killed. Long enough for a restart to take it up again.

_CLAIM, _RELEASE = Script("claim_home"), Script("release_home")


@contextmanager
def claimed(link: Link, home: Path, stopping: threading.Event) -> Iterator[None]:
    """Raises `other_home` on entry. If the claim is lost later, it sets `stopping` and raises on exit."""
    identity, place = _identity(home), f"{home} on {socket.gethostname()}".encode(errors="replace")
    left = threading.Event()

    def find_rival() -> bytes | None:
        found: bytes | None = link(*_CLAIM(identity=identity, place=place, lapse_s=_LAPSE_S))
        return found

    rival = find_rival()

    def renew() -> None:
        nonlocal rival
        while not (rival or left.wait(_RENEW_S)):
            with suppress(SayagainError):  # The workers report the loss of Redis.
                rival = find_rival()
        if rival:
            stopping.set()

    if not rival:
        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            left.set()
            thread.join(_RENEW_S)
            with suppress(SayagainError):
                link.run(_RELEASE(identity=identity))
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
