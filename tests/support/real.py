"""One real speaker's model, with default settings. No constant was chosen on this speaker."""

from functools import cache

from sayagain.audio.signal import Audio
from sayagain.engine import Engine
from sayagain.model import Model
from sayagain.settings import Settings
from sayagain.training import train
from tests.support.corpus import ENROLLED_TAKES, Corpus, Speaker, load

SPEAKER = 9
COMMANDS = (
    "backward",
    "cancel",
    "close",
    "down",
    "enter",
    "five",
    "left",
    "next",
    "no",
    "open",
    "six",
    "stop",
)


def takes_of(speaker: Speaker, count: int = ENROLLED_TAKES) -> dict[str, list[Audio]]:
    return {name: [Audio(load(path)) for path in paths[:count]] for name, paths in speaker.takes.items()}


def quick_engine(takes: dict[str, list[Audio]], **settings) -> Engine:
    return Engine(train("real", "", takes, Settings(**settings), thorough=False))


@cache
def real_model(corpus: Corpus, commands: tuple[str, ...] = COMMANDS) -> Model:
    return train("real", "", takes_of(corpus.speaker(SPEAKER).only(commands)), Settings(), thorough=True)


def real_engine(corpus: Corpus, commands: tuple[str, ...] = COMMANDS) -> Engine:
    return Engine(real_model(corpus, commands))
