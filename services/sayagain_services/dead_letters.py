"""Entries that a stage could not get through. Each has had its error result, and waits for a person."""

from collections.abc import Iterator

import msgspec

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.calls import decode_result
from sayagain.queue.catalog import Catalog
from sayagain.queue.link import Entry, Link, Script, entries
from sayagain.queue.messages import MAX_AGE_S, Ticket, pack, unpack
from sayagain.result import Result

_OWN = (b"dead:stage", b"dead:result")

_REPLAY = Script("""
if redis.call('XDEL', $DEAD, ARGV[1]) == 1 then redis.call('XADD', ARGV[2], '*', unpack(ARGV, 3)) end
""")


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
    """Queue it again. It gets a second result, with the same id. A live command will have expired."""
    for entry in entries(link("XRANGE", keys.DEAD, letter.entry, letter.entry)):
        stream, fields = _revived(link, letter.stage, entry)
        link(_REPLAY, entry.id, stream, *(item for pair in fields.items() for item in pair))


def _revived(link: Link, stage: str, entry: Entry) -> tuple[str, dict[bytes, bytes]]:
    stream, fields = keys.SOURCES[stage], {k: v for k, v in entry.fields.items() if k not in _OWN}
    if stream == keys.CAPTURE:
        return stream, fields | {b"age_s": b"%d" % MAX_AGE_S}
    if stream == keys.BALLOTS:  # Its scores belong to the model that gave them.
        return stream, fields
    ticket = unpack(fields.get(b"ticket", b""), Ticket)
    catalog = Catalog(link)
    catalog.refresh()
    reference, manifest = catalog.newest(ticket.vocab or "")
    voters = tuple(voter for voter in ticket.voters if voter in manifest.parts) or tuple(manifest.parts)
    fields[b"ticket"] = pack(msgspec.structs.replace(ticket, model=reference, voters=voters))
    if stream == keys.FRAMES:  # A new ballot must be opened, which the stage before does.
        from sayagain.features.frames import Frames

        stream, fields[b"body"] = keys.UTTERANCES, pack(unpack(fields[b"body"], Frames).utterance)
    return stream, fields
