"""The client for asyncio. Any number of calls and streams share one reader and one writer."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.expiry import unless_expired
from sayagain.model import Manifest
from sayagain.queue import calls
from sayagain.queue.async_link import AsyncLink
from sayagain.queue.async_teaching import AsyncTeaching
from sayagain.queue.calls import Feed, Inbox, Patience
from sayagain.queue.client import Client
from sayagain.queue.link import RETRY_S, Command, Entry, Unavailable
from sayagain.queue.live import FULL_S, PUSH, Chunk, Receiver, Sender
from sayagain.queue.status import Status
from sayagain.result import Result

type _Replies = asyncio.Queue[Entry | SayagainError]

_AHEAD = 16  # Live chunks that one stream may have on their way before `send` waits.
# With many streams it pays to let their chunks gather, since a round trip costs as much as ten of them.
_GATHER_S, _GATHER_EACH_S = 0.01, 0.000_05
_QUIET_CHECK_S = 7  # Between looks at the workers, for each stream on which nothing is said.


class AsyncClient(AsyncTeaching):
    """`Client`'s methods as coroutines, with `stream` in place of `listen`. Use it on one event loop."""

    def __init__(self, url: str, *, timeout_s: float = 60.0) -> None:
        self._sync = Client(url, timeout_s=timeout_s)
        super().__init__(self._sync)
        self._url = url
        self._inbox = Inbox()
        self._tags = itertools.count()
        self._listeners: dict[bytes, _Replies] = {}
        self._outbox: asyncio.Queue[tuple[Command | Chunk, asyncio.Future[Any]]] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        tasks, self._tasks = self._tasks, []
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if tasks:
            with suppress(SayagainError):
                await asyncio.to_thread(self._sync.link, "UNLINK", self._inbox.key)
        self._sync.close()

    async def ping(self) -> None:
        await self._call(("PING",))

    async def status(self) -> Status:
        return await asyncio.to_thread(self._sync.status)

    async def manifest(self, vocab: str) -> Manifest:
        return await asyncio.to_thread(self._sync.manifest, vocab)

    async def manifests(self) -> list[Manifest]:
        return await asyncio.to_thread(self._sync.manifests)

    async def recognize(
        self,
        vocab: str,
        audio: bytes | str | Path,
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        id: str | None = None,
        live: bool = False,
        age_s: float = 0.0,
        name: str | None = None,
        private: bool = False,
    ) -> Result:
        options = calls.options(
            vocab, voters, name, noise_channel=noise_channel, id=id, live=live, age_s=age_s, private=private
        )
        async with self._listening() as (address, replies):
            options = calls.addressed(options, audio, address)
            try:
                await self._call(calls.submit(audio, options))
                reply = await _next_reply(replies, self._sync.patience())
            except SayagainError as error:
                return calls.failed(options, error)
        return calls.received(calls.decode_result(reply.fields[b"json"]), options, self._sync.link.now_s())

    @asynccontextmanager
    async def stream(
        self,
        vocab: str,
        pcm: PcmFormat,
        *,
        voters: Sequence[str] | None = None,
        live: bool = True,
        name: str | None = None,
        private: bool = False,
    ) -> AsyncIterator[AsyncStream]:
        """Pass `live=False` for a recording: its commands never expire, and `send` waits for the workers."""
        async with self._listening() as (address, replies):
            options = calls.options(vocab, voters, name, live=live, private=private, reply=address)
            stream = AsyncStream(self, await asyncio.to_thread(self._sync.open_stream, pcm, options), replies)
            try:
                yield stream
            finally:
                await stream.abandon()

    async def newest_result(self) -> str:
        return await asyncio.to_thread(self._sync.newest_result)

    async def results(self, after: str = "$") -> AsyncIterator[tuple[str, Result]]:
        feed, link = Feed(await self.newest_result() if after == "$" else after), self._sync.link
        line, patience = AsyncLink(self._url), Patience(self._sync.timeout_s, list)
        try:
            while True:
                try:
                    batch = feed.take(*await self._timed(line, *feed.read()))
                except Unavailable:
                    await asyncio.sleep(RETRY_S)
                    patience.check()
                    continue
                for entry_id, result in batch:
                    yield entry_id, unless_expired(result, link.now_s())
                patience.renew()
        finally:
            await line.close()

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[tuple[str, _Replies]]:
        tag = next(self._tags)
        replies = self._listeners[b"%d" % tag] = asyncio.Queue()
        try:
            yield f"{self._inbox.name}/{tag}", replies
        finally:
            del self._listeners[b"%d" % tag]

    async def _call(self, command: Command) -> None:
        if isinstance(reply := await self._send(command), SayagainError):
            raise reply

    def _send(self, item: Command | Chunk) -> asyncio.Future[Any]:
        """Its reply, or the error that stands for it."""
        if not self._tasks:
            self._tasks = [asyncio.create_task(self._write()), asyncio.create_task(self._read())]
        reply = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait((item, reply))
        return reply

    async def _write(self) -> None:
        """All that gathered during one round trip goes in the next, and its chunks in one script call."""
        line, batch = AsyncLink(self._url), []
        try:
            while True:
                batch = [await self._outbox.get()]
                gather_s = min(_GATHER_S, _GATHER_EACH_S * len(self._listeners))
                if gather_s > 0.001 and isinstance(first := batch[0][0], dict) and first["fleeting"]:
                    await asyncio.sleep(gather_s)
                batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
                chunks = {future: item for item, future in batch if isinstance(item, dict)}
                others = {future: item for item, future in batch if isinstance(item, tuple)}
                replies = await line.run(*others.values(), *([PUSH(chunks.values())] if chunks else []))
                if chunks:
                    added = replies.pop()
                    replies += [added] * len(chunks) if isinstance(added, SayagainError) else added
                for future, reply in zip([*others, *chunks], replies, strict=True):
                    _settle(future, reply)
        finally:
            for _, future in batch + [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]:
                _settle(future, Unavailable("the client was closed"))
            await line.close()

    async def _read(self) -> None:
        line = AsyncLink(self._url)
        try:
            while True:
                try:
                    _, reply = await self._timed(line, *self._inbox.read())
                except SayagainError as error:
                    if not isinstance(error, Unavailable):
                        for listener in self._listeners.values():
                            listener.put_nowait(error)
                    await asyncio.sleep(RETRY_S)
                    continue
                for entry in self._inbox.take(reply):
                    if (tag := entry.fields[b"to"].partition(b"/")[0]) in self._listeners:
                        self._listeners[tag].put_nowait(entry)
        finally:
            await line.close()

    async def _timed(self, line: AsyncLink, *commands: Command) -> list[Any]:
        """As `Link.timed`."""
        asked_at = time.time()
        replies = await line.run(("TIME",), *commands)
        for reply in replies:
            if isinstance(reply, SayagainError):
                raise reply
        self._sync.link.note_time(replies[0], asked_at)
        return replies[1:]


