"""The commands that one outlet has yet to deliver, and the order in which they are tried.

A command waits for earlier ones only during their head start. Once it is delivered, earlier commands of its
vocabulary are given up: a "forward" that failed must not arrive after the "stop" that followed it.
"""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Literal

from prometheus_client import Counter

from sayagain.delivery.outlet import HEAD_START_S, Delivery, Expired, Outlet, Refused, in_background
from sayagain.result import Result

logger = logging.getLogger(__name__)

SENDS = Counter("sayagain_outlet_sends", "Attempts to pass a command on", ["outlet", "outcome"])

Outcome = Literal["delivered", "failed", "expired", "refused", "overtaken", "removed"]


@dataclass
class _Waiting:
    delivery: Delivery
    ahead_until: float = field(default_factory=lambda: time.monotonic() + HEAD_START_S)
    attempt: Future[None] | None = None


class Backlog:
    def __init__(self, outlet: Outlet, is_removed: Callable[[Result], bool]) -> None:
        self._outlet, self._is_removed = outlet, is_removed
        self._waiting: dict[str, _Waiting] = {}
        self.settled: list[str] = []  # entries that need no further attempt; the caller empties it

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, entry: str) -> bool:
        return entry in self._waiting

    def add(self, delivery: Delivery) -> None:
        self._waiting[delivery.entry] = _Waiting(delivery)

    def try_all(self) -> None:
        """One attempt at each command, the oldest first. An attempt that outlasts this call goes on."""
        patient_until = time.monotonic() + HEAD_START_S
        for waiting in list(self._waiting.values()):
            if waiting.attempt is None:
                if self._is_removed(waiting.delivery.result):
                    self._record(waiting, "removed")
                    continue
                waiting.attempt = in_background(partial(self._outlet.send, waiting.delivery))
                wait([waiting.attempt], max(0, patient_until - time.monotonic()))
            if self._collect(waiting) == "failed" and time.monotonic() < waiting.ahead_until:
                return  # One stumble of the receiver should cost no command.

    def _collect(self, waiting: _Waiting) -> Outcome | None:
        """The outcome of its attempt, if that has ended."""
        if waiting.attempt is None or not waiting.attempt.done():
            return None
        attempt, waiting.attempt = waiting.attempt, None
        try:
            attempt.result()
        except Expired:
            return self._record(waiting, "expired")
        except Refused as error:
            return self._record(waiting, "refused", error)
        except OSError as error:
            return self._record(waiting, "failed", error)
        for earlier in list(takewhile(lambda each: each is not waiting, self._waiting.values())):
            if earlier.delivery.result.vocab == waiting.delivery.result.vocab:
                earlier.delivery.withdrawn = True  # Its attempt may still be connecting.
                self._record(earlier, "overtaken")
        return self._record(waiting, "delivered")

    def _record(self, waiting: _Waiting, outcome: Outcome, cause: Exception | None = None) -> Outcome:
        entry, outlet = waiting.delivery.entry, self._outlet.name
        SENDS.labels(outlet, outcome).inc()
        if outcome != "delivered":
            about = {"id": waiting.delivery.result.id or entry, "outlet": outlet, "outcome": outcome}
            logger.warning("a command was not confirmed", extra=about | {"cause": str(cause or "")})
        if outcome != "failed":
            del self._waiting[entry]
            self.settled.append(entry)
        return outcome
