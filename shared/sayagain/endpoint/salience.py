"""The default endpoint detector: how far each mel band stands above the noise."""

import numpy as np

from sayagain.arrays import Floats, kernel
from sayagain.audio.spectrum import CENTRE_HZ

# Hiss and rumble are mostly noise; a fricative at a word's edge still counts for something.
_WEIGHTS = np.where((CENTRE_HZ > 200) & (CENTRE_HZ < 4000), 1.0, 0.4).astype(np.float32)


def salience(mel: Floats, noise: Floats) -> Floats:
    """(n_steps,) weighted mean over the bands of `max(0, ln(mel / noise))`."""
    weights = _WEIGHTS[: mel.shape[1]]
    excess: Floats = np.log(np.maximum(mel / noise, 1)) @ (weights / weights.sum())
    return excess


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
