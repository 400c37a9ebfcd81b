"""The 12th-order LPC cepstrum of the telephone band, as if the audio were sampled at 8 kHz."""

import numpy as np

from sayagain.arrays import Floats, kernel
from sayagain.audio.spectrum import BIN_HZ

ORDER = 12
N_BINS = int((BIN_HZ <= 4000).sum())

_COSINES = np.cos(np.pi * np.outer(np.linspace(0, 1, N_BINS), np.arange(ORDER + 1))).astype(np.float32)
_TO_LAGS = _COSINES * np.r_[0.5, np.ones(N_BINS - 2), 0.5].astype(np.float32)[:, None] / (N_BINS - 1)


def autocorrelation(power: Floats) -> Floats:
    """(n, n_bins) power spectra to (n, ORDER + 1) lags. Those of speech and of noise add up."""
    return np.asarray(power[:, :N_BINS] @ _TO_LAGS)


def envelope(cepstra: Floats) -> Floats:
    """(n, ORDER + 1) cepstra to the (n, N_BINS) power spectra that they describe."""
    return np.asarray(np.exp(2 * cepstra @ _COSINES.T))


@kernel
def cepstrum(lags: Floats) -> Floats:
    """(n, ORDER + 1) lags to the cepstrum of the all-pole model `G / A(z)`, with `ln G` first.

    Levinson's recursion gives `A(z) = 1 - sum a[k] z^-k`; then c[n] = a[n] + sum (k/n) c[k] a[n-k].
    """
    cepstra = np.zeros(lags.shape, np.float32)
    a, previous = np.zeros(ORDER + 1), np.zeros(ORDER + 1)
    for index in range(len(lags)):
        r, c = lags[index], cepstra[index]
        error = r[0] * (1 + 1e-5) + 1e-20  # A trace of white noise keeps the filter stable.
        for order in range(1, ORDER + 1):
            reflection = float(r[order])
            for k in range(1, order):
                previous[k] = a[k]
                reflection -= a[k] * r[order - k]
            a[order] = reflection = min(max(reflection / error, -0.9999), 0.9999)
            for k in range(1, order):
                a[k] -= reflection * previous[order - k]
            error *= 1 - reflection**2
        c[0] = np.log(error) / 2
        for n in range(1, ORDER + 1):
            total = a[n]
            for k in range(1, n):
                total += k / n * c[k] * a[n - k]
            c[n] = total
    return cepstra
