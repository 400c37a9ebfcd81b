"""A worker says once a second that it is alive. Its entries pass to others when it falls silent."""

import logging
import os
import secrets
import socket
import statistics
import threading
from collections import deque
from contextlib import suppress

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.messages import pack
from sayagain.queue.scripts import Script
from sayagain.queue.status import Worker

_BEAT_S = 1.0
_HUNG_BEATS = 60  # On one entry. Far more than the longest clip takes with the largest vocabulary.

_BEAT = Script("beat")

_log = logging.getLogger(__name__)


class Heartbeat:
    """It beats on a thread of its own, so a worker that is merely slow keeps its entries."""

    def __init__(self, link: Link, stage: str, metrics_port: int, metrics_host: str) -> None:
        self.stage = stage
        self.name = f"{stage}:{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self.handled = self.retries = 0
        self.working_s = 0.0
        self.in_hand: bytes | None = None  # the id of the entry being worked on
        self.latencies_s: deque[float] = deque(maxlen=100)
        self.voters: tuple[str, ...] = ()
        self._link = link
        self._metrics = f"{metrics_host}:{metrics_port}"
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        """Call this when the worker is ready for work."""
        self.beat()
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(_BEAT_S)
        with suppress(SayagainError):
            self._link.run(("ZREM", keys.PULSES, self.name), ("HDEL", keys.WORKERS, self.name))

    def beat(self, stuck_s: float = 0.0) -> None:
        latencies_s = self.latencies_s.copy()
        worker = Worker(
            name=self.name,
            stage=self.stage,
            host=socket.gethostname(),
            pid=os.getpid(),
            metrics=self._metrics,
            handled=self.handled,
            working_s=self.working_s,
            retries=self.retries,
            stuck_s=stuck_s,
            latency_ms=1000 * statistics.median(latencies_s) if latencies_s else None,
            voters=self.voters,
        )
        with suppress(Unavailable):  # The worker's own loop reports the loss of Redis.
            self._link.run(_BEAT(name=self.name, worker=pack(worker)))

    def _run(self) -> None:
        previous, beats = None, 0
        while not self._stopped.wait(_BEAT_S):
            entry = self.in_hand
            previous, beats = entry, beats + 1 if entry is not None and entry == previous else 0
            if beats >= _HUNG_BEATS:
                _log.error("hung on one entry, so exiting to be restarted", extra={"entry": str(entry)})
                os._exit(1)
            try:
                self.beat(beats * _BEAT_S)
            except SayagainError as error:
                _log.error("cannot give a heartbeat", extra={"cause": error.message})
