"""Stage 4: the voters. Each is the module of its name, with a `train` function and a `Recognizer`."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from sayagain.arrays import Arrays
from sayagain.settings import Settings, Voter

if TYPE_CHECKING:
    from sayagain.voters.base import Method, Recognizer


def voter_module(voter: Voter) -> Method:
    return cast("Method", import_module(f"{__name__}.{voter}"))


def load_voter(voter: Voter, arrays: Arrays, settings: Settings) -> Recognizer:
    return voter_module(voter).Recognizer(arrays, settings)
