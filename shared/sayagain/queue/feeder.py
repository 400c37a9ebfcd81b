"""Sends a stream's chunks on a thread, so that results are read while the source blocks."""

import threading
import time
from collections.abc import Iterable

from sayagain.errors import SayagainError
from sayagain.queue.link import Link
from sayagain.queue.live import FULL_S, PUSH, Chunk, Sender


class Feeder(threading.Thread):
    def __init__(self, link: Link, sender: Sender, chunks: Iterable[bytes]) -> None:
        super().__init__(daemon=True)
        self._link, self._sender, self._chunks = link, sender, chunks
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
        for pcm in self._chunks:
            for chunk in self._sender.chunks(pcm):
                self._push(chunk)
            if self._closed:
                return

    def _send_end(self) -> None:
        self._push(self._sender.ending())
        self.ended = True

    def _push(self, chunk: Chunk) -> None:
        sender = self._sender
        while (
            not sender.is_delivered(chunk, self._try(chunk)) and not self._closed and sender.may_retry(chunk)
        ):
            time.sleep(FULL_S)

    def _try(self, chunk: Chunk) -> int | SayagainError:
        try:
            return int(self._link(*PUSH([chunk]))[0])
        except SayagainError as error:
            return error
