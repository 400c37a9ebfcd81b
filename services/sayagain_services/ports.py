"""Ports that several copies of sayagain on one machine do not fight over."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOPBACK = "127.0.0.1"


def free_port(preferred: int = 0) -> int:
    """`preferred` if nothing listens on it, or else one that the system picks."""
    try:
        with socket.create_server((_LOOPBACK, preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


@contextmanager
def claimed_port(preferred: int) -> Iterator[int]:
    """As `free_port`, for a server that takes a while to start.

    Holding the UDP port of the same number keeps other copies off it, and leaves TCP's to the server.
    """
    with socket.socket(type=socket.SOCK_DGRAM) as claim:
        try:
            claim.bind((_LOOPBACK, preferred))
        except OSError:
            preferred = 0
        yield free_port(preferred)


def is_listening(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False
