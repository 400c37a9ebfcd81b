"""Entries that a stage could not get through. Each has had its error result, and waits a day for a person."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.calls import decode_result
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Entry, Link, entries
from sayagain.queue.messages import Ticket, pack, unpack
from sayagain.queue.scripts import Script
from sayagain.result import Result

_REPLAY = Script("replay")


class Letter(msgspec.Struct, frozen=True):
    entry: str
    stage: str
    result: Result  # the error that its client got


def letters(link: Link) -> Iterator[Letter]:
    """Oldest first, and one at a time, since each holds its audio."""
    after = b"-"
    while found := entries(link("XRANGE", keys.DEAD, after, "+", "COUNT", 1)):
        entry_id, fields = found[0]
        yield Letter(entry_id.decode(), fields[b"dead:stage"].decode(), decode_result(fields[b"dead:result"]))
        after = b"(" + entry_id


def choose(link: Link, names: list[str]) -> list[Letter]:
    """By entry or by result id. No names means all."""
    kept = list(letters(link))
    if unknown := set(names) - {name for letter in kept for name in (letter.entry, letter.result.id)}:
        raise SayagainError(
            "unknown_letter", f"there is no dead letter {min(unknown)!r}: see `sayagain dead list`"
        )
    return [letter for letter in kept if not names or {letter.entry, letter.result.id} & set(names)]


def drop(link: Link, letter: Letter) -> None:
    link("XDEL", keys.DEAD, letter.entry)


def replay(link: Link, letter: Letter) -> None:
    """Queue it again. It gets a second result, with the same id, which is past its deadline."""
    for entry in entries(link("XRANGE", keys.DEAD, letter.entry, letter.entry)):
        stream, fields = _revived(link, letter.stage, entry)
        rows = ({"name": name, "value": value} for name, value in fields.items())
        link.run(_REPLAY(rows, letter=entry.id, stream=stream))


def _revived(link: Link, stage: str, entry: Entry) -> tuple[str, dict[bytes, bytes]]:
    stream = keys.SOURCES[stage]
    fields = {name: value for name, value in entry.fields.items() if not name.startswith(b"dead:")}
    if stream == keys.CAPTURE:
        return stream, fields | {b"age_s": b"%d" % keys.KEPT_DEAD_S}  # No deadline is longer.
    ticket = unpack(fields.get(b"ticket", b""), Ticket)
    if ticket.expires_at is not None:
        ticket = replace(ticket, expires_at=ticket.heard_at)
    if stream != keys.BALLOTS:  # A ballot's scores belong to the model that gave them.
        catalog = Catalog(link)
        catalog.refresh()
        reference, manifest = catalog.newest(ticket.vocab or "")
        voters = tuple(voter for voter in ticket.voters if voter in manifest.parts) or tuple(manifest.parts)
        ticket = replace(ticket, model=reference, voters=voters)
    fields[b"ticket"] = pack(ticket)
    if stream.startswith(keys.FRAMES):  # A new ballot must be opened, which the stage before does.
        return keys.UTTERANCES, fields | {b"frames": fields[b"body"], b"body": entry.fields[b"dead:audio"]}
    return stream, fields
