"""Stage 4: one voter scores each utterance, with the model that its ticket names."""

import logging
from collections import OrderedDict
from typing import cast

from sayagain.features.frames import Frames, extract
from sayagain.model import load_arrays
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.queue.messages import unpack
from sayagain.settings import Voter
from sayagain.voters import load_voter, voter_module
from sayagain.voters.base import Recognizer
from sayagain_services.outage import is_passing
from sayagain_services.stages import Service
from sayagain_services.workers import rehearsal, steps
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step

_KEPT_BYTES = 48 << 20  # Of models as stored. Past it, the one that has gone unused longest is unloaded.
_PRELOADED = 8  # Vocabularies whose new model is loaded before the first utterance needs it.

_log = logging.getLogger(__name__)


class Scorer(Worker):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.voter = cast(Voter, service.stage)
        self._loaded: OrderedDict[str, tuple[Recognizer, int]] = OrderedDict()
        voter_module(self.voter)

    def handle(self, entry: Entry) -> Step:
        ticket = self.ticket(entry)
        if self.voter not in ticket.voters:
            return steps.ABSTAIN
        try:
            return steps.score(self._recognizer(ticket.model).score(unpack(entry.fields[b"body"], Frames)))
        except Exception as error:
            if is_passing(error):
                raise
            _log.exception("failed to score, so the vote goes on without it", extra={"id": ticket.id})
            return steps.NO_SCORE

    def connected(self) -> None:
        self.tick()

    def tick(self) -> None:
        known = set(self.catalog.models.values())
        if not self.catalog.refresh():
            return
        newest = set(self.catalog.models.values())
        for reference in self._loaded.keys() - newest:
            del self._loaded[reference]  # A straggler that needs it loads it again.
        for reference in sorted(newest - known)[:_PRELOADED]:
            try:
                if self.voter in self.catalog.manifest(reference).parts:
                    self._recognizer(reference)
            except Exception as error:
                if is_passing(error):
                    raise
                _log.exception("cannot load a model", extra={"model": reference})

    def _recognizer(self, reference: str) -> Recognizer:
        if reference not in self._loaded:
            self._loaded[reference] = self._load(reference)
            while len(self._loaded) > 1 and sum(size for _, size in self._loaded.values()) > _KEPT_BYTES:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(reference)
        return self._loaded[reference][0]

    def _load(self, reference: str) -> tuple[Recognizer, int]:
        # The first load may compile code, which takes a while and is no sign of a hung worker.
        in_hand, self.heartbeat.in_hand = self.heartbeat.in_hand, None
        manifest = self.catalog.manifest(reference)
        data = self.catalog.fetch(keys.PARTS, manifest.parts[self.voter].key)
        recognizer = load_voter(self.voter, load_arrays(data), manifest.settings)
        recognizer.score(extract(rehearsal.utterance()))
        self.heartbeat.in_hand = in_hand
        return recognizer, len(data)


def run(service: Service) -> None:
    Scorer(service).run()
