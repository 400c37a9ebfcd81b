"""Speech is laid over noise at a known signal-to-noise ratio.

SNR is the power of the active speech over the power of the noise, both within 300-3400 Hz, so that rumble
which masks nothing does not count. Speech is active in the 20 ms frames within 25 dB of its loudest.
"""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ

FRAME = RATE_HZ // 50
_BAND_HZ = (300, 3400)
_ACTIVE = 10**-2.5
_EDGE_FRAMES = 2  # A word's faint edges are kept when it is joined to another.
_LEAD, _TAIL = round(0.6 * RATE_HZ), round(0.3 * RATE_HZ)  # The noise alone, before and after the take.


def band_power(samples: Floats) -> Floats:
    """(n_frames,) mean power of each 20 ms frame within the speech band."""
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    window, hz = np.hanning(FRAME), np.fft.rfftfreq(FRAME, 1 / RATE_HZ)
    spectra = np.fft.rfft(frames * window)[:, (hz >= _BAND_HZ[0]) & (hz <= _BAND_HZ[1])]
    power: Floats = 2 * (np.abs(spectra) ** 2).sum(axis=1) / (FRAME * (window**2).sum())
    return power


def speech_power(samples: Floats) -> float:
    power = band_power(samples)
    return float(power[power >= _ACTIVE * power.max()].mean())


def joined(takes: Sequence[Floats], pause_s: float = 0.0) -> Floats:
    """The active speech of each take, equally loud, one after another and with silence round them all."""
    parts = []
    for take in takes:
        # The difference of the samples shows a hiss, which lies above the speech band.
        hiss = np.square(np.diff(take, prepend=take[0], append=np.full(-len(take) % FRAME, take[-1])))
        powers = np.array([band_power(take), hiss.reshape(-1, FRAME).mean(axis=1)])
        active = (powers >= _ACTIVE * powers.max(axis=1, keepdims=True)).any(axis=0)
        first, last = np.flatnonzero(active)[[0, -1]]
        word = take[max(0, first - _EDGE_FRAMES) * FRAME : (last + 1 + _EDGE_FRAMES) * FRAME]
        fade = np.minimum(np.arange(len(word)), np.arange(len(word))[::-1]).clip(0, FRAME // 4) / (FRAME // 4)
        parts.append(np.pad(word * fade / np.sqrt(speech_power(take)), (0, round(pause_s * RATE_HZ))))
    speech = np.pad(np.concatenate(parts), _TAIL)
    return np.asarray(0.5 * speech / np.abs(speech).max(), np.float32)


def engine_noise(seconds: float, rng: np.random.Generator) -> Floats:
    """A made-up propeller aircraft: a throbbing roar, and the harmonics of an engine that drifts."""
    length = round(seconds * RATE_HZ)
    time_s, hz = np.arange(length) / RATE_HZ, np.fft.rfftfreq(length, 1 / RATE_HZ)
    roar = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) / (1 + hz / 400) ** 0.8, length)
    roar *= (1 + 0.25 * np.sin(2 * np.pi * 11 * time_s)) / roar.std()
    phase = 2 * np.pi * np.cumsum(85 + 2 * np.sin(2 * np.pi * 0.3 * time_s)) / RATE_HZ
    engine = sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) / k for k in range(1, 16))
    noise: Floats = (0.05 * (roar + engine)).astype(np.float32)
    return noise


def in_noise(speech: Floats, noise: Floats, snr_db: float, rng: np.random.Generator) -> Floats:
    """The speech within a random stretch of the noise, which is mirrored if it is too short."""
    padded = np.pad(speech, (_LEAD, _TAIL))
    noise = np.pad(noise, (0, max(0, len(padded) - len(noise))), "reflect")
    start = rng.integers(len(noise) - len(padded) + 1)
    stretch = noise[start : start + len(padded)]
    noise_power = band_power(stretch).mean() or band_power(noise).mean()  # A stretch may be a silent gap.
    mixed = padded + stretch * np.sqrt(speech_power(speech) / 10 ** (snr_db / 10) / noise_power)
    fitted: Floats = (mixed * min(1.0, 0.95 / np.abs(mixed).max())).astype(np.float32)
    return fitted
