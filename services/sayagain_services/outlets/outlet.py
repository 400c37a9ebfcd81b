"""What the relay asks of a place that commands go to."""

import time
from dataclasses import dataclass
from typing import Protocol

TIMEOUT_S = 5.0
"""A receiver that is silent for this long counts as down, and the command is tried again."""


class Expired(Exception):
    """It is too late to send this command."""


class Refused(Exception):
    """The receiver answered, and will never take this command."""


@dataclass(frozen=True)
class Delivery:
    vocab: str
    command: str
    body: bytes
    deadline: float  # Unix time by this host's clock; infinite for a file

    def time_left_s(self) -> float:
        """Raises `Expired` if there is none. Call it last thing before the bytes leave."""
        if (left_s := self.deadline - time.time()) <= 0:
            raise Expired
        return left_s


class Outlet(Protocol):
    name: str

    def send(self, delivery: Delivery) -> None:
        """Return once the receiver has confirmed the command. `OSError` means: try again."""

    def close(self) -> None: ...
