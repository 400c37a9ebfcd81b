"""Weigh each voter by how reliable it is at the present SNR, and add up."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sayagain.arrays import Floats, Ints
from sayagain.model import Manifest
from sayagain.settings import VOTERS, Voter
from sayagain.vote.calibration import CALIBRATION, quietness, trust
from sayagain.voters.base import Scores


@dataclass(frozen=True)
class Tally:
    best: str
    runner_up: str | None
    winner: str  # `best`, unless a sound to ignore or a removed command beat it
    share: float  # the probability of `best`, given that the sound is one of the classes
    n_classes: int
    votes: dict[str, str]
    margins: dict[Voter, float]  # how far each counted voter puts `best` above all else; inf if there is none
    word: tuple[int, int] | None


@lru_cache(maxsize=256)
def _commands_among(classes: tuple[str, ...], commands: tuple[str, ...]) -> Ints:
    return np.array([place for place, name in enumerate(classes) if name in commands], int)


def fuse(manifest: Manifest, scores: Mapping[Voter, Scores], snr_db: float) -> Tally | None:
    """None if no command was scored."""
    votes: dict[Voter, str] = {}
    for voter in filter(scores.__contains__, VOTERS):
        own = manifest.parts[voter].classes
        if len(places := _commands_among(own, manifest.commands)):
            votes[voter] = own[places[scores[voter].values[places].argmax()]]
    if not votes:
        return None
    # A stale voter knows nothing of the newest takes, so it counts only when no other does.
    counted = [voter for voter in votes if not manifest.parts[voter].stale] or list(votes)
    classes = manifest.parts[counted[0]].classes  # Voters that were trained together share them.
    quiet, total, rows = quietness(snr_db), np.zeros(len(classes)), {}
    weights = {voter: (1 - quiet) * c.weights[0] + quiet * c.weights[1] for voter, c in CALIBRATION.items()}
    # The weights say what each quick voter adds to the hybrid. Without it, they do best as equals.
    shares = {v: trust(manifest, v) * (weights[v] if "hybrid" in counted else 1) for v in counted}
    for voter in counted:
        rows[voter] = scores[voter].values / (manifest.parts[voter].unit or CALIBRATION[voter].unit)
        total += shares[voter] * rows[voter]
    total *= sum(weights.values()) / sum(shares.values())  # Those who count speak for those who do not.
    places = _commands_among(classes, manifest.commands)
    best, *others = places[np.argsort(-total[places], kind="stable")[:2]]
    odds = np.exp(total - total.max())
    words = [
        scores[voter].word
        for voter in ("hybrid", *counted)
        if voter in rows and votes[voter] == classes[best]
    ]
    return Tally(
        best=classes[best],
        runner_up=classes[others[0]] if others else None,
        winner=classes[total.argmax()],
        share=float(odds[best] / odds.sum()),
        n_classes=len(classes),
        votes=dict(votes.items()),
        margins={voter: margin(row, best) for voter, row in rows.items()},
        word=next(filter(None, words), None),
    )


def margin(values: Floats, best: int) -> float:
    rest = values.copy()
    rest[best] = -np.inf
    return float(values[best] - rest.max())
