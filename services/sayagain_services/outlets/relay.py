"""Carry commands from the results stream to an outlet.

Each outlet has its own consumer group and thread, so a dead receiver holds up nothing but its own commands.
A result is acknowledged only once it is delivered, refused or expired: a restart takes up where it left off.
"""

import logging
import math
import signal
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import msgspec
from prometheus_client import Counter

from sayagain.queue import keys
from sayagain.queue.link import Entry, Link, Script, pairs
from sayagain.result import Result
from sayagain_services.outage import Outage
from sayagain_services.outlets.outlet import Delivery, Expired, Outlet, Refused

logger = logging.getLogger(__name__)

BLOCK_MS = 1_000  # How long a stop may go unnoticed.
FIRST_PAUSE_S = 0.05  # Doubles with each failure...
LONGEST_PAUSE_S = 2.0  # ...up to this, which is how long a receiver that is back may wait.

SENDS = Counter("sayagain_outlet_sends", "Attempts to pass a command on", ["outlet", "outcome"])

# The group is usually there already, which Redis calls an error.
_JOIN = Script("redis.pcall('XGROUP', 'CREATE', $RESULTS, ARGV[1], ARGV[2], 'MKSTREAM')")


class Relay:
    def __init__(self, link: Link, outlet: Outlet, stopping: threading.Event) -> None:
        self._link = link
        self._outlet = outlet
        self._stopping = stopping
        self._group = f"outlet-{outlet.name}"
        # Where a new group begins. What was said before the outlet was set up is not for it to act on;
        # what reached a Redis that came back empty is.
        self._since = b"$"

    def run(self) -> None:
        outage = Outage()
        try:
            while not self._stopping.is_set():
                with outage:
                    self._follow()
        finally:
            self._stopping.set()  # A fault here ends the process, so that it is started again.
            self._outlet.close()

    def _follow(self) -> None:
        self._link(_JOIN, self._group, self._since)
        if self._since == b"$":
            self._link.set_clock()
            self._since = b"%d" % (1000 * self._link.now_s())
        read = ("XREADGROUP", "GROUP", self._group, "relay", "COUNT", 100, "BLOCK", BLOCK_MS, "STREAMS")
        position = "0"  # First what was read but not acknowledged; then ">", what is new.
        while not self._stopping.is_set():
            reply = self._link(*read, keys.RESULTS, position)
            # An entry that was read and then trimmed comes back without its fields.
            batch = [Entry(at, pairs(fields or [])) for _, found in reply or [] for at, fields in found]
            if batch:
                self._link.set_clock()
            else:
                position = ">"
            for entry in batch:
                if not self._settle(entry):
                    return
                self._since = entry.id
                self._link("XACK", keys.RESULTS, self._group, entry.id)

    def _settle(self, entry: Entry) -> bool:
        """False if the relay was stopped first."""
        try:
            result = msgspec.json.decode(entry.fields[b"json"], type=Result)
        except KeyError, msgspec.DecodeError, UnicodeDecodeError:
            logger.warning(
                "skipped an entry that is no result, or no longer kept", extra={"id": entry.id.decode()}
            )
            return True
        if result.command is None:
            return True
        # Clients may reuse an id, so it takes the entry to tell a second delivery from a second command.
        names = {"id": result.id or entry.id.decode(), "entry": entry.id.decode()}
        body = msgspec.json.encode(msgspec.json.decode(result.to_json()) | names)
        left_s = math.inf if result.expires_at is None else result.expires_at - self._link.now_s()
        delivery = Delivery(result.vocab or "", result.command, body, time.time() + left_s)
        pause_s = FIRST_PAUSE_S
        while not self._stopping.is_set():
            if self._attempt(delivery, names["id"]) != "failed":
                return True
            self._stopping.wait(pause_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)
        return False

    def _attempt(self, delivery: Delivery, result_id: str) -> str:
        try:
            delivery.time_left_s()
            self._outlet.send(delivery)
            outcome = "delivered"
        except (Expired, Refused, OSError) as error:
            outcome = {Expired: "expired", Refused: "refused"}.get(type(error), "failed")
            about = {"id": result_id, "outlet": self._outlet.name, "outcome": outcome, "cause": str(error)}
            logger.warning("a command was not delivered", extra=about)
        SENDS.labels(self._outlet.name, outcome).inc()
        return outcome


def serve(redis_url: str, outlets: Sequence[Outlet]) -> None:
    link, stopping = Link(redis_url), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with ThreadPoolExecutor(len(outlets)) as threads:
        for running in [threads.submit(Relay(link, outlet, stopping).run) for outlet in outlets]:
            running.result()
