"""How utterances get from the workers to a vocabulary's history, which the trainer keeps.

Nothing is kept of a vocabulary that has not asked for a history, and no audio unless it asked for that too.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sayagain.arrays import Floats
from sayagain.backend import HistorySettings
from sayagain.endpoint.utterance import Utterance
from sayagain.queue import keys
from sayagain.queue.calls import decode_result
from sayagain.queue.link import Link, entries
from sayagain.queue.messages import unpack
from sayagain.result import Result


class Remembered(NamedTuple):
    vocab: str
    result: Result
    samples: Floats | None  # (n_samples,) at RATE_HZ
    heard_at: float


def want(link: Link, vocab: str, settings: HistorySettings | None) -> None:
    """Tell the workers what a vocabulary keeps. None is for one that was removed."""
    if settings is not None and settings.keep:
        link("HSET", keys.HISTORIES, vocab, "audio" if settings.audio else "results")
    else:
        link("HDEL", keys.HISTORIES, vocab)


def drain(link: Link) -> Iterator[Remembered]:
    """What has gathered, oldest first. Each leaves Redis as it is read, so none is given twice."""
    for entry in entries(link("XRANGE", keys.HEARD, "-", "+")):
        if link("XDEL", keys.HEARD, entry.id):
            result, audio = decode_result(entry.fields[b"json"]), entry.fields[b"audio"]
            samples = unpack(audio, Utterance).samples if audio else None
            yield Remembered(result.vocab or "", result, samples, result.heard_at or entry.time_s)
