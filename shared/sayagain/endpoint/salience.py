"""The default endpoint detector: how far each mel band stands above the noise."""

import numpy as np

from sayagain.arrays import Bools, Floats, kernel
from sayagain.audio.spectrum import CENTRE_HZ, VOICE_BAND

RANGE_DB = 40  # this far below the peak is echo and breath, not speech
MAX_SWING = 4.0
FRICATIVE = (20, 0.003)  # counts from 13 dB above the noise, and from 25 dB below the peak
WORD_STEPS = 4  # a word lasts at least this long, where a click does not...
WORD_POWER, WORD_GAIN = 0.2, 0.3  # ...with these shares of the power and the gain of the strongest

# Hiss and rumble are mostly noise; a fricative at a word's edge still counts for something.
_WEIGHTS = np.where((CENTRE_HZ > 200) & (CENTRE_HZ < 4000), 1.0, 0.4).astype(np.float32)


def salience(mel: Floats, sounding: Bools, quantile: float, recent: int) -> tuple[Floats, float]:
    """(n_steps,) how far each step stands above the noise, and how far the noise itself usually does.

    `quantile` of the sounding steps are taken to be noise. A band whose noise swings gets a higher floor, so
    babble and rotor beats count for little where hiss would count for much. The peak is sought from step
    `recent` on, so that a bang does not deafen what comes seconds later.
    """
    n_bands = mel.shape[1]
    levels = np.concatenate([mel, mel @ VOICE_BAND[:n_bands, None]], axis=1)
    ranked = np.sort(levels[sounding], axis=0)
    middle = int(quantile * len(ranked))
    swing = np.minimum(ranked[middle] / (ranked[len(ranked) // 5] + 1e-20), MAX_SWING)
    floor = ranked[middle] * np.maximum(swing, 2.2 - 2.4 * quantile)
    peak = levels[recent:].max(axis=0)
    floor[:-1] += peak[:-1].mean() * 10 ** (-RANGE_DB / 10)
    floor[-1] = ranked[middle, -1] + peak[-1] * 10 ** (-(RANGE_DB - 10) / 10) + 1e-20
    weights = np.append(_WEIGHTS[:n_bands] / _WEIGHTS[:n_bands].sum(), 1).astype(np.float32)
    excess = np.log(np.maximum(levels / floor, 1)) @ weights
    # A fricative is faint in the voice band and fills few others, but pre-emphasis makes it loud in the sum.
    total = mel.sum(axis=1)
    hiss = FRICATIVE[0] * np.sort(total[sounding])[middle] + FRICATIVE[1] * total[recent:].max() + 1e-20
    excess += np.log(np.maximum(total / np.float32(hiss), 1))
    return excess, float(np.sort(excess[sounding])[middle])


@kernel
def best_run(gain: Floats) -> tuple[int, int]:
    """The run `[start, end)` with the greatest sum. It bridges a pause that the speech beyond pays for."""
    best, best_start, best_end = 0.0, 0, 0
    total, start = 0.0, 0
    for step in range(len(gain)):
        if total <= 0:
            total, start = 0.0, step
        total += gain[step]
        if total > best:
            best, best_start, best_end = total, start, step + 1
    return best_start, best_end


@kernel
def lasting(values: Floats) -> Floats:
    """The values with each peak that is narrower than WORD_STEPS cut off: a morphological opening."""
    kept = np.full_like(values, min(0, values.min()))
    for start in range(len(values) - WORD_STEPS + 1):
        least = values[start : start + WORD_STEPS].min()
        for step in range(start, start + WORD_STEPS):
            kept[step] = max(kept[step], least)
    return kept


@kernel
def widened(start: int, end: int, gain: Floats, power: Floats, longest_pause: int) -> tuple[int, int]:
    """The run, with each word that lies within `longest_pause` steps of it and is about as strong."""
    if start == end:
        return start, end
    gains, powers = lasting(gain), lasting(power)
    least_gain = max(WORD_GAIN * gains[start:end].max(), 1e-3)
    words = np.flatnonzero((gains >= least_gain) & (powers >= WORD_POWER * powers[start:end].max()))
    for step in words:
        if end <= step <= end + longest_pause:
            end = step + 1
            while end < len(gain) and gain[end] > 0:
                end += 1
    for step in words[::-1]:
        if start - longest_pause <= step + 1 <= start:
            start = step
            while start and gain[start - 1] > 0:
                start -= 1
    return start, end
