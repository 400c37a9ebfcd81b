"""Where a client's audio becomes the pipeline's: it gets a ticket, with the newest model and a deadline."""

import time

from sayagain.expiry import CLOCK_SLACK_S
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Entry
from sayagain.queue.messages import Options, Ticket
from sayagain.vote import choose_voters
from sayagain_services.config import Config


def pushed_at(entry: Entry, now_s: float, drained_at: float) -> float:
    """When a client added the entry, on Redis's clock.

    An entry's id tells that, unless the clock has stepped back: ids never do, so they then lie in the future.
    All that is known of such an entry is that it came after `drained_at`, the last time on the monotonic
    clock at which its stream had nothing unread.
    """
    if entry.time_s <= now_s + CLOCK_SLACK_S:
        return entry.time_s
    return max(0.0, now_s - (time.monotonic() - drained_at))


def admit(catalog: Catalog, config: Config, options: Options, heard_at: float, *, live: bool) -> Ticket:
    """Whatever may act has a deadline. Only a private file or recording has none."""
    reference, manifest = catalog.newest(options.vocab)
    deadline_s = config.live_deadline_s if live else config.file_deadline_s
    return Ticket(
        id=options.id or "",
        vocab=manifest.vocab,
        model=reference,
        voters=choose_voters(manifest, options.voter_names),
        heard_at=heard_at,
        expires_at=heard_at + deadline_s if live or not options.private else None,
        live=live,
        file=options.file,
        stream=options.stream,
        reply=options.reply,
        private=options.private,
    )
