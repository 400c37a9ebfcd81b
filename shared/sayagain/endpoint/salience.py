"""The default endpoint detector: how far each mel band stands above the noise."""

from functools import cache

import numpy as np

from sayagain.arrays import Bools, Floats, kernel
from sayagain.audio.spectrum import CENTRE_HZ, VOICE_BAND

RANGE_DB = 40  # this far below the peak is echo and breath, not speech
MAX_SWING = 4.0
FRICATIVE = (20, 0.003)  # counts from 13 dB above the noise, and from 25 dB below the peak
PADDING_DB = 80  # this far below the peak is digital silence, which says nothing of the noise
SYLLABLE_STEPS = 5  # a word fills at least this many...
WORD_POWER, WORD_GAIN = 0.17, 0.3  # ...with these shares of the power and the gain of the strongest

VOICE, TOTAL = -2, -1
"""The rows of `levels` that follow the bands."""


@kernel
def measure(mel: Floats, n_bands: int) -> tuple[Floats, Bools]:
    """Each step's levels, and whether it is sounding: neither digital silence nor partly in it.

    The levels are (n_bands + 2, n_steps): the power in each band, in the voice band, and in all bands.
    """
    n_steps, faintest = len(mel), 1e-16
    levels, sounding = np.empty((n_bands + 2, n_steps), np.float32), np.empty(n_steps, np.bool_)
    for step in range(n_steps):
        voice = total = np.float32(0)
        for band in range(n_bands):
            levels[band, step] = mel[step, band]
            voice, total = voice + mel[step, band] * VOICE_BAND[band], total + mel[step, band]
        levels[VOICE, step], levels[TOTAL, step] = voice, total
        faintest = max(faintest, float(total) * 10 ** (-PADDING_DB / 10))
    totals = levels[TOTAL]
    for step in range(n_steps):
        sounding[step] = (
            min(totals[max(step - 1, 0)], totals[step], totals[min(step + 1, n_steps - 1)]) > faintest
        )
    return levels, sounding


def salience(levels: Floats, ranked: Floats, quantile: float, recent: int) -> Floats:
    """(n_steps,) how far each step stands above the noise. `ranked` is each row's sounding levels, sorted.

    `quantile` of the sounding steps are taken to be noise. A band whose noise swings gets a higher floor, so
    babble and rotor beats count for little where hiss would count for much. The peak is sought from step
    `recent` on, so that a bang does not deafen what comes seconds later.
    """
    ratios = _over_floors(levels, ranked, quantile, recent)
    excess: Floats = _weights(len(levels) - 2) @ np.log(ratios, out=ratios)
    return excess


@cache
def _weights(n_bands: int) -> Floats:
    """Hiss and rumble are mostly noise; a fricative at a word's edge still counts for something."""
    bands = np.where((CENTRE_HZ > 200) & (CENTRE_HZ < 4000), 1.0, 0.4)[:n_bands]
    return np.append(bands / bands.sum(), [1, 1]).astype(np.float32)


@kernel
def _over_floors(levels: Floats, ranked: Floats, quantile: float, recent: int) -> Floats:
    """Each level as a multiple of its row's floor, and at least 1."""
    n_bands, peaks, mean_peak = len(levels) - 2, np.zeros(len(levels), np.float32), 0.0
    for row in range(len(levels)):
        for level in levels[row, recent:]:
            peaks[row] = max(peaks[row], level)
        mean_peak += peaks[row] / n_bands if row < n_bands else 0.0
    usual, low = ranked[:, int(quantile * ranked.shape[1])], ranked[:, ranked.shape[1] // 5]
    floors = np.empty(len(levels), np.float32)
    for band in range(n_bands):
        swing = max(min(usual[band] / (low[band] + 1e-20), MAX_SWING), 2.2 - 2.4 * quantile)
        floors[band] = usual[band] * swing + mean_peak * 10 ** (-RANGE_DB / 10)
    floors[VOICE] = usual[VOICE] + peaks[VOICE] * 10 ** (-(RANGE_DB - 10) / 10)
    # A fricative is faint in the voice band and fills few others, but pre-emphasis makes it loud in the sum.
    floors[TOTAL] = FRICATIVE[0] * usual[TOTAL] + FRICATIVE[1] * peaks[TOTAL]
    ratios = np.empty(levels.shape, np.float32)
    for row in range(len(levels)):
        scale = np.float32(1 / (floors[row] + 1e-20))
        for step in range(levels.shape[1]):
            ratios[row, step] = max(levels[row, step] * scale, np.float32(1))
    return ratios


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
    """The values with each peak of a single step cut off. A click has one, and the shortest vowel three."""
    kept = np.empty_like(values)
    for step in range(len(values)):
        kept[step] = min(values[step], max(values[max(step - 1, 0)], values[min(step + 1, len(values) - 1)]))
    return kept


@kernel
def _syllables(values: Floats) -> Floats:
    """The sum of what is lasting and positive round each step."""
    kept, sums = np.maximum(lasting(values), 0), np.empty_like(values)
    for step in range(len(values)):
        sums[step] = kept[max(step - SYLLABLE_STEPS // 2, 0) : step + SYLLABLE_STEPS // 2 + 1].sum()
    return sums


@kernel
def widened(start: int, end: int, gain: Floats, power: Floats, longest_pause: int) -> tuple[int, int]:
    """The run, with each word that lies within `longest_pause` steps of it and is about as strong."""
    if start == end:
        return start, end
    gains, powers = _syllables(gain), _syllables(power)
    least_gain = max(WORD_GAIN * float(gains[start:end].max()), 1e-3)
    words = np.flatnonzero(
        (gain > 0) & (gains >= least_gain) & (powers >= WORD_POWER * powers[start:end].max())
    )
    for step in words:
        if end <= step <= end + longest_pause:
            end = int(step) + 1
            while end < len(gain) and gain[end] > 0:
                end += 1
    for step in words[::-1]:
        if start - longest_pause <= step + 1 <= start:
            start = int(step)
            while start and gain[start - 1] > 0:
                start -= 1
    return start, end
