"""The client for asyncio. Any number of calls and streams share one reader and one writer."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

from sayagain.audio.signal import PcmFormat
from sayagain.backend import Enrollment, NewTake, Progress, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.model import Manifest
from sayagain.queue import calls
from sayagain.queue.async_link import AsyncLink
from sayagain.queue.calls import Inbox, Patience, Receiver, Sender
from sayagain.queue.catalog import Training
from sayagain.queue.client import Client
from sayagain.queue.link import RETRY_S, Command, Entry, Unavailable
from sayagain.queue.status import Status
from sayagain.result import Result

_QUIET_CHECK_S = 7  # Between looks at the workers, for each stream on which nothing is said.


class AsyncClient:
    """`Client`'s methods as coroutines, with `stream` in place of `listen`. Use it on one event loop.

    Changes to vocabularies wait on a thread, and call `progress` there.
    """

    def __init__(self, url: str, *, timeout_s: float = 60.0) -> None:
        self._sync = Client(url, timeout_s=timeout_s)
        self._url = url
        self._inbox = Inbox()
        self._tags = itertools.count()
        self._listeners: dict[bytes, asyncio.Queue[Entry]] = {}
        self._outbox: asyncio.Queue[tuple[Command, asyncio.Future[Any]]] = asyncio.Queue()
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
            with suppress(Unavailable):
                await asyncio.to_thread(self._sync.link, "UNLINK", self._inbox.key)
        self._sync.close()

    async def ping(self) -> None:
        await self._send(("PING",))

    async def status(self) -> Status:
        return await asyncio.to_thread(self._sync.status)

    async def vocabularies(self) -> list[VocabularyInfo]:
        return await asyncio.to_thread(self._sync.vocabularies)

    async def describe(self, vocab: str) -> VocabularyInfo:
        return await asyncio.to_thread(self._sync.describe, vocab)

    async def training(self, vocab: str) -> Training | None:
        return await asyncio.to_thread(self._sync.training, vocab)

    async def manifest(self, vocab: str) -> Manifest:
        return await asyncio.to_thread(self._sync.manifest, vocab)

    async def manifests(self) -> list[Manifest]:
        return await asyncio.to_thread(self._sync.manifests)

    async def enroll(
        self, vocab: str, takes: Iterable[NewTake], *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        return await _apart(self._sync.enroll, vocab, takes, wait=wait, progress=progress)

    async def import_archive(
        self, vocab: str, archive: bytes, *, wait: bool = True, progress: Progress | None = None
    ) -> Enrollment:
        return await _apart(self._sync.import_archive, vocab, archive, wait=wait, progress=progress)

    async def configure(
        self, vocab: str, changes: Mapping[str, Any], *, wait: bool = True, progress: Progress | None = None
    ) -> VocabularyInfo:
        return await _apart(self._sync.configure, vocab, changes, wait=wait, progress=progress)

    async def remove(self, vocab: str, command: str | None = None, take: str | None = None) -> None:
        await _apart(self._sync.remove, vocab, command, take)

    async def take_audio(self, vocab: str, command: str, take: str) -> bytes:
        return await _apart(self._sync.take_audio, vocab, command, take)

    async def export_archive(self, vocab: str) -> bytes:
        return await _apart(self._sync.export_archive, vocab)

    async def recognize(
        self,
        vocab: str,
        audio: bytes | str | Path,
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        id: str | None = None,
        live: bool = False,
        private: bool = False,
    ) -> Result:
        options = calls.options(vocab, voters, noise_channel=noise_channel, id=id, live=live, private=private)
        async with self._listening() as (address, replies):
            options = calls.addressed(options, audio, address)
            try:
                await self._send(calls.submit(audio, options))
                reply = await _next_reply(replies, self._sync.patience())
            except SayagainError as error:
                return calls.failed(options, error)
        return calls.decode_result(reply.fields[b"json"])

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
            options = calls.options(vocab, voters, live=live, private=private, reply=address)
            stream = AsyncStream(
                self, await asyncio.to_thread(self._sync.open_stream, name, pcm, options), replies
            )
            try:
                yield stream
            finally:
                await stream.abandon()

    async def newest_result(self) -> str:
        return await asyncio.to_thread(self._sync.newest_result)

    async def results(self, after: str = "$") -> AsyncIterator[tuple[str, Result]]:
        """Every result with its entry id, for ever: from now on, from "0", or after an entry id."""
        if after == "$":
            after = await self.newest_result()
        line, patience = AsyncLink(self._url), Patience(self._sync.timeout_s, list)
        try:
            while True:
                (reply,) = await line.run(calls.read_results(after))
                if isinstance(reply, SayagainError):
                    await asyncio.sleep(RETRY_S)
                    patience.check()
                    continue
                for entry_id, result in calls.parse_results(reply):
                    after = entry_id
                    yield entry_id, result
                patience.renew()
        finally:
            await line.close()

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[tuple[str, asyncio.Queue[Entry]]]:
        tag = next(self._tags)
        replies = self._listeners[b"%d" % tag] = asyncio.Queue()
        try:
            yield f"{self._inbox.name}/{tag}", replies
        finally:
            del self._listeners[b"%d" % tag]

    def _send(self, command: Command) -> asyncio.Future[Any]:
        if not self._tasks:
            self._tasks = [asyncio.create_task(self._write()), asyncio.create_task(self._read())]
        reply = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait((command, reply))
        return reply

    async def _write(self) -> None:
        """All that gathered during one round trip goes in the next, and its chunks in one script call."""
        line, batch = AsyncLink(self._url), []
        try:
            while True:
                batch = [await self._outbox.get()]
                batch += [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]
                chunks = [item for item in batch if item[0][0] is calls.PUSH]
                others = [item for item in batch if item[0][0] is not calls.PUSH]
                push = (
                    [calls.PUSH(*(part for command, _ in chunks for part in command[1:]))] if chunks else []
                )
                replies = await line.run(*(command for command, _ in others), *push)
                if chunks:
                    added = replies.pop()
                    replies += [added] * len(chunks) if isinstance(added, SayagainError) else added
                for (_, future), reply in zip(others + chunks, replies, strict=True):
                    _settle(future, reply)
        finally:
            for _, future in batch + [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]:
                _settle(future, Unavailable("the client was closed"))
            await line.close()

    async def _read(self) -> None:
        line = AsyncLink(self._url)
        try:
            while True:
                _, reply = await line.run(*self._inbox.read())
                if isinstance(reply, SayagainError):
                    await asyncio.sleep(RETRY_S)
                    continue
                for entry in self._inbox.take(reply):
                    if (listener := self._listeners.get(entry.fields[b"to"].partition(b"/")[0])) is not None:
                        listener.put_nowait(entry)
        finally:
            await line.close()


class AsyncStream:
    """Live PCM in, results out and in order. One task may send while another iterates."""

    def __init__(self, client: AsyncClient, sender: Sender, replies: asyncio.Queue[Entry]) -> None:
        self.name = sender.name
        self._client, self._sender, self._replies = client, sender, replies
        self._receiver = Receiver()
        self._sending = client._sync.patience()
        self._ended = False

    async def send(self, chunk: bytes) -> None:
        """An empty chunk ends the utterance at once."""
        for record in self._sender.chunks(chunk):
            await self._push(record, droppable=self._sender.live)

    async def end(self) -> None:
        """No more audio will come. Iteration stops after the last result."""
        if not self._ended:
            await self._push(self._sender.ending(), droppable=False)
            self._ended = True

    async def abandon(self) -> None:
        if not self._ended:
            self._ended = True
            with suppress(SayagainError):  # The workers close an idle stream by themselves.
                await self._client._send(calls.PUSH(*self._sender.ending()))

    async def __aiter__(self) -> AsyncIterator[Result]:
        sync = self._client._sync
        while not self._receiver.ended:
            reply = await _next_reply(self._replies, sync.patience(), lambda: self._ended)
            for result in self._receiver.take(reply):
                yield calls.unless_expired(result, sync.link.now_s())
        if self._receiver.error is not None:
            raise self._receiver.error

    async def _push(self, record: tuple[Any, ...], *, droppable: bool) -> None:
        while True:
            try:
                if await self._client._send(calls.PUSH(*record)):
                    self._sending.renew()
                    return
                if droppable:
                    raise calls.stream_is_full()
            except Unavailable:
                if droppable:  # Live audio cannot wait. The workers will report the gap.
                    await asyncio.to_thread(self._sending.check)
                    return
            await asyncio.sleep(calls.FULL_S)
            await asyncio.to_thread(self._sending.check)


def _settle(future: asyncio.Future[Any], reply: object) -> None:
    if future.done():  # Its caller was cancelled.
        return
    if isinstance(reply, SayagainError):
        future.set_exception(reply)
    else:
        future.set_result(reply)


async def _next_reply(
    replies: asyncio.Queue[Entry], patience: Patience, is_due: Callable[[], bool] = lambda: True
) -> Entry:
    while True:
        with suppress(TimeoutError):
            async with asyncio.timeout(1 if is_due() else _QUIET_CHECK_S):
                return await replies.get()
        if not is_due():
            patience.extend()
        await asyncio.to_thread(patience.check)


async def _apart[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run on a thread of its own: a wait for training must not use up the loop's few threads."""
    executor = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(executor.submit(function, *args, **kwargs))
    finally:
        executor.shutdown(wait=False)
