"""How far a sentence can be believed, word by word.

It is right only if it means what was said, every word is a word of the vocabulary, it did not break off, and
nothing else was said with it. Each of those has a probability, and the confidence is their product.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sayagain.result import Reason
from sayagain.sentences.pooling import Gaps, Words

# Each pair is the value at which the odds are even, and the change that multiplies them by e.
FIT = (-1.0, 0.15)  # of a word: higher rejects more unknown words, and more slurred ones
BROKEN = (0.0, 1.0)  # in log-odds, as the next two
FREE = (15.0, 3.0)
EXTRA = (6.0, 1.5)


@dataclass(frozen=True)
class Verdict:
    words: Words
    spans: Sequence[tuple[int, int]]
    sureness: Sequence[float]  # of each word
    checks: dict[Reason, float]  # the probability of passing each, under the reason for failing it
    runner_up: Words | None = None  # the likeliest sentence of another command

    @property
    def confidence(self) -> float:
        return math.prod(self.checks.values())

    @property
    def doubt(self) -> Reason:
        """A sentence that broke off also fits badly, and its missing word is anybody's guess."""
        if self.checks.get("incomplete", 1) < 0.5:
            return "incomplete"
        return min(self.checks, key=self.checks.__getitem__)


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


def known(fit: float) -> float:
    """The probability that a word which fits so well is a word of the vocabulary."""
    return logistic((fit - FIT[0]) / FIT[1])


def passed(gaps: Gaps, fits: Sequence[float]) -> dict[Reason, float]:
    broken, free, extra = (
        logistic((even - gap) / width) for gap, (even, width) in zip(gaps, (BROKEN, FREE, EXTRA), strict=True)
    )
    return {"unknown_word": min([free, *map(known, fits)]), "incomplete": broken, "extra_speech": extra}


def contested(best: Words, rival: Words) -> list[int]:
    """The places in `best` where the rival differs. A word that only the rival has counts against the next."""
    if len(best) == len(rival):
        return [place for place, word in enumerate(best) if word != rival[place]]
    shorter = min(len(best), len(rival))
    same = next((place for place in range(shorter) if best[place] != rival[place]), shorter)
    tail = next((back for back in range(shorter - same) if best[~back] != rival[~back]), shorter - same)
    return list(range(same, len(best) - tail)) or [min(same, len(best) - 1)]
