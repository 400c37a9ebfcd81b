"""Which model hears which language, and how each is listened to."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from sayagain.pretrained.catalog import ENGLISH, MULTILINGUAL, Pretrained
from sayagain.typed.search import Beam

# Whisper has tokens for 42 more, but its makers found that it gets most of their words wrong.
COVERED = (  # noqa: SIM905
    "af ar az be bg bs ca cs cy da de el en es et fa fi fr gl he hi hr hu hy id is it ja kk kn ko lt lv mi "
    "mk mr ms ne nl no pl pt ro ru sk sl sr sv sw ta th tl tr uk ur vi zh"
).split()
_SYNONYMS = {"nb": "no", "nn": "no", "iw": "he", "fil": "tl"}


class Evidence(NamedTuple):
    """Signs that the speech is the sentence that was found; or the log-odds that a unit of each adds.

    A token's regret is the log-probability that it lost by being held to the grammar.
    """

    bias: float
    fit: float  # the sentence's log-probability, over the square root of its number of tokens
    shortness: float  # one over that number
    worst: float  # the greatest regret: one word is another
    ending: float  # the regret of ending there: the model heard more
    gain: float = 0.0  # how much likelier the sound made the sentence than it is in silence
    noise: float = 0.0  # from 0 in quiet to 1 at 0 dB, where the model may hear another word and be sure


class Listening(NamedTuple):
    model: Pretrained
    shortest_s: float  # A clip is padded to this: both models were trained on longer ones.
    lead_s: float
    beam: Beam
    prior_weight: float  # at 1 every sentence starts level; at 0 the model's sense of the language counts
    weights: Evidence  # from a logistic regression on commands, words outside the grammar and other talk
    second_beam: Beam | None = None  # for a long sentence that the first leaves in doubt


_ENGLISH = Listening(
    ENGLISH,
    shortest_s=2.0,
    lead_s=0.3,
    beam=Beam(depth=6.5, width=5, budget=20, narrow=3, reward=0.2),
    prior_weight=0.0,
    weights=Evidence(bias=8.1, fit=1.23, shortness=-1.9, worst=0.41, ending=1.5, noise=-2.0),
    second_beam=Beam(depth=10, width=8, budget=200, narrow=4, reward=0.2),
)
# Whisper is far less sure of a lone word, and a rare one comes first only once its prior is taken off.
_OTHERS = Listening(
    MULTILINGUAL,
    shortest_s=3.0,
    lead_s=0.0,
    beam=Beam(depth=14, width=24, budget=100, narrow=6),
    prior_weight=0.8,
    weights=Evidence(bias=3.0, fit=0.84, shortness=-3.8, worst=0.25, ending=1.0, gain=0.93, noise=-2.0),
)


def base_language(tag: str) -> str:
    """Of a tag such as pt-BR."""
    base = re.split("[-_]", tag)[0].lower()
    return _SYNONYMS.get(base, base)


def listening(language: str) -> Listening:
    return _ENGLISH if language == "en" else _OTHERS


def is_latin(words: Iterable[str]) -> bool:
    """Whether any of the words has a Latin letter or a digit, or none has any letter."""
    names = [unicodedata.name(c, "") for word in words for c in word if c.isalnum()]
    return not names or any("LATIN" in name or "DIGIT" in name for name in names)
