"""Signs that the microphone, and not the speaker, is at fault."""

import numpy as np

from sayagain.arrays import Floats
from sayagain.result import Warning

QUIET_PEAK = 10 ** (-48 / 20)  # leaves 7 bits of 16
CLIPPED_SHARE = 0.003  # of the samples, at the very peak; a clean voice has one or two there


def check(samples: Floats) -> tuple[Warning, ...]:
    if not len(samples) or (lowest := samples.min()) == (highest := samples.max()):
        return ("muted",)
    peak = max(-lowest, highest)
    if peak < QUIET_PEAK:
        return ("quiet",)
    # Resampling and lossy codecs ripple a flat top, but it stays near full scale.
    ceiling = min(0.985 * peak, 0.95) if peak < 1.6 else 0.985 * peak
    if np.count_nonzero(np.abs(samples) > ceiling) > max(10, CLIPPED_SHARE * len(samples)):
        return ("clipped",)
    return ()
