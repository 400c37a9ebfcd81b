"""Where a client's audio becomes the pipeline's: it gets a ticket, which pins the newest model."""

from sayagain.model import Manifest
from sayagain.queue.catalog import Catalog
from sayagain.queue.messages import Options, Ticket
from sayagain.vote import choose_voters


def admit(
    catalog: Catalog, options: Options, id: str, received_s: float, deadline_s: float | None
) -> tuple[Ticket, Manifest]:
    reference, manifest = catalog.newest(options.vocab)
    ticket = Ticket(
        id=id,
        vocab=manifest.vocab,
        model=reference,
        voters=choose_voters(manifest, options.voter_names),
        received_s=received_s,
        expires_at=None if deadline_s is None else received_s + deadline_s,
        file=options.file,
        reply=options.reply,
        private=options.private,
    )
    return ticket, manifest
