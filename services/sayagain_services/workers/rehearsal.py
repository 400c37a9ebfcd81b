"""A made-up sound to run a stage on before it reports ready, so that no user waits for code to load."""

import numpy as np

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.utterance import Heard, Utterance


def audio() -> Audio:
    """A buzz in faint noise."""
    time_s = np.arange(2 * RATE_HZ) / RATE_HZ
    buzz = (time_s * 140 % 1 - 0.5) * np.exp(-(((time_s - 1) / 0.15) ** 2))
    return Audio((0.3 * buzz + np.random.default_rng(0).normal(0, 1e-3, len(time_s))).astype(np.float32))


def utterance() -> Utterance:
    samples, half = audio().samples, RATE_HZ // 2
    heard = Heard(offset_s=0.5, start_s=0.75, end_s=1.25, snr_db=30.0)
    return Utterance(heard, samples[half:-half], samples[:half], half, level=1e-3)
