"""The workers behind one Redis, as a `Backend`."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Self

from sayagain import limits
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.expiry import unless_expired
from sayagain.model import Manifest
from sayagain.queue import calls, keys
from sayagain.queue.calls import Feed, Inbox, Patience
from sayagain.queue.feeder import Feeder
from sayagain.queue.link import RETRY_S, Entry, Unavailable, entries
from sayagain.queue.live import PUSH, Receiver, Sender, too_many_streams
from sayagain.queue.messages import Options
from sayagain.queue.status import Status, read_status, stalled_stages
from sayagain.queue.teaching import RemoteLibrary
from sayagain.result import Result

_WINDOW = 96  # Files in flight: enough to fill every stage's batch.
_WINDOW_BYTES = 64 * limits.MIB
_LOOK_S = 0.5  # Between looks at the workers.
_POLL_S = 0.1  # Between looks at a thread that sends a stream.


class Client(RemoteLibrary):
    """Safe to share between threads. A call gives up after `timeout_s` with no answer."""

    def __init__(self, url: str, *, timeout_s: float = 60.0) -> None:
        super().__init__(url)
        self.timeout_s = timeout_s
        self._stalled: tuple[float, list[str]] = -math.inf, []  # when it was last asked, and the answer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    def ping(self) -> None:
        self.link("PING")

    def status(self) -> Status:
        return read_status(self.link)

    def manifest(self, vocab: str) -> Manifest:
        self._catalog.refresh()
        return self._catalog.newest(vocab)[1]

    def manifests(self) -> list[Manifest]:
        self._catalog.refresh()
        return [self._catalog.manifest(reference) for _, reference in sorted(self._catalog.models.items())]

    def recognize(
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
        """`live` audio was spoken `age_s` ago, and may expire. `name` becomes the result's `stream`."""
        options = calls.options(
            vocab, voters, name, noise_channel=noise_channel, id=id, live=live, age_s=age_s, private=private
        )
        (result,) = self._recognize_all([audio], options)
        return result

    def recognize_all(
        self,
        vocab: str,
        files: Iterable[bytes | str | Path],
        *,
        voters: Sequence[str] | None = None,
        noise_channel: int | None = None,
        private: bool = False,
    ) -> Iterator[Result]:
        options = calls.options(vocab, voters, noise_channel=noise_channel, private=private)
        return self._recognize_all(files, options)

    def listen(
        self,
        vocab: str,
        chunks: Iterable[bytes],
        pcm: PcmFormat,
        *,
        voters: Sequence[str] | None = None,
        live: bool = True,
        name: str | None = None,
        private: bool = False,
    ) -> Iterator[Result]:
        """`chunks` is read on another thread. `name` becomes each result's `stream`."""
        inbox, receiver, patience = Inbox(), Receiver(), self.patience()
        options = calls.options(vocab, voters, name, live=live, private=private, reply=f"{inbox.name}/0")
        feeder = Feeder(self.link, self.open_stream(pcm, options), chunks)
        with closing(feeder):
            while not receiver.ended:
                arrived = self._read(inbox, round(1000 * _POLL_S))
                for reply in arrived:
                    for result in receiver.take(reply):
                        yield calls.received(result, options, self.link.now_s())
                if arrived:
                    patience.renew()
                elif feeder.is_alive():
                    patience.extend()
                elif not feeder.ended and feeder.error is not None:
                    raise feeder.error
                patience.check()
        self._discard(inbox)
        if error := receiver.error or feeder.error:
            raise error

    def results(self, after: str = "$") -> Iterator[tuple[str, Result]]:
        """Every result with its entry id, for ever: from now on, from "0", or after an entry id.

        A command that is past its deadline when it is read comes as `expired`.
        """
        return self._follow(Feed(self.newest_result() if after == "$" else after))

    def newest_result(self) -> str:
        newest = entries(self.link("XREVRANGE", keys.RESULTS, "+", "-", "COUNT", 1))
        return newest[0].id.decode() if newest else "0"

    def open_stream(self, pcm: PcmFormat, options: Options) -> Sender:
        """Refuse now what the workers would refuse later."""
        from sayagain.vote import choose_voters

        choose_voters(self.manifest(options.vocab), options.voter_names)
        if self.link("HLEN", keys.OWNERS) >= limits.MAX_STREAMS:
            raise too_many_streams()
        sender = Sender(pcm, options, self.patience())
        self.link.timed(PUSH([sender.opening()]))
        return sender

    def patience(self) -> Patience:
        return Patience(self.timeout_s, self._stalled_stages)

    def _stalled_stages(self) -> list[str]:
        """Hundreds of calls may be waiting, most of all when the workers are behind. They share one look."""
        if time.monotonic() - self._stalled[0] > _LOOK_S:
            self._stalled = time.monotonic(), stalled_stages(self.link)
        return self._stalled[1]

    def _recognize_all(self, files: Iterable[bytes | str | Path], options: Options) -> Iterator[Result]:
        inbox, patience, waiting = Inbox(), self.patience(), enumerate(files)
        sent: dict[int, tuple[Options, int]] = {}  # in order, with their sizes
        done: dict[int, Result] = {}
        lost: SayagainError | None = None  # Once the workers are gone, each file need not wait to find out.
        while True:
            while len(sent) < _WINDOW and sum(size for _, size in sent.values()) < _WINDOW_BYTES:
                index, audio = next(waiting, (-1, b""))
                if index < 0:
                    break
                own = calls.addressed(options, audio, f"{inbox.name}/{index}")
                sent[index] = own, 0
                try:
                    if lost is not None:
                        raise lost
                    command = calls.submit(audio, own)
                    self.link.run(command)
                    sent[index] = own, len(command[-1])
                except SayagainError as error:
                    done[index] = calls.failed(own, error)
            if not sent:
                break
            patience.renew()
            try:
                while next(iter(sent)) not in done:
                    for reply in self._read(inbox):
                        done[int(reply.fields[b"to"])] = calls.decode_result(reply.fields[b"json"])
                        patience.renew()
                    patience.check()
            except SayagainError as error:
                done = {index: calls.failed(own, error) for index, (own, _) in sent.items()} | done
                lost = error if isinstance(error, Unavailable) else None
            while sent and (first := next(iter(sent))) in done:
                del sent[first]
                yield calls.received(done.pop(first), options, self.link.now_s())
        self._discard(inbox)

    def _follow(self, feed: Feed) -> Iterator[tuple[str, Result]]:
        patience = Patience(self.timeout_s, list)
        while True:
            try:
                batch = feed.take(*self.link.timed(*feed.read()))
            except Unavailable:
                time.sleep(RETRY_S)
                patience.check()
                continue
            for entry_id, result in batch:
                yield entry_id, unless_expired(result, self.link.now_s())
            patience.renew()

    def _read(self, inbox: Inbox, *block_ms: int) -> list[Entry]:
        try:
            return inbox.take(self.link.timed(*inbox.read(*block_ms))[1])
        except Unavailable:
            time.sleep(RETRY_S)
            return []

    def _discard(self, inbox: Inbox) -> None:
        with suppress(SayagainError):  # It expires by itself.
            self.link("UNLINK", inbox.key)
