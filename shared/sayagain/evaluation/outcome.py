"""What an evaluation is asked to do, and what it finds. Clients import this, so it loads nothing heavy."""

from typing import Annotated, Literal

import msgspec

from sayagain.result import Failure

Decibels = Annotated[float, msgspec.Meta(ge=-20, le=60)]


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    snrs_db: Annotated[tuple[Decibels, ...], msgspec.Meta(max_length=20)] = (12.0, 6.0, 0.0)
    folds: Annotated[int, msgspec.Meta(ge=2)] = 5
    voters: tuple[str, ...] | None = None  # None: the vocabulary's own


class Suspect(msgspec.Struct, frozen=True):
    """A take that its user should listen to."""

    command: str
    take: str
    name: str
    doubts: tuple[str, ...]


class Summary(msgspec.Struct, frozen=True):
    """Each row of percentages has one for each of `conditions`."""

    vocab: str
    noise: str
    tested: int
    conditions: tuple[str, ...]
    accuracy: dict[str, list[float]]  # how often each voter's choice, and the vote's `best`, is right
    outcomes: dict[str, list[float]]  # what a user would get, rejection included
    by_command: dict[str, list[float]]  # accepted and right
    confusions: list[tuple[str, str, int]]  # said, taken for, times; the commonest first
    suspects: list[Suspect]
    untested: list[str]
    weak: dict[str, str] = {}  # commands that do much worse than they should, each with a sentence
    sentences: dict[str, list[float]] = {}  # "sentence accuracy" and "word accuracy", if there are sentences


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    state: Literal["running", "done", "failed"] = "running"
    plan: Plan = Plan()
    started_at: float
    doing: str = "waiting to start"
    share: float = 0.0
    summary: Summary | None = None
    error: Failure | None = None
    source: str = ""  # names the recordings and settings that were tested
    outdated: bool = False  # they have changed since
