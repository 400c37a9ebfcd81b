"""What every way of sending a command has in common."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import quote

import msgspec

from sayagain import expiry
from sayagain.result import Result

TIMEOUT_S = expiry.FILE_DEADLINE_S
"""How long an answer is awaited. By then the command has expired, so a slow receiver never gets it twice."""

HEAD_START_S = 0.4
"""How long a command may wait for earlier ones. It keeps their order, and leaves most of the deadline."""


class Expired(Exception):
    """It is too late to send this command."""


class Refused(Exception):
    """This command will never be taken, so trying again is useless."""


@dataclass
class Delivery:
    result: Result
    entry: str  # Clients may reuse an id, so it takes this to tell a second delivery from a second command.
    now_s: Callable[[], float]  # the clock that stamped the result
    withdrawn: bool = False

    @property
    def body(self) -> bytes:
        names = {"id": self.result.id or self.entry, "entry": self.entry}
        return msgspec.json.encode(msgspec.json.decode(self.result.to_json()) | names)

    def time_left_s(self) -> float:
        """Raises `Expired` if there is none. Call it last thing before the bytes leave."""
        left_s = expiry.time_left_s(self.result, self.now_s())
        if self.withdrawn or not left_s:
            raise Expired("it was too late to be safe")
        return left_s


class Outlet(Protocol):
    name: str

    def send(self, delivery: Delivery) -> None:
        """Return once the receiver has confirmed it. `OSError` means: try again. Threads may call at once."""

    def close(self) -> None: ...


def topic_level(name: str) -> str:
    """A name as exactly one level of a topic: what MQTT reserves or forbids is percent-encoded."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """An executor would make this wait for a free thread, and the program's exit wait for this."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
