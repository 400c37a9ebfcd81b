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
    """Signs that the speech is the sentence that was found. Also their weights, in log-odds."""

    bias: float
    gain: float  # how much likelier the sound made the sentence, in log-probability a token
    regret: float  # the log-probability that a token lost by being held to the grammar, on average...
    worst: float  # ...and at the worst token
    ending: float  # the same for ending there: the model heard more


class Listening(NamedTuple):
    model: Pretrained
    shortest_s: float  # A clip is padded to this: both models were trained on longer ones.
    lead_s: float
    beam: Beam
    prior_weight: float  # at 1 every sentence starts level; at 0 the model's sense of the language counts
    sharpness: float  # of the contest between sentences
    weights: Evidence


_ENGLISH = Listening(ENGLISH, 2.0, 0.3, Beam(6, 5, 40, 3), 0.0, 1.0, Evidence(5, 0, 1, 0.3, 0.5))
_OTHERS = Listening(MULTILINGUAL, 3.0, 0.0, Beam(16, 32, 120, 8), 1.0, 1.0, Evidence(0, 1, 0, 0, 0))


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
