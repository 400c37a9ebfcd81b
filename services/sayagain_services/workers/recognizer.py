"""Stage 4: one voter scores each utterance, with the model that its ticket names."""

import logging
from collections import OrderedDict
from functools import partial
from typing import NamedTuple

from sayagain.features.frames import extract
from sayagain.model import load_arrays
from sayagain.pretrained import shelf
from sayagain.queue import keys
from sayagain.queue.link import Entry
from sayagain.sentences.reader import load_recognizer
from sayagain.voters import voter_module
from sayagain.voters.base import Recognizer
from sayagain.voters.table import TABLE
from sayagain_services.outage import is_passing
from sayagain_services.stages import Service
from sayagain_services.workers import rehearsal, steps
from sayagain_services.workers.loop import Worker
from sayagain_services.workers.steps import Step

_KEPT_BYTES = 48 << 20  # Of models as stored. Past it, the one that has gone unused longest is unloaded.
_PRELOADED = 8  # Vocabularies whose new model is loaded before the first utterance needs it.

_log = logging.getLogger(__name__)


class _Loaded(NamedTuple):
    recognizer: Recognizer
    reads_waveform: bool
    size: int


class Scorer(Worker):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.voter = service.stage
        self._loaded: OrderedDict[str, _Loaded] = OrderedDict()
        self._reads_waveform = getattr(voter_module(self.voter), "reads_waveform", lambda settings: False)
        if TABLE[self.voter].needs != "takes":
            self.batch = 1  # A pretrained model is slow, and scores are written only after their batch.

    def handle(self, entry: Entry) -> Step:
        ticket = self.ticket(entry)
        if self.voter not in ticket.voters:
            return steps.ABSTAIN
        try:
            recognizer, reads_waveform, _ = self._recognizer(ticket.model)
            return steps.score(recognizer.score(self.frames(entry, waveform=reads_waveform)))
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
        for reference in sorted(newest - known)[:_PRELOADED]:
            try:
                if self.voter in self.catalog.manifest(reference).parts:
                    self._recognizer(reference)
            except Exception as error:
                if is_passing(error):
                    raise
                _log.exception("cannot load a model", extra={"model": reference})
        # Only now, so that pretrained weights pass to the new version. A straggler loads its model again.
        for reference in self._loaded.keys() - newest:
            del self._loaded[reference]

    def _recognizer(self, reference: str) -> _Loaded:
        if reference not in self._loaded:
            self._loaded[reference] = self._load(reference)
            while len(self._loaded) > 1 and sum(own.size for own in self._loaded.values()) > _KEPT_BYTES:
                self._loaded.popitem(last=False)
        self._loaded.move_to_end(reference)
        return self._loaded[reference]

    def _load(self, reference: str) -> _Loaded:
        # The first load may compile code, which takes a while and is no sign of a hung worker.
        in_hand, self.heartbeat.in_hand = self.heartbeat.in_hand, None
        manifest = self.catalog.manifest(reference)
        part, fetch = manifest.parts[self.voter], partial(self.catalog.fetch, keys.PARTS)
        data = fetch(part.key)
        with shelf.supplied_by(fetch):
            recognizer = load_recognizer(manifest, self.voter, load_arrays(data))
        recognizer.score(extract(rehearsal.utterance()))
        self.heartbeat.in_hand = in_hand
        return _Loaded(recognizer, self._reads_waveform(manifest.settings), len(data))


def run(service: Service) -> None:
    Scorer(service).run()
