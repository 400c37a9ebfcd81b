"""Wavelet energies of each frame, and the phoneme boundaries at which they change (Shokhirev).

A decimated transform's energies jump when the frame moves by one sample. Their mean over all circular shifts
does not, and by Parseval's theorem it is the frame's power spectrum weighted by each node's squared
frequency response: one product of matrices in place of a tree of filters. So PyWavelets gives only the
filters. Its own tree takes 40 times the CPU for a single shift (tests/benchmarks/transforms.py), which would
double the cost of a clip.
"""

from functools import cache

import numpy as np

from sayagain.arrays import Floats, Ints
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import BIN_HZ, CENTRE_HZ, FILTERS, N_FFT, passband
from sayagain.methods import Wavelets

WAVELET = "db20"  # shorter filters leak a strong formant into the bands that mirror it
DEPTH = 7
MIN_CHANGE = 0.2  # in mean log energy from one step to the next; less is the flutter of noise
LONGEST_PHONEME = 2  # steps; a longer sound is several symbols, so that its length counts

Node = tuple[int, int]
"""A level, and a place among that level's bands in order of frequency."""


def leaves(wavelets: Wavelets, node: Node = (0, 0)) -> list[Node]:
    """Levels split only the lowest band. Packets split each until it is about as narrow as a mel band."""
    level, place = node
    width_hz = RATE_HZ / 2 / 2**level
    mel_hz = np.interp((place + 0.5) * width_hz, CENTRE_HZ, np.gradient(CENTRE_HZ))
    if level == DEPTH or (place > 0 if wavelets == "levels" else width_hz < 1.4 * mel_hz):
        return [node]
    return leaves(wavelets, (level + 1, 2 * place)) + leaves(wavelets, (level + 1, 2 * place + 1))


def response(node: Node) -> Floats:
    """(n_bins,) the share of each bin's power that ends in this node."""
    import pywt

    level, place = node
    halves = np.abs(np.fft.fft(pywt.Wavelet(WAVELET).filter_bank[:2], N_FFT)) ** 2 / 2
    turns = place ^ (place >> 1)  # Decimating a high band mirrors it, so the path is the Gray code.
    bins = np.arange(len(BIN_HZ))
    shares = [halves[turns >> (level - 1 - depth) & 1, (bins << depth) % N_FFT] for depth in range(level)]
    return np.asarray(np.prod(shares, axis=0))


@cache
def _to_bands(wavelets: Wavelets) -> Floats:
    """(n_bins, n_bands): each leaf's energy, spread evenly over the mel bands that it covers."""
    nodes = leaves(wavelets)
    place = np.minimum(BIN_HZ / BIN_HZ[-1], 0.999)
    covers = np.array([(place * 2**level).astype(int) == own for level, own in nodes])
    spread = covers @ FILTERS.T / covers.sum(axis=1, keepdims=True)
    weights = np.array([response(node) for node in nodes]).T @ spread
    return np.asarray(np.where(weights > 1e-9, weights, 0), np.float32)


@cache
def leaf_weights(wavelets: Wavelets, lowest_hz: int, highest_hz: int) -> Floats:
    """(n_bins, n_bands) takes a power spectrum to wavelet energies in the bands of a channel."""
    weights: Floats = _to_bands(wavelets) * passband(lowest_hz, highest_hz) * (highest_hz >= BIN_HZ)[:, None]
    return weights


def phoneme_starts(levels: Floats) -> Ints:
    """The first step of each phoneme, from (n_steps, n_bands) log energies: where many change at once."""
    change = np.r_[0, np.abs(np.diff(levels, axis=0)).mean(axis=1), 0]
    starts = (
        (change[:-1] > MIN_CHANGE) & (change[:-1] >= np.roll(change, 1)[:-1]) & (change[:-1] > change[1:])
    )
    steps = np.arange(len(levels))
    return np.flatnonzero((steps - np.maximum.accumulate(steps * starts)) % LONGEST_PHONEME == 0)
