"""Carry commands from the results stream to an outlet.

Each outlet has its own consumer group and thread, so a dead receiver holds up nothing but its own commands.
A result is acknowledged only once it needs no further attempt, so a relay that crashed takes up where it
left off. After any other start, what is in the stream was said while the outlet was off, and is skipped.
"""

import logging
import threading
from contextlib import closing, suppress

import msgspec

from sayagain import expiry
from sayagain.delivery.outlet import Delivery, Outlet
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import BLOCK_MS, Link, pairs
from sayagain.queue.scripts import Script
from sayagain.queue.status import server_info
from sayagain.result import Result
from sayagain_services.outage import Outage
from sayagain_services.outlets.backlog import Backlog

logger = logging.getLogger(__name__)

FIRST_PAUSE_MS = 50  # Between attempts. It doubles...
LONGEST_PAUSE_MS = 500  # ...up to this, which is how long a receiver that is back may wait.

_JOIN = Script("join_outlet")


class Relay:
    def __init__(self, link: Link, outlet: Outlet, stopping: threading.Event) -> None:
        self._link, self._outlet, self._stopping = link, outlet, stopping
        self._group = f"outlet-{outlet.name}"
        self._catalog = Catalog(link)
        self._backlog = Backlog(outlet, self._is_removed)
        self._joined = False
        self._taken: dict[str, Result] = {}  # until they expire: a Redis that was set back shows them again

    def run(self) -> None:
        outage = Outage()
        with closing(self._outlet):
            while not self._stopping.is_set():
                with outage:
                    self._follow()
        with suppress(SayagainError):  # If Redis is gone, its next run has another id.
            self._link("XGROUP", "DESTROY", keys.RESULTS, self._group)

    def _follow(self) -> None:
        run_id = server_info(self._link, "server")["run_id"]
        self._link.run(_JOIN(group=self._group, run_id=run_id, starting=int(not self._joined)))
        self._joined = True
        position, pause_ms = (
            "0",
            FIRST_PAUSE_MS,
        )  # First what was read but not acknowledged; then what is new.
        while not self._stopping.is_set():
            block_ms = pause_ms if self._backlog else BLOCK_MS
            read = ("XREADGROUP", "GROUP", self._group, "relay", "BLOCK", block_ms, "STREAMS")
            reply = self._link(*read, keys.RESULTS, position)
            batch = [entry for _, found in reply or [] for entry in found]
            position, pause_ms = ">", FIRST_PAUSE_MS if batch else min(2 * pause_ms, LONGEST_PAUSE_MS)
            if batch or self._backlog:
                self._take(batch)
                self._link.set_clock()
                self._catalog.refresh()
                self._backlog.try_all()
            if settled := self._backlog.settled:
                self._link("XACK", keys.RESULTS, self._group, *settled)
                settled.clear()

    def _take(self, batch: list[tuple[bytes, list[bytes] | None]]) -> None:
        now_s = self._link.now_s
        for entry_id, fields in batch:
            entry = entry_id.decode()
            try:  # An entry that was read and then trimmed comes back without its fields.
                result = msgspec.json.decode(pairs(fields or [])[b"json"], type=Result)
            except KeyError, msgspec.DecodeError, UnicodeDecodeError:
                logger.warning("skipped an entry that is no result, or no longer kept", extra={"id": entry})
                result = Result()
            if result.command is not None and entry not in self._taken:
                self._taken[entry] = result
                self._backlog.add(Delivery(result, entry, now_s))
            elif entry not in self._backlog:
                self._backlog.settled.append(entry)
        self._taken = {
            entry: each for entry, each in self._taken.items() if expiry.time_left_s(each, now_s())
        }

    def _is_removed(self, result: Result) -> bool:
        if self._catalog.generation is None:  # The trainer has yet to fill a Redis that came back empty.
            return False
        reference = self._catalog.models.get(result.vocab or "")
        return reference is None or result.command not in self._catalog.manifest(reference).commands
