import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz

from sayagain.features import lpc


def random_lags(seed):
    wave = np.convolve(*np.split(np.random.default_rng(seed).normal(size=206), [6]))
    return np.float32([[wave[lag:] @ wave[: len(wave) - lag] for lag in range(lpc.ORDER + 1)]])


def test_a_single_pole_has_the_cepstrum_of_a_logarithms_series():
    n = np.arange(1, 13)
    (found,) = lpc.cepstrum(np.float32([0.5 ** np.arange(13)]))
    assert found == pytest.approx([np.log(0.75) / 2, *(0.5**n / n)], abs=1e-4)


@given(st.integers(0, 999))
def test_the_cepstrum_equals_that_of_scipys_predictor(seed):
    (lags,) = random_lags(seed).astype(float)
    a = solve_toeplitz(lags[:-1], lags[1:])
    power = (lags[0] - a @ lags[1:]) / np.abs(np.fft.rfft([1, *-a], 8192)) ** 2
    expected = np.fft.irfft(np.log(power))[:13] * [0.5, *[1] * 12]
    assert lpc.cepstrum(random_lags(seed))[0] == pytest.approx(expected, abs=5e-3)


@given(st.floats(-0.6, 0.6), st.floats(-3, 3))
def test_an_envelope_gives_back_its_cepstrum(pole, log_gain):
    n = np.arange(1, 13)
    cepstra = np.float32([[log_gain, *(pole**n / n)]])
    assert lpc.cepstrum(lpc.autocorrelation(lpc.envelope(cepstra))) == pytest.approx(cepstra, abs=1e-3)


def test_silence_has_a_finite_cepstrum():
    assert np.isfinite(lpc.cepstrum(np.zeros((1, 13), np.float32))).all()
