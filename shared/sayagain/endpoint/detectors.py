"""Two classic endpoint detectors, as Pan describes them in "Research and simulation on speech recognition".

Each scores a step from that step and the noise alone. The speech is the run of steps with the greatest sum.
"""

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import BIN_HZ, WINDOW, power_spectrum
from sayagain.methods import Detector

SURE, MAYBE, SILENT = 1.0, 0.1, -0.25  # one sure step pays for a pause of four
HIGH, LOW = 4.0, 2.0  # the thresholds, in the noise's deviations above its mean
MIN_DEVIATION = 0.1  # of the mean: a few frames of steady noise understate how far it strays

ENTROPY_RAMP = (3.0, 7.0)  # deviations, from silent to sure; above LOW and HIGH, as the measure is skewed
N_SUB_BANDS = 16
MAX_SHARE = 0.9  # a sub-band with more of a frame's energy holds a tone
_EDGES_HZ = np.linspace(250, 4000, N_SUB_BANDS + 1)
_SUB_BANDS = (np.digitize(BIN_HZ, _EDGES_HZ)[:, None] == np.arange(1, N_SUB_BANDS + 1)).astype(np.float32)


def magnitude(frames: Floats) -> Floats:
    """(n_frames,) short-time average magnitude."""
    return np.asarray(np.abs(frames - frames.mean(axis=1, keepdims=True)).mean(axis=1))


def zero_crossings(frames: Floats) -> Floats:
    """(n_frames,) how often the sign changes: high in a fricative, which has little energy."""
    return np.asarray(np.diff(frames >= frames.mean(axis=1, keepdims=True), axis=1).sum(axis=1), np.float32)


def entropy(energies: Floats) -> Floats:
    """(n_frames,) entropy in nats of each row of sub-band energies, leaving out a band that is a tone."""
    kept = np.where(energies > MAX_SHARE * energies.sum(axis=1, keepdims=True), 0, energies) + 1e-20
    shares = kept / kept.sum(axis=1, keepdims=True)
    return np.asarray(-(shares * np.log(shares)).sum(axis=1))


def _deviations(values: Floats, noise: Floats, least: float) -> Floats:
    return np.asarray(
        (values - noise.mean()) / max(float(noise.std()), MIN_DEVIATION * float(noise.mean()), least)
    )


def _double_threshold(frames: Floats, noise: Floats) -> Floats:
    """Steps over the high threshold carry a run; those over the low one, or hissing, only lengthen it."""
    loudness = _deviations(magnitude(frames), magnitude(noise), 1e-6)
    hissing = _deviations(zero_crossings(frames), zero_crossings(noise), 1) > HIGH
    return np.select([loudness > HIGH, (loudness > LOW) | hissing], [SURE, MAYBE], SILENT)


def _sub_band_entropy(frames: Floats, noise: Floats) -> Floats:
    """Divided by the noise's spectrum, noise is flat and speech is not. The SNR weighs the difference."""
    heard, around = (power_spectrum(part.ravel(), WINDOW) @ _SUB_BANDS for part in (frames, noise))

    def order(energies: Floats) -> Floats:
        snrs = energies.astype(float) / (around.mean(axis=0) + 1e-14)
        return np.asarray(np.sqrt(np.abs(np.log(N_SUB_BANDS) - entropy(snrs)) * np.log1p(snrs.mean(axis=1))))

    return np.interp(_deviations(order(heard), order(around), 0.02), ENTROPY_RAMP, [SILENT, SURE])


def speech_gain(detector: Detector, frames: Floats, noise_frames: Floats) -> Floats:
    """(n_steps,) positive where there is speech, from (n_steps, WINDOW) samples and some frames of noise."""
    method = {"double_threshold": _double_threshold, "entropy": _sub_band_entropy}[detector]
    return method(frames, noise_frames).astype(np.float32)
