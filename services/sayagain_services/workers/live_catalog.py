"""The published models, and what a live stream needs of one to tell a pause from the end of a sentence."""

from functools import lru_cache

from sayagain.endpoint.utterance import Patience
from sayagain.model import load_arrays
from sayagain.queue import keys
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Link
from sayagain_services.workers import rehearsal

_KEPT_MODELS = 8  # Besides those that open streams hold.


class LiveCatalog(Catalog):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.patience = lru_cache(_KEPT_MODELS)(self._load_patience)

    def _load_patience(self, reference: str) -> Patience | None:
        manifest = self.manifest(reference)
        if not manifest.endpoint.connected:
            return None
        from sayagain.sentences.waiting import patience

        loaded = patience(
            manifest, lambda voter: load_arrays(self.fetch(keys.PARTS, manifest.parts[voter].key))
        )
        if loaded is not None:
            loaded(rehearsal.utterance())
        return loaded
