"""Stage 3: extract an utterance's frames once, for all the recognizers."""

from msgspec.structs import replace

from sayagain.endpoint.utterance import Utterance
from sayagain.expiry import time_left_s
from sayagain.features.frames import extract
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.queue.messages import unpack
from sayagain_services.stages import Service
from sayagain_services.workers import rehearsal, steps
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import VOTERS_SHARE, Step


class Features(Worker):
    def connected(self) -> None:
        self.link.set_clock()

    def tick(self) -> None:
        self.link.set_clock()

    def handle(self, entry: Entry) -> Step:
        ticket, packed = self.ticket(entry), entry.fields[b"ticket"]
        utterance = unpack(entry.fields[b"body"], Utterance)
        heard, due_s = utterance.heard, None
        if not utterance.scorable:
            return steps.send(keys.BALLOTS, packed, heard)
        if ticket.live and ticket.expires_at is not None:
            if not time_left_s(
                ticket, self.link.now_s()
            ):  # Scoring it would only make the next one late too.
                return steps.send(keys.BALLOTS, packed, replace(heard, problem="expired"))
            due_s = ticket.heard_at + VOTERS_SHARE * (ticket.expires_at - ticket.heard_at)
        return steps.poll(ticket, extract(utterance), heard, due_s, waveform=False)


def run(service: Service) -> None:
    extract(rehearsal.utterance())
    Features(service).run()
