"""Sends a stream's chunks on a thread, so that results are read while the source blocks."""

import threading
import time
from collections.abc import Iterable
from typing import Any

from sayagain.queue import calls
from sayagain.queue.calls import Patience, Sender
from sayagain.queue.link import Link, Unavailable


class Feeder(threading.Thread):
    def __init__(self, link: Link, patience: Patience, sender: Sender, chunks: Iterable[bytes]) -> None:
        super().__init__(daemon=True)
        self._link, self._patience = link, patience
        self._sender, self._chunks = sender, chunks
        self._closed = False
        self.ended = False
        self.error: BaseException | None = None
        self.start()

    def run(self) -> None:
        for step in (self._send_chunks, self._send_end):
            try:
                step()
            except BaseException as error:
                self.error = self.error or error

    def close(self) -> None:
        self._closed = True
        self.join(1.0)  # Unless the source blocks, it is not read after `listen` returns.

    def _send_chunks(self) -> None:
        for chunk in self._chunks:
            for record in self._sender.chunks(chunk):
                self._push(record, droppable=self._sender.live)
            if self._closed:
                return

    def _send_end(self) -> None:
        self._push(self._sender.ending(), droppable=False)
        self.ended = True

    def _push(self, record: tuple[Any, ...], *, droppable: bool) -> None:
        while True:
            try:
                if self._link(calls.PUSH, *record)[0]:
                    self._patience.renew()
                    return
                if droppable:
                    raise calls.stream_is_full()
            except Unavailable:
                if droppable:  # Live audio cannot wait. The workers will report the gap.
                    self._patience.check()
                    return
            if self._closed:
                return
            time.sleep(calls.FULL_S)
            self._patience.check()
