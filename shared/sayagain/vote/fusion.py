"""Weigh each voter by how reliable it is at the present SNR, and add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sayagain.arrays import Floats, Ints
from sayagain.model import Manifest, is_ignored
from sayagain.recognizers.base import Scores
from sayagain.settings import VOTERS, Voter
from sayagain.vote.calibration import CALIBRATION, quietness, trust


@dataclass(frozen=True)
class Tally:
    best: str
    runner_up: str | None
    share: float  # the probability of `best`, given that the sound is one of the classes
    ignored: bool  # a sound to ignore beat every command
    n_classes: int
    votes: dict[str, str]
    margins: dict[Voter, float]  # how far each voter puts `best` above all else; inf if there is nothing else
    word: tuple[int, int] | None


@lru_cache(maxsize=64)
def _layout(commands: tuple[str, ...], parts: tuple[tuple[str, ...], ...]) -> tuple[list[str], list[Ints]]:
    """The classes in the running, commands first, and each one's place in each voter's scores, or -1."""
    known = dict.fromkeys(name for classes in parts for name in classes)
    names = [name for name in commands if name in known] + [name for name in known if is_ignored(name)]
    places = [{name: index for index, name in enumerate(classes)} for classes in parts]
    return names, [np.array([place.get(name, -1) for name in names], int) for place in places]


def fuse(manifest: Manifest, scores: Mapping[Voter, Scores], snr_db: float) -> Tally | None:
    """None if no command was scored."""
    voters = [voter for voter in VOTERS if voter in scores]
    # A stale voter knows nothing of the newest takes, so it is heard only when no other is.
    counted = [voter for voter in voters if not manifest.parts[voter].stale] or voters
    classes = {voter: manifest.parts[voter].classes for voter in voters}
    names, places = _layout(manifest.commands, tuple(classes[voter] for voter in counted))
    n_commands = sum(not is_ignored(name) for name in names)
    if not n_commands:
        return None
    rows = {
        voter: scores[voter].values[place] / CALIBRATION[voter].unit
        for voter, place in zip(counted, places, strict=True)
    }
    quiet, total = quietness(snr_db), np.zeros(len(names))
    for voter, row in rows.items():
        in_noise, in_quiet = CALIBRATION[voter].weights
        total += trust(manifest, voter) * (in_noise + quiet * (in_quiet - in_noise)) * row
    ranked = np.argsort(-total[:n_commands], kind="stable")
    best = int(ranked[0])
    odds = np.exp(total - total.max())
    votes = {}
    for voter in voters:
        own, (place,) = _layout(manifest.commands, (classes[voter],))
        if own and not is_ignored(own[0]):
            values = scores[voter].values[place[: sum(not is_ignored(name) for name in own)]]
            votes[str(voter)] = own[values.argmax()]
    words = [scores[voter].word for voter in counted[::-1] if votes.get(voter) == names[best]]
    return Tally(
        best=names[best],
        runner_up=names[ranked[1]] if n_commands > 1 else None,
        share=float(odds[best] / odds.sum()),
        ignored=bool(total.argmax() >= n_commands),
        n_classes=len(names),
        votes=votes,
        margins={voter: _margin(row, best) for voter, row in rows.items()},
        word=next(filter(None, words), None),
    )


def _margin(values: Floats, best: int) -> float:
    return float(values[best] - np.delete(values, best).max(initial=-np.inf))
