"""Which class the voters name together: each is weighed by how reliable it is at the present SNR."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress

import numpy as np

from sayagain.arrays import Floats, Ints
from sayagain.calibration.features import quietness
from sayagain.calibration.weights import panel_name
from sayagain.model import Manifest
from sayagain.voters.base import Scores
from sayagain.voters.table import TABLE, Voter

SOFTNESS = 0.5  # units: beyond this a voter's objection grows only as its logarithm, so none has a veto


@dataclass(frozen=True)
class Tally:
    best: str
    runner_up: str | None
    winner: str  # `best`, unless a sound to ignore or a removed command beat it
    share: float  # the probability of `best`, given that the sound is one of the classes
    n_classes: int
    leads: dict[Voter, float]  # in its units, of `best` over all else, for each voter that counts
    word: tuple[int, int] | None


@lru_cache(maxsize=1024)
def _places(names: tuple[str, ...], classes: tuple[str, ...]) -> Ints:
    """Where each name is among the classes, or -1."""
    known = {name: place for place, name in enumerate(classes)}
    return np.array([known.get(name, -1) for name in names], int)


def _commands(manifest: Manifest, voter: Voter) -> Ints:
    places = _places(manifest.commands, manifest.parts[voter].classes)
    return places[places >= 0]


def votes(manifest: Manifest, scores: Mapping[Voter, Scores]) -> dict[Voter, str]:
    """The command that each voter would name alone."""
    return {
        voter: manifest.parts[voter].classes[places[scores[voter].values[places].argmax()]]
        for voter in TABLE
        if voter in scores and len(places := _commands(manifest, voter))
    }


def support(values: Floats) -> Floats:
    """0 for a voter's best class and less for the rest, from scores in its units along the last axis."""
    return np.asarray(SOFTNESS * np.arcsinh((values - values.max(axis=-1, keepdims=True)) / SOFTNESS))


def lead(values: Floats, best: int) -> float:
    rest = values.copy()
    rest[best] = -np.inf
    return float(values[best] - rest.max())


def fuse(
    manifest: Manifest, scores: Mapping[Voter, Scores], voters: Sequence[Voter], snr_db: float | None
) -> Tally:
    """A voter whose model is out of date counts for the classes that it knows, so a change harms no other."""
    parts = manifest.parts
    fresh = [voter for voter in voters if not parts[voter].stale] or list(voters[:1])
    tally = _tally(manifest, scores, fresh, snr_db)
    knowing = [v for v in voters if v not in fresh and {tally.best, tally.winner} <= set(parts[v].classes)]
    if not knowing:
        return tally
    whole = _tally(manifest, scores, fresh + knowing, snr_db)
    return whole if all(whole.best in parts[voter].classes for voter in knowing) else tally


def _weights(manifest: Manifest, voters: Sequence[Voter], snr_db: float | None) -> Floats:
    """Those who are there speak for their whole family, and the trusted for the others."""
    quiet, naming = quietness(snr_db), manifest.calibration.panels[panel_name(voters)].naming
    usual = {voter: (1 - quiet) * noisy + quiet * clear for voter, (noisy, clear) in naming.items()}
    families, present = dict[str, float](), dict[str, float]()
    for voter, weight in usual.items():
        family = TABLE[voter].family
        families[family] = families.get(family, 0) + weight
        present[family] = present.get(family, 0) + weight * (voter in voters)
    weights = np.array(
        [
            usual[v] * manifest.parts[v].trust * families[TABLE[v].family] / present[TABLE[v].family]
            for v in voters
        ]
    )
    return np.asarray(weights * (sum(families.values()) / weights.sum()))


def _outvoted(best: int, voters: Sequence[Voter], named: Ints) -> bool:
    """Whether most voters agree on another class, and one family at most stands wholly against them."""
    majority = named == np.bincount(named).argmax()
    families = {TABLE[voter].family for voter in voters}
    against = families - {TABLE[voter].family for voter in compress(voters, majority)}
    return bool(majority.mean() > 0.5 and best not in named[majority] and len(against) < 2)


def _tally(
    manifest: Manifest, scores: Mapping[Voter, Scores], voters: Sequence[Voter], snr_db: float | None
) -> Tally:
    classes = manifest.parts[voters[0]].classes
    rows, places = {}, {}
    supports = np.empty((len(voters), len(classes)))
    for index, voter in enumerate(voters):
        part = manifest.parts[voter]
        rows[voter] = scores[voter].values / (part.unit or manifest.calibration.voters[voter].unit)
        places[voter] = _places(classes, part.classes)
        # Of a class that it never learned, a voter thinks as of one that it would not name.
        supports[index] = np.append(rows[voter], rows[voter].max() - 1)[places[voter]]
    weights = _weights(manifest, voters, snr_db)
    total = weights @ support(supports)
    commands = _commands(manifest, voters[0])
    best, *others = commands[np.argsort(-total[commands], kind="stable")[:2]]
    odds = np.exp(total - total.max())
    share = float(odds[best] / odds.sum())
    if quietness(snr_db) == 1 and _outvoted(best, voters, supports.argmax(axis=1)):
        share = min(share, 0.5)
    leads = {voter: lead(rows[voter], places[voter][best]) for voter in voters}
    # Templates may stretch over the next word, and one may fit half a phrase: take the second shortest.
    agreeing = [voters[at] for at in np.argsort(-weights) if leads[voters[at]] >= 0]
    spans = (scores[v].word for v in agreeing if TABLE[v].family == TABLE[agreeing[0]].family)
    words = sorted(filter(None, spans), key=lambda word: word[1] - word[0])
    return Tally(
        best=classes[best],
        runner_up=classes[others[0]] if others else None,
        winner=classes[total.argmax()],
        share=share,
        n_classes=len(classes),
        leads=leads,
        word=words[len(words) > 2] if words else None,
    )
