"""The spectra and the wavelet energies of a cut, against SciPy's and PyWavelets' own transforms."""

import numpy as np
import pywt
from scipy import signal

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import HOP, N_FFT, PRE_EMPHASIS, STEP, WINDOW, framed, power_spectrum
from sayagain.features.wavelets import DEPTH, WAVELET, leaf_weights, leaves
from tests.benchmarks.bench import cpu_ms, table

_HANN = signal.windows.hann(WINDOW + 2)[1:-1].astype(np.float32)
_STFT = signal.ShortTimeFFT(_HANN, HOP, RATE_HZ, mfft=N_FFT)
_LEAVES = leaves("packets")


def _emphasized(samples: np.ndarray) -> np.ndarray:
    return samples[1:] - PRE_EMPHASIS * samples[:-1]


def _short_time_fft(samples: np.ndarray) -> np.ndarray:
    return _STFT.spectrogram(_emphasized(samples))


def _spectrogram(samples: np.ndarray) -> np.ndarray:
    return signal.spectrogram(_emphasized(samples), RATE_HZ, _HANN, noverlap=WINDOW - HOP, nfft=N_FFT)[2]


def _packet_energies(samples: np.ndarray) -> list[np.ndarray]:
    """Of one shift of each frame, where sayagain's are the mean of all."""
    frames = np.pad(framed(_emphasized(samples), STEP) * _HANN, ((0, 0), (0, N_FFT - WINDOW)))
    tree = pywt.WaveletPacket(frames, WAVELET, "periodization", maxlevel=DEPTH)
    paths = (
        f"{place ^ place >> 1:0{level}b}".replace("0", "a").replace("1", "d") for level, place in _LEAVES
    )
    return [np.square(tree[path].data).sum(axis=1) for path in paths]


def _weighted_spectra(samples: np.ndarray) -> np.ndarray:
    return power_spectrum(samples, STEP) @ leaf_weights("packets", 0, RATE_HZ // 2)


def run(repeats: int) -> None:
    samples, rows = np.random.default_rng(0).normal(0, 0.1, 3 * RATE_HZ // 2).astype(np.float32), []
    for name, ours, theirs in (
        ("Power spectra, against SciPy's `ShortTimeFFT`", power_spectrum, _short_time_fft),
        ("Power spectra, against SciPy's `spectrogram`", power_spectrum, _spectrogram),
        ("Wavelet packet energies, against PyWavelets", _weighted_spectra, _packet_energies),
    ):
        own, peer = cpu_ms({"ours": ours, "theirs": theirs}, [samples] * repeats).values()
        rows.append([name, own, peer, peer / own])
    table("The transforms of a 1.5 s cut.", ["", "sayagain, CPU ms", "peer, CPU ms", "times as fast"], rows)
