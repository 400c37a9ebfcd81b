"""The probability that the sound was a command, and that the vote named the right one.

Each voter's signs give it log-odds of its own, and those are pooled, so any subset of voters will do.
"""

import math
from collections.abc import Mapping, Sequence

from sayagain.endpoint.utterance import Heard
from sayagain.model import Manifest
from sayagain.recognizers.base import Scores
from sayagain.settings import Voter
from sayagain.vote.calibration import CALIBRATION, quietness, trust
from sayagain.vote.fusion import Tally

HYBRID_SAY = 12.0  # against 1 for each other voter: it alone was taught what is no command
POOLING_GAIN = 0.25  # voters that err apart are surer together than their mean says
MISSING_TOLL = 2.0  # log-odds taken off if every voter's say were missing
WIDEST_MARGIN = 3.0  # units; more says nothing further


def signs(fit: Sequence[float], margin: float, snr_db: float, n_classes: int, n_takes: float) -> list[float]:
    """What tells whether one voter's word for the winner can be believed."""
    rivals = 1 - n_classes**-0.5  # A wide margin over few rivals comes cheap, and over none is free.
    lead = math.log1p(10 * min(max(margin, 0.0), WIDEST_MARGIN))
    return [1.0, quietness(snr_db), rivals, 1 / n_takes, rivals * lead, float(margin < 0), *fit]


def probability_right(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally, missing: Sequence[Voter]
) -> float:
    def say(voter: Voter) -> float:
        return trust(manifest, voter) * (HYBRID_SAY if voter == "hybrid" else 1.0)

    present, odds = sum(map(say, tally.margins)), 0.0
    for voter, margin in tally.margins.items():
        seen = signs(scores[voter].fit, margin, heard.snr_db or 0.0, tally.n_classes, manifest.n_takes)
        own = sum(sign * worth for sign, worth in zip(seen, CALIBRATION[voter].signs, strict=True))
        odds += own * say(voter) / present
    absent = sum(map(say, missing))
    if not missing or odds < 0:
        odds *= 1 + POOLING_GAIN * (1 - 1 / len(tally.margins))
    odds -= MISSING_TOLL * absent / (absent + present)
    return 0.5 + 0.5 * math.tanh(odds / 2)
