"""The named features from which confidence is worked out, at recognition and in fitting alike."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from sayagain.arrays import Floats
from sayagain.calibration.weights import Features
from sayagain.endpoint.utterance import Heard
from sayagain.voters.table import TABLE, Voter

QUIET_DB = 22.0  # above this SNR, noise no longer matters
WIDEST_LEAD = 3.0  # units; more says nothing further
SUREST = 8.0  # log-odds that one voter can claim
# What a sound counts for, by its steps from the word. Next to it lie its own breath and echo, and far off
# lies more noise than speech.
NEARNESS = (1, 3, 25, 45), (0, 1, 1, 0.55)
SYLLABLE_STEPS = 4

BESIDE = "beside"
"""A voter's feature of this name tells of speech outside the word, and not of the word."""


def quietness(snr_db: float | None) -> float:
    """0 at 0 dB or worse, and 1 in quiet."""
    return min(max((snr_db or 0) / QUIET_DB, 0.0), 1.0)


def setting(heard: Heard, n_classes: int, n_takes: float) -> dict[str, float]:
    """What is the same for every voter."""
    return {
        "bias": 1.0,
        "quiet": quietness(heard.snr_db),
        "rivals": 1 - n_classes**-0.5,  # A wide lead over few rivals comes cheap, and over none is free.
        "few_takes": 1 / n_takes,
        "narrow": 1 - heard.band,
    }


def _squeezed(lead: float) -> float:
    return math.copysign(math.log1p(10 * min(abs(lead), WIDEST_LEAD)), lead)


def of_voter(shared: Features, fit: Features, lead: float) -> Features:
    """`lead` is how many of its units it puts the vote's best class above all else.

    If that is less than none, its fit is that of another class, and the first feature counts as "rival_fit".
    """
    if lead >= 0:
        return {**shared, **fit, "lead": _squeezed(lead), "dissent": 0.0, "rival_fit": 0.0}
    own = {name: value * (name == BESIDE) for name, value in fit.items()}
    return {**shared, **own, "lead": _squeezed(lead), "dissent": 1.0, "rival_fit": next(iter(fit.values()))}


def of_panel(
    shared: Features,
    voters: Mapping[Voter, Features],
    odds: Mapping[Voter, float],
    trust: Mapping[Voter, float],
) -> dict[str, float]:
    """A family speaks with one voice: the mean of its voters' log-odds and leads."""
    features, families = dict(shared), dict[str, list[Voter]]()
    for voter in voters:
        families.setdefault(TABLE[voter].family, []).append(voter)
    for family, members in families.items():
        weights = [trust[voter] for voter in members]
        features[f"{family}.odds"] = fmean([min(max(odds[v], -SUREST), SUREST) for v in members], weights)
        features[f"{family}.few"] = 1 / len(members)
        for name in voters[members[0]].keys() & {"lead", BESIDE}:
            features[f"{family}.{name}"] = fmean([voters[voter][name] for voter in members], weights)
    return features


def outside(heard: Heard, word: Sequence[int] | None, speech: Floats | None = None) -> float:
    """The amplitude of the loudest syllable beside the word, as a share of that of the loudest in it.

    `speech` is the probability, at each step, that its sound is the user's speech.
    """
    if word is None or not heard.loudness:
        return 0.0
    power, window = np.square(heard.amplitudes), np.ones(SYLLABLE_STEPS) / SYLLABLE_STEPS
    within = np.convolve(np.append(power[word[0] : word[1]], 0), window).max()
    steps = np.arange(len(power))
    power *= np.interp(np.maximum(word[0] - steps, steps - word[1]), *NEARNESS)
    if speech is not None:
        power *= np.resize(speech, len(power))
    return min(math.sqrt(np.convolve(power, window).max() / (within + 0.1)), 1.0)
