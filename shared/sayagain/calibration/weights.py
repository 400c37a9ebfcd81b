"""The fitted weights. Each model carries those of its own voters.

`python -m tests.benchmarks.calibrate` writes the two files beside this one.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from importlib.resources import files

import msgspec

from sayagain.voters.table import TABLE, Voter

Features = Mapping[str, float]
Head = dict[str, float]
"""A logistic model: the log-odds that each named feature adds. "a*b" is the product of two."""


class VoterWeights(msgspec.Struct, frozen=True):
    unit: float  # its usual lead over the runner-up, in which its scores are counted
    right: Head  # that the vote's best class was said, on this voter's evidence alone


class Panel(msgspec.Struct, frozen=True):
    """For one set of families."""

    naming: dict[Voter, tuple[float, float]]  # log-odds that a unit adds to a class: at 0 dB, and in quiet
    right: Head  # that the best class was said
    alone: Head  # that nothing else was said with it


class Calibration(msgspec.Struct, frozen=True):
    voters: dict[Voter, VoterWeights] = {}
    panels: dict[str, Panel] = {}  # by `panel_name`

    def only(self, voters: Collection[Voter]) -> Calibration:
        families = {TABLE[voter].family for voter in voters}
        return Calibration(
            {voter: own for voter, own in self.voters.items() if voter in voters},
            {name: panel for name, panel in self.panels.items() if set(name.split("+")) <= families},
        )


def panel_name(voters: Iterable[Voter]) -> str:
    return "+".join(sorted({TABLE[voter].family for voter in voters}))


def term(name: str, features: Features) -> float:
    return math.prod(map(features.__getitem__, name.split("*")))


def log_odds(head: Head, features: Features) -> float:
    return sum(
        weight * (features[name] if name in features else term(name, features))
        for name, weight in head.items()
    )


def file_name(*, multi_speaker: bool) -> str:
    return "several_speakers.json" if multi_speaker else "one_speaker.json"


@cache
def fitted(*, multi_speaker: bool) -> Calibration:
    data = files(__package__).joinpath(file_name(multi_speaker=multi_speaker)).read_bytes()
    return msgspec.json.decode(data, type=Calibration)