class AsyncStream:
    """Live PCM in, results out and in order. One task may send while another iterates."""

    def __init__(self, client: AsyncClient, sender: Sender, replies: _Replies) -> None:
        self.name = sender.name
        self._client, self._sender, self._replies = client, sender, replies
        self._receiver = Receiver()
        self._ended = False
        self._ahead: deque[tuple[Chunk, asyncio.Future[Any]]] = deque()

    async def send(self, chunk: bytes) -> None:
        """An empty chunk ends the utterance at once."""
        for piece in self._sender.chunks(chunk):
            await self._push(piece)

    async def end(self) -> None:
        """No more audio will come. Iteration stops after the last result."""
        if not self._ended:
            await self._push(self._sender.ending())
            self._ended = True

    async def abandon(self) -> None:
        if not self._ended:
            self._ended = True
            await self._client._send(
                self._sender.ending()
            )  # If this fails, the workers close an idle stream.

    async def __aiter__(self) -> AsyncIterator[Result]:
        sync = self._client._sync
        while not self._receiver.ended:
            reply = await _next_reply(self._replies, sync.patience(), lambda: self._ended)
            for result in self._receiver.take(reply):
                yield calls.received(result, self._sender.options, sync.link.now_s())
        if self._receiver.error is not None:
            raise self._receiver.error

    async def _push(self, chunk: Chunk) -> None:
        """A live chunk is never sent again, so its reply can be read when a later one is sent."""
        self._ahead.append((chunk, self._client._send(chunk)))
        most = _AHEAD if chunk["fleeting"] else 0
        while self._ahead and (len(self._ahead) > most or self._ahead[0][1].done()):
            chunk, reply = self._ahead.popleft()
            while not self._sender.is_delivered(chunk, await reply):
                if not await asyncio.to_thread(self._sender.may_retry, chunk):
                    break
                await asyncio.sleep(FULL_S)
                reply = self._client._send(chunk)


def _settle(future: asyncio.Future[Any], reply: object) -> None:
    if not future.done():  # Or its caller was cancelled.
        future.set_result(reply)


async def _next_reply(
    replies: _Replies, patience: Patience, is_due: Callable[[], bool] = lambda: True
) -> Entry:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(1 if is_due() else _QUIET_CHECK_S):
                reply = await replies.get()
            if isinstance(reply, SayagainError):
                raise reply
            return reply
        if not is_due():
            patience.extend()
        await asyncio.to_thread(patience.check)
