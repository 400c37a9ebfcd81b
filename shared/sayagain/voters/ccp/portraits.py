"""Portraits of waveforms at 8 kHz: equations 1 and 2 as printed, and the same with the phase removed."""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats, kernel
from sayagain.audio.signal import RATE_HZ
from sayagain.voters import templates

PORTRAIT_HZ = 8000
ROWS, LAGS = 100, 50  # the paper's M and K
REACH = 2  # segments: how far phoneme matching may shift one

FREE_ROWS, FREE_LAGS = 40, 16  # more lags begin to follow the pitch
FREE_WINDOW = np.hanning(200).astype(np.float32)
FREE_ROOT = 0.15  # of each amplitude spectrum; at 1, the strongest formant is all that a row shows

SHORTEST = len(FREE_WINDOW) + ROWS
_N_FFT = 256
_TO_LAGS = np.fft.irfft(np.eye(_N_FFT // 2 + 1)).astype(np.float32)


def narrowed(samples: Floats) -> Floats:
    """From RATE_HZ to PORTRAIT_HZ, and long enough to have a portrait."""
    import soxr

    wave = soxr.resample(np.asarray(samples, np.float32), RATE_HZ, PORTRAIT_HZ)
    return np.pad(wave, (0, max(0, SHORTEST - len(wave))))


@kernel
def _coefficients(segment: Floats, y: Floats, start: int, count: int) -> Floats:
    """Pearson's r of a segment with each stretch of `y` from `start` on. Silence correlates with nothing."""
    length, r = len(segment), np.zeros(count, np.float32)
    centred = segment - np.float32(segment.mean())
    spread = (centred * centred).sum()
    for shift in range(min(count, len(y) - length - start + 1)):
        stretch = y[start + shift : start + shift + length]
        product = total = squares = np.float32(0)
        for j in range(length):
            value = stretch[j] - stretch[0]
            product, total, squares = product + centred[j] * value, total + value, squares + value * value
        r[shift] = product / np.sqrt(max(float(spread) * float(squares - total * total / length), 1e-36))
    return r


@kernel
def correlations(x: Floats, y: Floats, rows: int, lags: int, reach: int) -> Floats:
    """(rows, lags) equation 2, which is equation 1 if `y` is `x`.

    With a `reach`, each segment of `y` first moves, never back past the one before, to where it is most like
    that of `x`: the paper's phoneme matching.
    """
    image = np.empty((rows, lags), np.float32)
    x_length, y_length, start = len(x) // (rows + 1), len(y) // (rows + 1), 0
    for row in range(rows):
        segment = x[row * x_length : (row + 1) * x_length]
        start = max(start, (row - reach) * y_length)
        start += int(_coefficients(segment, y, start, (row + reach) * y_length - start + 1).argmax())
        image[row] = _coefficients(segment, y, start + 1, lags)
    return image


class Printed:
    lags = LAGS

    def prepare(self, wave: Floats) -> Floats:
        return wave

    def auto(self, xs: Sequence[Floats], lags: int) -> Floats:
        """(len(xs), rows, lags)."""
        return np.array([correlations(x, x, ROWS, lags, 0) for x in xs])

    def cross(self, xs: Sequence[Floats], y: Floats, lags: int, match_phonemes: bool) -> Floats:
        return np.array([correlations(x, y, ROWS, lags, REACH if match_phonemes else 0) for x in xs])


class PhaseFree:
    """A row is the inverse transform of `(|X| |Y|)^FREE_ROOT`, over its value at lag 0.

    Two pronunciations never agree in the phase of their pitch, which rules a row of equation 2.
    """

    lags = FREE_LAGS

    def prepare(self, wave: Floats) -> Floats:
        """(FREE_ROWS, n_bins) rooted amplitudes."""
        starts = np.linspace(0, len(wave) - len(FREE_WINDOW), FREE_ROWS).astype(int)
        segments = wave[starts[:, None] + np.arange(len(FREE_WINDOW))] * FREE_WINDOW
        return np.asarray((np.abs(np.fft.rfft(segments, _N_FFT)) + 1e-4) ** FREE_ROOT, np.float32)

    def auto(self, xs: Sequence[Floats], lags: int) -> Floats:
        return _rows(np.square(xs), lags)

    def cross(self, xs: Sequence[Floats], y: Floats, lags: int, match_phonemes: bool) -> Floats:
        paired = templates.warped(xs, y, _TO_LAGS[:, 1 : lags + 1], 0) if match_phonemes else np.array(xs)
        return _rows(paired * y, lags)


def _rows(products: Floats, lags: int) -> Floats:
    rows = products @ _TO_LAGS[:, : lags + 1]
    return rows[..., 1:] / rows[..., :1]


def portrait(audio_samples: Floats, other_samples: Floats | None = None) -> Floats:
    """(ROWS, LAGS) from -1 to 1, for display: equation 1, or equation 2 with phonemes matched."""
    x = narrowed(audio_samples)
    y, reach = (x, 0) if other_samples is None else (narrowed(other_samples), REACH)
    return np.clip(correlations(x, y, ROWS, LAGS, reach), -1, 1)
