"""Pre-emphasis, framing, windowing and the mel filter bank: the analysis that every stage shares."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.fft import rfft

from sayagain.arrays import Floats, Ints, kernel
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.signal import STEP_S as STEP_S

PRE_EMPHASIS = 0.97
WINDOW = 400  # 25 ms
HOP = 160  # 10 ms
STEP = round(STEP_S * RATE_HZ)  # two hops
N_FFT = 512
N_BINS = N_FFT // 2 + 1
N_BANDS = 48  # enough to tell the speaker's harmonics from those of a babble

BIN_HZ = np.fft.rfftfreq(N_FFT, 1 / RATE_HZ)
_EDGES_HZ = 700 * (np.geomspace(1 + 70 / 700, 1 + 7600 / 700, N_BANDS + 2) - 1)
CENTRE_HZ = _EDGES_HZ[1:-1]
FILTERS = np.array(
    [np.interp(BIN_HZ, _EDGES_HZ[band : band + 3], [0, 1, 0]) for band in range(N_BANDS)], np.float32
)
"""(n_bands, n_bins) triangles of height 1."""

_FIRST_BIN = (FILTERS > 0).argmax(axis=1)
_END_BIN = _FIRST_BIN + (FILTERS > 0).sum(axis=1)
_HANN = np.hanning(WINDOW + 2)[1:-1]
# Scaled so that a frame's bins add up to its mean square.
_TAPER = (_HANN * np.sqrt(2 / (N_FFT * (_HANN**2).sum()))).astype(np.float32)

EMPHASIS = (np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * CENTRE_HZ / RATE_HZ)) ** 2).astype(np.float32)
"""(n_bands,) what pre-emphasis multiplies each band's power by."""

VOICE_BAND = (((CENTRE_HZ > 300) & (CENTRE_HZ < 3400)) / EMPHASIS).astype(np.float32)
"""`mel @ VOICE_BAND` is the mean square within 300-3400 Hz, where levels and SNR are measured."""


@cache
def bands_within(bandwidth_hz: float) -> int:
    """How many mel bands a source of this bandwidth fills."""
    return int((_EDGES_HZ[2:] <= bandwidth_hz).sum())


@cache
def passband(lowest_hz: int, highest_hz: int) -> Floats:
    """(n_bands,) 1 for each band that lies within these frequencies, and 0 for the rest. It is shared."""
    return ((_EDGES_HZ[:-2] >= lowest_hz) & (_EDGES_HZ[2:] <= highest_hz)).astype(np.float32)


def frame_count(n_samples: int, hop: int) -> int:
    return max(0, (n_samples - WINDOW) // hop + 1)


def framed(samples: Floats, hop: int = HOP) -> Floats:
    """(n_frames, WINDOW) view of the samples. Frame `i` starts at sample `i * hop`."""
    stride = samples.strides[0]
    shape = (frame_count(len(samples), hop), WINDOW)
    return as_strided(samples, shape, (hop * stride, stride), writeable=False)


def frame_starts(n_samples: int, hop: int) -> Ints:
    return np.arange(0, n_samples - WINDOW + 1, hop)


@kernel
def _tapered(samples: Floats, starts: Ints, taper: Floats) -> Floats:
    frames = np.zeros((len(starts), N_FFT), np.float32)
    for index, start in enumerate(starts):
        frame, out = samples[start : start + WINDOW], frames[index]
        offset = np.float32(0)  # The microphone's DC, which is no sound.
        for at in range(WINDOW):
            offset += frame[at] - frame[0]
        offset = offset / np.float32(WINDOW) + frame[0]
        for at in range(WINDOW - 1):
            now, before = frame[at + 1] - offset, frame[at] - offset
            out[at + 1] = (now - np.float32(PRE_EMPHASIS) * before) * taper[at + 1]
    return frames


@kernel
def _squared(parts: Floats) -> Floats:
    """The power of each bin, from real and imaginary parts that are interleaved."""
    power = np.empty((len(parts), N_BINS), np.float32)
    for index in range(len(parts)):
        for at in range(N_BINS):
            power[index, at] = parts[index, 2 * at] ** 2 + parts[index, 2 * at + 1] ** 2
    return power


def power_at(samples: Floats, starts: Ints) -> Floats:
    """(n_starts, n_bins) power of the pre-emphasized, Hann-windowed frame that begins at each start.

    Only the FFT is SciPy's. Its `spectrogram` takes over twice the CPU of this and its `ShortTimeFFT` 30
    times (tests/benchmarks/transforms.py), and every clip and every live stream pays it.
    """
    frames = _tapered(np.ascontiguousarray(samples, np.float32), starts, _TAPER)
    return _squared(rfft(frames).view(np.float32))  # SciPy's is twice as fast as NumPy's.


def power_spectrum(samples: Floats, hop: int = HOP) -> Floats:
    """(n_frames, n_bins) power of a frame every `hop` samples."""
    return power_at(samples, frame_starts(len(samples), hop))


@kernel
def _filtered(spectra: Floats, filters: Floats, first: Ints, end: Ints) -> Floats:
    mel = np.empty((len(spectra), N_BANDS), np.float32)
    for index in range(len(spectra)):
        power = spectra[index]
        for band in range(N_BANDS):
            total = np.float32(0)
            for at in range(np.uint32(first[band]), np.uint32(end[band])):
                total += filters[band, at] * power[at]
            mel[index, band] = total
    return mel


def mel_power(samples: Floats, hop: int = HOP) -> Floats:
    """(n_frames, n_bands), equal to `power_spectrum(samples) @ FILTERS.T`.

    A loop rather than BLAS, whose rounding depends on the number of frames: a stream must give the same
    frames however it is chunked.
    """
    return _filtered(power_spectrum(samples, hop), FILTERS, _FIRST_BIN, _END_BIN)
