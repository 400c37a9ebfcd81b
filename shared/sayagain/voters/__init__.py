"""Stage 4: the voters. Each module has a `train` function and a `Recognizer`; `table.py` lists them."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from sayagain.arrays import Arrays
    from sayagain.settings import Settings
    from sayagain.voters.base import Method, Recognizer


def voter_module(voter: str) -> Method:
    return cast("Method", import_module(f"{__name__}.{voter}"))


def load_voter(voter: str, arrays: Arrays, settings: Settings) -> Recognizer:
    return voter_module(voter).Recognizer(arrays, settings)
