"""Stage 1: decode the files that clients push, let them in no faster than they are answered, or say busy."""

import time

from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.decode import decode
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import RETRY_S, Entry, entries
from sayagain.queue.messages import claimed_ticket, pack, parse_options
from sayagain.queue.scripts import Script
from sayagain.queue.status import server_info
from sayagain_services import metrics
from sayagain_services.stages import Service
from sayagain_services.workers import steps
from sayagain_services.workers.admission import admit, pushed_at
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step

BUSY_SHARE = 0.5  # Of Redis's memory. The rest is for decoded audio, live streams, results and requests.

_FULL_S = 0.01  # Between looks at a pipeline that is full.
_NEWS_S = 2.0  # The longest that an entry waits for the trainer to notice a new vocabulary.
_SHED_BATCH = 32

_IN_FLIGHT, _TIDY = Script("in_flight"), Script("tidy")


class Capture(Worker):
    batch = 8  # Files may be large, and their samples larger.
    tick_s = 0.5
    pins_models = True

    def connected(self) -> None:
        self.link.set_clock()

    def handle(self, entry: Entry) -> Step | None:
        options = parse_options(entry.fields)
        if b"audio" not in entry.fields:
            raise SayagainError("bad_entry", "the queue entry has no `audio` field: put an audio file there")
        if self.catalog.generation is None or (
            options.vocab not in self.catalog.models and self._is_news(entry)
        ):
            return None
        heard_at = pushed_at(entry, self.link.now_s(), self.drained_at) - options.age_s
        named = options if options.id is not None else replace(options, id=entry.id.decode())
        ticket = admit(self.catalog, self.service.config, named, heard_at, live=bool(options.live))
        audio = decode(entry.fields[b"audio"], options.noise_channel, name=options.file or "the audio")
        return steps.send(keys.CLIPS, pack(ticket), audio)

    def may_read(self) -> bool:
        """A backlog waits here, where it is smallest and where live streams do not queue behind it."""
        if self.catalog.generation is None and not self.catalog.refresh():
            time.sleep(RETRY_S)  # Redis is new or came back empty, and the trainer is about to publish.
            return False
        if self.in_flight >= self.service.config.window:
            time.sleep(_FULL_S)
            self.in_flight = self.link(*_IN_FLIGHT())
            return False
        return True

    def tick(self) -> None:
        """Refuse the newest entries while memory is short. The oldest, which were accepted, are kept."""
        backlog = self.link.timed(_TIDY())[0] - self.service.config.window
        busy = SayagainError("busy", "the queue is full: try again when it has drained")
        while backlog > 0 and self._is_short_of_memory():
            newest = entries(
                self.link("XREVRANGE", keys.CAPTURE, "+", "-", "COUNT", min(backlog, _SHED_BATCH))
            )
            tickets = {entry.id: claimed_ticket(*entry) for entry in newest}
            self.write([(key, steps.answer(t, t.failure(busy), "shed")) for key, t in tickets.items()])
            backlog -= _SHED_BATCH

    def _is_short_of_memory(self) -> bool:
        memory = server_info(self.link, "memory")
        limit_bytes = int(memory["maxmemory"]) or self.service.config.redis_memory_mb * limits.MIB
        return int(memory["used_memory"]) > BUSY_SHARE * limit_bytes

    def _is_news(self, entry: Entry) -> bool:
        """Whether its vocabulary may be one that was enrolled a moment ago, and is not published yet."""
        scanned_ms, generation, (now_s, _) = self.link.run(
            ("GET", keys.SCANNED), ("GET", keys.GENERATION), ("TIME",)
        )
        unseen = int(scanned_ms or 0) / 1000 < entry.time_s and abs(int(now_s) - entry.time_s) < _NEWS_S
        return unseen or generation != self.catalog.generation


def run(service: Service) -> None:
    metrics.expect_busy()
    Capture(service).run()
