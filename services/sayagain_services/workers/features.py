"""Stage 3: extract an utterance's frames once, for all the recognizers."""

from msgspec.structs import replace

from sayagain.endpoint.utterance import Utterance
from sayagain.expiry import time_left_s
from sayagain.features.frames import PackedFrames, extract_packed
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
        ticket, fields = self.ticket(entry), entry.fields
        # A voter's dead letter comes back with its frames, and with its audio only if that was needed.
        frames = unpack(fields[b"frames"], PackedFrames) if b"frames" in fields else None
        utterance = frames.utterance if frames else unpack(fields[b"body"], Utterance)
        heard, due_s = utterance.heard, None
        if not (frames or utterance.scorable):
            return steps.send(keys.BALLOTS, fields[b"ticket"], heard)
        if ticket.live and ticket.expires_at is not None:
            if not time_left_s(ticket, self.link.now_s()):  # Scoring it would only make the next one late.
                return steps.send(keys.BALLOTS, fields[b"ticket"], replace(heard, problem="expired"))
            due_s = ticket.heard_at + VOTERS_SHARE * (ticket.expires_at - ticket.heard_at)
        waveform = self.catalog.manifest(ticket.model).reads_waveform and bool(fields[b"body"])
        frames = frames or extract_packed(utterance, waveform=False)
        return steps.poll(ticket, frames, heard, due_s, waveform=waveform)


def run(service: Service) -> None:
    extract_packed(rehearsal.utterance())
    Features(service).run()
