"""Stage 3: extract an utterance's frames once, for all the recognizers."""

from msgspec.structs import replace

from sayagain.endpoint.utterance import Utterance
from sayagain.features.frames import extract
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.queue.messages import unpack
from sayagain_services.stages import Service
from sayagain_services.workers import rehearsal, steps
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step

_VOTERS_SHARE = 0.5  # Of a live utterance's time. A vote without the slowest voter beats an expired one.


class Features(Worker):
    def tick(self) -> None:
        self.link.set_clock()

    def handle(self, entry: Entry) -> Step:
        ticket, packed = self.ticket(entry), entry.fields[b"ticket"]
        utterance = unpack(entry.fields[b"body"], Utterance)
        heard, due_s = utterance.heard, None
        if not utterance.scorable:
            return steps.send(keys.BALLOTS, packed, heard)
        if ticket.expires_at is not None:
            if self.link.now_s() > ticket.expires_at:  # Scoring it would only make the next one late too.
                return steps.send(keys.BALLOTS, packed, replace(heard, problem="expired"))
            due_s = ticket.received_s + _VOTERS_SHARE * (ticket.expires_at - ticket.received_s)
        return steps.poll(packed, extract(utterance), heard, list(ticket.voters), due_s)


def run(service: Service) -> None:
    extract(rehearsal.utterance())
    Features(service).run()
