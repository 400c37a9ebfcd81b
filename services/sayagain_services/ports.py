"""Ports that nothing else on this machine takes while their server starts."""

import random
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sayagain.errors import SayagainError

_LOOPBACK = "127.0.0.1"

# Systems give ports from 32768 up to outgoing connections, and to any server that asks for port 0.
_UNASSIGNED = range(20_000, 30_000)
_TRIES = 200


@contextmanager
def claimed_port(preferred: int = 0) -> Iterator[int]:
    """`preferred` if it is free, or else a port that the system never hands out by itself.

    Holding the UDP port of the same number keeps other copies of sayagain off it, and leaves TCP's free.
    """
    for port in filter(None, [preferred, *random.SystemRandom().sample(_UNASSIGNED, _TRIES)]):
        with socket.socket(type=socket.SOCK_DGRAM) as claim:
            try:
                claim.bind((_LOOPBACK, port))
                socket.create_server((_LOOPBACK, port)).close()
            except OSError:
                continue
            yield port
            return
    raise SayagainError("no_port", f"cannot listen on any port of {_LOOPBACK}: is its interface up?")


def is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
