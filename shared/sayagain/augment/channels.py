"""What lies between the mouth and the samples: a room, a microphone, an overdriven input, a narrow band."""

import numpy as np

from sayagain.arrays import Floats, Ints, kernel
from sayagain.audio.spectrum import CENTRE_HZ, EMPHASIS, FILTERS, N_BANDS, STEP_S, VOICE_BAND, passband
from sayagain.augment.noises import colour

ROOM_SHARE = 0.3
REVERBERATION_S = (0.2, 0.9)  # to die away by 60 dB
ECHO = (0.1, 2.5)  # its power over that of the direct sound
OTHER_MICROPHONE_SHARE = 0.3
COLOUR_SPREAD = (0.25, 0.85)  # in nepers: with the microphone of the takes, and with another
LOW_CUT_SHARE = 0.1  # a small microphone, or one that cancels rumble
CLIPPED_SHARE = 0.04
NARROW_SHARE = 0.14
_TELEPHONES = [(low, high) for low in (300, 300, 0) for high in (3200, 3400, 3600, 3800, 4000)]
_NARROW = np.array([passband(*edges) for edges in (*_TELEPHONES, (0, 5500), (0, 6200), (0, 7000))])
_RIPPLE = 1 / np.sqrt(1 + FILTERS.sum(axis=1) / 2)  # the narrower a band, the more one reflection colours it
_ABSORPTION = np.interp(CENTRE_HZ, [1000, 8000], [1, 1.8])  # air and curtains take the treble first
_SPLATTER = (FILTERS.sum(axis=1) * EMPHASIS / (1 + (CENTRE_HZ / 1500) ** 2)).astype(np.float32)
_SPLATTER /= _SPLATTER @ VOICE_BAND


def transmitted(
    mel: Floats, scene: Ints, grain: Floats, spectrum: Floats, variety: float, rng: np.random.Generator
) -> Floats:
    """(n_steps, n_bands) speech through each scene's own channel, at about the level that it had.

    `grain` is white noise of mean 1 in the same shape, and `spectrum` is the speech's mean.
    """
    n = int(scene[-1]) + 1
    echo = (rng.random((n, 1)) < ROOM_SHARE) * np.exp(rng.uniform(np.log(ECHO[0]), np.log(ECHO[1]), (n, 1)))
    decay = 10 ** (-6 * STEP_S * _ABSORPTION / rng.uniform(*REVERBERATION_S, (n, 1)))
    spread = np.take(COLOUR_SPREAD, rng.random((n, 1)) < OTHER_MICROPHONE_SHARE)
    gains = colour(rng, n, 1.0) ** np.hypot(spread, 0.7 * variety)
    gains *= np.exp(np.minimum(echo, 1) * _RIPPLE * rng.normal(0, 0.6, (n, N_BANDS)))
    gains /= 1 + (rng.random((n, 1)) < LOW_CUT_SHARE) * (rng.uniform(150, 450, (n, 1)) / CENTRE_HZ) ** 4
    loudness = spectrum * VOICE_BAND
    gains *= loudness.sum() / (gains @ loudness)[:, None] / (1 + 0.8 * echo)
    ceiling = np.where(rng.random(n) < CLIPPED_SHARE, np.exp(rng.uniform(-4, -1, n)), 0)
    parts = (gains, echo * colour(rng, n, 0.3) * (1 - decay), decay, ceiling)
    return _transmitted(mel, scene, grain, *(part.astype(np.float32) for part in parts))


@kernel
def _transmitted(
    mel: Floats, scene: Ints, grain: Floats, gains: Floats, echo: Floats, decay: Floats, ceiling: Floats
) -> Floats:
    out, ringing = np.empty_like(mel), np.zeros(N_BANDS, np.float32)
    for step in range(len(mel)):
        own, row = scene[step], out[step]
        if step and own != scene[step - 1]:
            ringing[:] = 0
        for band in range(N_BANDS):
            direct = mel[step, band] * gains[own, band]
            row[band] = direct + ringing[band] * grain[step, band]
            ringing[band] = ringing[band] * decay[own, band] + direct * echo[own, band]
        if ceiling[own] > 0:  # Clipping squeezes the loud steps, and spreads what it takes over the spectrum.
            power = (row * VOICE_BAND).sum()
            lost = power / (power + ceiling[own])
            splatter = np.float32(0.03) * power * lost**2 * _SPLATTER * grain[step]
            row[:] = (row + splatter) * np.sqrt((1 + ceiling[own]) / (power + ceiling[own]))
    return out


def bands(n_scenes: int, widest: Floats, rng: np.random.Generator) -> Floats:
    """(n_scenes, n_bands) 1 for each band that the scene's channel carries."""
    narrow = rng.random((n_scenes, 1)) < NARROW_SHARE
    return np.asarray(np.where(narrow, _NARROW[rng.integers(len(_NARROW), size=n_scenes)], 1) * widest)
