"""Two denoisers. Neither is on by default: the recognizers do better adding the noise to their models."""

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ
from sayagain.methods import Denoiser

FRAME = 512
MEMORY = 0.9  # of the SNR estimate: more quiets the twitter that is left, and blurs onsets
MIN_GAIN = 0.25  # deeper cuts take weak speech with the noise
WAVELET = "sym8"
LEVELS = 5
THRESHOLD = 1.0  # noise deviations; Donoho's universal threshold, about 4, leaves little but the vowels

_TAPER = np.sin(np.pi * (np.arange(FRAME) + 0.5) / FRAME)  # its square adds up to 1 at half overlap


def wiener(samples: Floats, noise: Floats) -> Floats:
    """Gain `snr / (1 + snr)` in each bin, with Ephraim and Malah's decision-directed estimate of the SNR."""
    from scipy.signal import ShortTimeFFT  # Here, as it is slow to import and seldom wanted.

    transform = ShortTimeFFT(_TAPER, FRAME // 2, RATE_HZ)
    whole = np.pad(samples, (0, max(0, FRAME - len(samples))), "reflect")  # SciPy refuses very short input.
    spectra, around = (transform.stft(part, padding="even").T for part in (whole, noise))
    ratios = np.abs(spectra) ** 2 / (np.mean(np.abs(around) ** 2, axis=0) + 1e-20)
    kept = np.maximum(ratios[0] - 1, 0)
    for spectrum, ratio in zip(spectra, ratios, strict=True):
        snr = MEMORY * kept + (1 - MEMORY) * np.maximum(ratio - 1, 0)
        gain = np.maximum(snr / (1 + snr), MIN_GAIN)
        spectrum *= gain
        kept = gain**2 * ratio
    return np.asarray(transform.istft(spectra.T)[: len(samples)], np.float32)


def shrink(samples: Floats, noise: Floats) -> Floats:
    """Soft thresholding, with each level's threshold taken from the noise at that level."""
    import pywt

    levels = min(LEVELS, pywt.dwt_max_level(min(len(samples), len(noise)), WAVELET))
    heard, around = (pywt.wavedec(part.astype(float), WAVELET, level=levels) for part in (samples, noise))
    limits = [THRESHOLD * level.std() for level in around]
    shrunk = [level - np.clip(level, -limit, limit) for level, limit in zip(heard, limits, strict=True)]
    return np.asarray(pywt.waverec(shrunk, WAVELET)[: len(samples)], np.float32)


def denoise(denoiser: Denoiser, samples: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """The samples with less noise, and what the same treatment leaves of the noise."""
    if denoiser == "none" or not len(samples):
        return samples, noise
    method = wiener if denoiser == "wiener" else shrink
    return method(samples, noise), method(noise, noise)
