"""What a worker does with an entry, and the script that makes it happen exactly once.

The contract: a step takes effect only if its XACK returns 1, and in the same atomic script. So of all the
workers that ever hold an entry (one that died, one that froze and woke, one that took it over), the first
to finish writes, and the others write nothing.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from sayagain.queue import keys
from sayagain.queue.link import Command
from sayagain.queue.messages import Ticket, pack
from sayagain.queue.scripts import Script
from sayagain.result import Result

WRITTEN, TOO_LATE, OUTDATED = 1, 0, -1  # What became of a step.
VOTERS_SHARE = 0.75  # Of a live utterance's time. A vote without the slowest voter beats an expired one.

_HOP = Script("hop")


class Step(NamedTuple):
    row: dict[str, Any]  # of lua/hop.lua
    result: Result | None = None
    heard_at: float = 0.0


def hop(stage: str, generation: bytes | None, steps: Iterable[tuple[bytes, Step]]) -> Command:
    """With a `generation`, nothing is written if a model has been published since."""
    rows = ({"id": entry_id, **step.row} for entry_id, step in steps)
    return _HOP(rows, source=keys.SOURCES[stage], stage=stage, generation=generation or b"")


def send(stream: str, ticket: bytes, body: object) -> Step:
    return Step({"action": "send", "stream": stream, "ticket": ticket, "body": pack(body)})


def poll(ticket: Ticket, frames: object, heard: object, due_s: float | None, *, waveform: bool) -> Step:
    """Show the frames to the recognizers, and open a ballot for their scores.

    With `waveform`, the ballot also holds the entry's audio, for the voters that ask for it.
    """
    return Step(
        {
            "action": "poll",
            "stream": keys.FRAMES,
            "ticket": pack(ticket),
            "body": pack(frames),
            "heard": pack(heard),
            "vocab": ticket.vocab or "",
            "voters": " ".join(f"{voter}={keys.SOURCES[voter]}" for voter in ticket.voters),
            "waveform": int(waveform),
            "due_ms": "+inf" if due_s is None else round(1000 * due_s),
        }
    )


def score(scores: object) -> Step:
    """The last score closes the ballot."""
    return Step({"action": "score", "body": pack(scores)})


ABSTAIN = Step({"action": "score"})  # from a voter that was not asked
FAILED = pack(None)
NO_SCORE = score(None)


def answer(ticket: Ticket, result: Result, action: Literal["answer", "bury", "shed"] = "answer") -> Step:
    """To bury also keeps a dead letter. To shed is for an entry that no worker has read."""
    row: dict[str, Any] = {
        "action": action,
        "json": result.to_json(),
        "reply": ticket.reply,
        "public": int(not ticket.private),
    }
    if result.best is not None:
        row["vocab"] = result.vocab or ""  # It goes to that vocabulary's history, if there is one.
    if result.command is not None and ticket.live and ticket.expires_at is not None:
        row["due_ms"] = int(1000 * ticket.expires_at)  # A worker that is held up must decide it again.
    return Step(row, result, ticket.heard_at)


def end_of_stream(ticket: Ticket, json: bytes) -> Step:
    """Tells only the stream's own client, with the error that ended it if there was one."""
    return Step({"action": "answer", "json": json, "reply": f"{ticket.reply}/end"})
