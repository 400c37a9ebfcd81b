"""How far a sentence can be believed, word by word.

It is right only if it means what was said, every word is a word of the vocabulary, it did not break off, and
nothing else was said with it. Each of those has a probability, and the confidence is their product.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sayagain.endpoint.utterance import Heard
from sayagain.result import Reason
from sayagain.sentences.pooling import Gaps, Spans, Words

# Each pair is the value at which the odds are even, and the change that divides them by e.
BROKEN = (3.5, 1.5)  # log-odds by which the start of a sentence beats the whole one...
FREE = (23.0, 3.3)  # ...and by which words in any order do
STRAY = ((0.85, 0.55), 0.1)  # amplitude of sound outside the words: in loud noise, and in quiet
QUIET_DB = 20.0
STRAY_STEPS = 5  # a sound as short as a syllable
FRINGE_STEPS = (2, 3)  # before and after a word, which belong to it

# Scores add up over a word's steps, which err together: a lead in long words is worth less than it seems.
SHARPNESS_STEPS = 13.0  # a lead counts in full in words of this length
WORD_STEPS = (9, 25)  # the lengths between which that holds


@dataclass(frozen=True)
class Verdict:
    words: Words
    spans: Spans
    sureness: Sequence[float]  # of each word
    checks: dict[Reason, float]  # the probability of passing each, under the reason for failing it
    runner_up: Words | None = None  # the likeliest sentence of another command

    @property
    def confidence(self) -> float:
        return math.prod(self.checks.values())

    @property
    def doubt(self) -> Reason:
        """A sentence that broke off or ran on also fits badly, and has doubtful words."""
        causes: tuple[Reason, ...] = ("incomplete", "extra_speech")
        failed = (cause for cause in causes if self.checks.get(cause, 1) < 0.5)
        return next(failed, min(self.checks, key=self.checks.__getitem__))


def logistic(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)


def sharpness(spans: Spans) -> float:
    """Turns differences between pooled scores into log-odds."""
    mean_steps = sum(end - start for start, end in spans) / len(spans)
    return SHARPNESS_STEPS / min(max(mean_steps, WORD_STEPS[0]), WORD_STEPS[1])


def passed(gaps: Gaps, known: Sequence[float], spans: Spans, heard: Heard) -> dict[Reason, float]:
    """`known` is the probability, for each word, that it is a word of the vocabulary."""
    outside = np.append(heard.amplitudes, 0)
    for start, end in spans:
        outside[max(0, start - FRINGE_STEPS[0]) : end + FRINGE_STEPS[1]] = 0
    stray = np.convolve(outside, np.ones(STRAY_STEPS)).max() / STRAY_STEPS
    tolerated = np.interp(heard.snr_db or 0.0, (0, QUIET_DB), STRAY[0])
    checks: dict[Reason, float] = {
        "unknown_word": math.prod(known),
        "incomplete": logistic((BROKEN[0] - gaps.broken) / BROKEN[1]),
        "extra_speech": logistic((tolerated - stray) / STRAY[1]),
    }
    more = round(gaps.more_words)
    cause: Reason = "extra_speech" if more > 0 else "incomplete" if more < 0 else "unknown_word"
    return checks | {cause: checks[cause] * logistic((FREE[0] - gaps.free) / FREE[1])}


def contested(best: Words, rival: Words) -> list[int]:
    """The places in `best` where the rival differs. A word that `best` lacks counts against the next."""
    if len(best) == len(rival):
        return [place for place, word in enumerate(best) if word != rival[place]]
    shorter = min(len(best), len(rival))
    same = next((place for place in range(shorter) if best[place] != rival[place]), shorter)
    tail = next((back for back in range(shorter - same) if best[~back] != rival[~back]), shorter - same)
    return list(range(same, len(best) - tail)) or [min(same, len(best) - 1)]
