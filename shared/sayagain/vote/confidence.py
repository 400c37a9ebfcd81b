"""The probability that the sound was a command, and that the vote named the right one.

Each voter's signs give it log-odds of its own, and those are pooled, so any subset of voters will do.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import Heard
from sayagain.model import Manifest
from sayagain.settings import Voter
from sayagain.vote.calibration import CALIBRATION, quietness, trust
from sayagain.vote.fusion import Tally
from sayagain.voters.base import Scores

# The hybrid alone was taught what is no command; the quick voters err together, and count as one. The two
# sides err apart, so they are surer together than either, and their says add up to more than 1.
HYBRID_SAY = 1.1
QUICK_SAY = 0.4
QUICK_ALONE_SAY = 1.3
MISSING_HYBRID_TOLL = 1.0  # log-odds, if it was asked and did not answer
# Log-odds by which the pooled voters are too sure, by SNR: real noise misleads more than made-up noise does.
SNR_TOLL = ((6.0, 12.0), (1.6, 1.0))
WIDEST_MARGIN = 3.0  # units; more says nothing further

# With no button pressed, most sounds are not meant as commands. A scrap of other people's talk gives itself
# away by the talk round it, which lowers its SNR, and by lasting longer than the word found in it.
CLEAR_DB = 8.0
TOLL_A_DB = 0.3  # below CLEAR_DB
LENGTH_LEEWAY = 0.3  # ln of the ratio of the two lengths
LENGTH_TOLL = 3.0  # for each unit of that beyond the leeway


def signs(fit: Sequence[float], margin: float, snr_db: float, n_classes: int, n_takes: float) -> list[float]:
    """What tells whether one voter's word for the winner can be believed."""
    rivals = 1 - n_classes**-0.5  # A wide margin over few rivals comes cheap, and over none is free.
    lead = math.log1p(10 * min(max(margin, 0.0), WIDEST_MARGIN))
    quiet = quietness(snr_db)
    setting = [1.0, quiet, rivals, quiet * rivals, 1 / n_takes]
    return [*setting, rivals * lead, quiet * rivals * lead, quiet * fit[0], rivals * fit[0], *fit]


def probability_right(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally, missing: Sequence[Voter]
) -> float:
    snr_db, own = heard.snr_db or 0.0, {}
    for voter, margin in tally.margins.items():
        seen = signs(
            [4.5 if k == "other_worst" else v for k, v in scores[voter].fit.items()],
            margin,
            snr_db,
            tally.n_classes,
            manifest.n_takes,
        )
        own[voter] = sum(sign * worth for sign, worth in zip(seen, CALIBRATION[voter].signs, strict=False))
    odds = hybrid = own.pop("hybrid", 0.0)
    if own:
        quick = fmean(own.values(), [trust(manifest, voter) for voter in own])
        if quick > 0:  # A quick voter that is missing is taken to have been in two minds.
            quick *= len(own) / (len(own) + sum(voter != "hybrid" for voter in missing))
        share = trust(manifest, "hybrid") if "hybrid" in tally.margins else 0.0
        odds = share * (HYBRID_SAY * hybrid + QUICK_SAY * quick) + (1 - share) * QUICK_ALONE_SAY * quick
    odds -= MISSING_HYBRID_TOLL * ("hybrid" in missing) + float(np.interp(snr_db, *SNR_TOLL))
    if heard.emitted_s is not None:
        odds -= _live_toll(heard, tally)
    return min(0.5 + 0.5 * math.tanh(odds / 2), tally.share)


def _live_toll(heard: Heard, tally: Tally) -> float:
    penalty = TOLL_A_DB * max(0.0, CLEAR_DB - (heard.snr_db or 0.0))
    if tally.word and heard.start_s is not None and heard.end_s is not None:
        ratio = (heard.end_s - heard.start_s) / ((tally.word[1] - tally.word[0]) * STEP_S)
        penalty += LENGTH_TOLL * max(0.0, math.log(ratio) - LENGTH_LEEWAY)
    return penalty
