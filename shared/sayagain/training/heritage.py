"""What a slow voter's last model still knows, once the takes have changed."""

import zlib
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from sayagain.audio.signal import Audio
from sayagain.model import Model, Part
from sayagain.voters.base import Previous
from sayagain.voters.table import Voter

Fingerprints = Mapping[str, tuple[int, ...]]

MOST_FINGERPRINTS = 16  # of a class; the smallest are a fair sample of any number


def fingerprints(classes: Iterable[str], takes: Mapping[str, Sequence[Audio]]) -> Fingerprints:
    """Checksums of each class's takes. A class with none of its own is known by its name."""
    sums = {name: sorted(zlib.crc32(a.samples.tobytes()) for a in takes.get(name, ())) for name in classes}
    return {name: tuple(own[:MOST_FINGERPRINTS]) for name, own in sums.items()}


def successors(part: Part, marks: Fingerprints) -> list[str | None]:
    """For each class of the part, the one that now holds most of its takes, whatever that is called."""
    owners: dict[int, list[str]] = {}
    for name, own in marks.items():
        for mark in own:
            owners.setdefault(mark, []).append(name)
    found: list[str | None] = []
    for name, old in zip(part.classes, part.takes or [()] * len(part.classes), strict=True):
        heirs = [heir for mark in old for heir in owners.get(mark, ())]
        heir = max([name, *heirs], key=heirs.count)
        kept = heir in marks and heir not in found and 2 * heirs.count(heir) >= len(old)
        found.append(heir if kept else None)
    return found


def outdated(part: Part, marks: Fingerprints) -> Part:
    """The part under today's names. A class that is gone, or was recorded anew, stays as a nameless rival."""
    names = (name or f"\0{index}" for index, name in enumerate(successors(part, marks)))
    return replace(part, classes=tuple(names), stale=True)


def inherited(model: Model | None, voter: Voter, marks: Fingerprints) -> Previous | None:
    if model is None or voter not in model.arrays or not model.manifest.parts[voter].takes:
        return None
    part = model.manifest.parts[voter]
    known = {name: index for index, name in enumerate(successors(part, marks))}
    places = [known.get(name) for name in marks]
    changed = [at is None or part.takes[at] != own for at, own in zip(places, marks.values(), strict=True)]
    return Previous(model.arrays[voter], places, changed)
