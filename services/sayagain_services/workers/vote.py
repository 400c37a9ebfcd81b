"""Stage 5: decide each closed ballot, and close those that have waited long enough for a voter."""

import time
from contextlib import suppress

from msgspec.structs import replace

from sayagain.endpoint.utterance import Heard
from sayagain.errors import SayagainError
from sayagain.expiry import unless_expired
from sayagain.model import Manifest
from sayagain.queue.link import Entry
from sayagain.queue.messages import Ticket, unpack
from sayagain.queue.scripts import Script
from sayagain.queue.status import live_workers
from sayagain.settings import VOTERS, Voter
from sayagain.vote import decide
from sayagain.voters.base import Scores
from sayagain_services import metrics
from sayagain_services.stages import Service
from sayagain_services.workers import steps
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step

_ROLL_CALL_S = 1.0  # Heartbeats come no faster.
_HURRIED_TICK_S = 0.1  # While a voter is away, every result waits for a sweep.

_SWEEP = Script("sweep")


class Vote(Worker):
    batch = 32
    tick_s = 0.25
    pins_models = True

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._voters_of: dict[str, tuple[Voter, ...]] = {}  # for each published model

    def connected(self) -> None:
        """No voter's absence counts from before this worker could have seen it."""
        self._seen_at = dict.fromkeys(VOTERS, time.monotonic())
        self._called_at = time.monotonic()
        self._away: list[Voter] = []
        self.link.set_clock()

    def tick(self) -> None:
        now, config = time.monotonic(), self.service.config
        # A voter that is back must count at once.
        if self._is_short_handed() or now - self._called_at >= _ROLL_CALL_S:
            if now - self._called_at > config.vote_deadline_s / 2 + _ROLL_CALL_S:
                self.connected()  # This worker was itself held up.
            self._call_roll(now)
        gone = [voter for voter in self._away if now - self._seen_at[voter] > config.vote_deadline_s]
        spare_ms = 1000 * (1 - steps.VOTERS_SHARE) * config.live_deadline_s
        self.link.run(_SWEEP(spare_ms=spare_ms, away=",".join(self._away), gone=",".join(gone)))
        self.tick_s = _HURRIED_TICK_S if self._is_short_handed() else Vote.tick_s

    def handle(self, entry: Entry) -> Step:
        ticket, fields = self.ticket(entry), entry.fields
        heard = unpack(fields[b"body"], Heard)
        answers = {voter: data for voter in ticket.voters if (data := fields.get(voter.encode()))}
        scores = {voter: unpack(data, Scores) for voter, data in answers.items() if data != steps.FAILED}
        if answers and not scores:
            raise SayagainError("voters_failed", "no voter could score this audio: see the workers' logs")
        if not scores and heard.problem is None:
            heard = replace(heard, problem="expired")  # Only a live ballot closes with no score.
        result = ticket.label(decide(self._manifest(ticket), heard, scores, ticket.voters))
        return steps.answer(ticket, unless_expired(result, self.link.now_s()) if ticket.live else result)

    def _manifest(self, ticket: Ticket) -> Manifest:
        """The pinned one, less any command that was removed while the utterance was on its way."""
        manifest = self.catalog.manifest(ticket.model)
        if self.catalog.generation is None:
            return manifest
        reference, newest = self.catalog.newest(manifest.vocab)
        if reference == ticket.model:
            return manifest
        kept = set(newest.commands)
        return replace(manifest, commands=tuple(command for command in manifest.commands if command in kept))

    def _is_short_handed(self) -> bool:
        return any(voter in self._away for voter in self.heartbeat.voters)

    def _call_roll(self, now: float) -> None:
        """A voter with a backlog is present, and files wait for it. One stuck on an entry is not."""
        self._called_at = now
        self.link.set_clock()
        present = {worker.stage for worker in live_workers(self.link) if not worker.stuck_s}
        self._seen_at |= {voter: now for voter in VOTERS if voter in present}
        self._away = [voter for voter in VOTERS if voter not in present]
        self._note_voters()

    def _note_voters(self) -> None:
        """Those that a published model has. Any other need not run, and is not missed."""
        if self._voters_of.keys() == (references := set(self.catalog.models.values())):
            return
        with suppress(SayagainError):  # A model has just been replaced: the next roll call will see that.
            self._voters_of = {
                reference: self._voters_of.get(reference) or tuple(self.catalog.manifest(reference).parts)
                for reference in references
            }
        in_use = {voter for voters in self._voters_of.values() for voter in voters}
        self.heartbeat.voters = tuple(voter for voter in VOTERS if voter in in_use)


def run(service: Service) -> None:
    metrics.expect_results()
    metrics.export_pipeline(service.link)
    Vote(service).run()
