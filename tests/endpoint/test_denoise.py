import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from sayagain.endpoint.denoise import LEVELS, MIN_GAIN, WAVELET, denoise

DENOISERS = ("wiener", "wavelet")


def hiss(seed, length=16_000):
    return np.float32(np.random.default_rng(seed).normal(0, 0.1, length))


def test_wiener_gives_what_is_far_below_the_noise_its_least_gain():
    faint = hiss(0) / 100
    assert denoise("wiener", faint, hiss(1))[0] == pytest.approx(MIN_GAIN * faint, abs=1e-7)


def test_shrinkage_equals_pywavelets_soft_threshold():
    heard, around = (pywt.wavedec(hiss(seed), WAVELET, level=LEVELS) for seed in (0, 1))
    levels = [pywt.threshold(level, noise.std(), "soft") for level, noise in zip(heard, around, strict=True)]
    assert np.allclose(denoise("wavelet", hiss(0), hiss(1))[0], pywt.waverec(levels, WAVELET), atol=1e-5)


@pytest.mark.parametrize("denoiser", DENOISERS)
def test_a_tone_comes_out_cleaner_and_the_residue_is_what_is_left_of_the_noise(denoiser):
    tone = np.float32(0.3 * np.sin(np.arange(16_000) / 9) * (np.arange(16_000) < 8000))
    cleaned, residue = denoise(denoiser, tone + hiss(0), hiss(1))
    assert np.std(cleaned - tone) < 0.6 * np.std(hiss(0))
    assert residue.std() == pytest.approx(cleaned[9000:].std(), rel=0.2)


@given(st.sampled_from(("none", *DENOISERS)), st.integers(0, 3000))
def test_with_no_noise_the_samples_come_back(denoiser, length):
    cleaned, residue = denoise(denoiser, hiss(0, length), np.zeros(1360, np.float32))
    assert cleaned.shape == (length,)
    assert np.allclose(cleaned, hiss(0, length), atol=1e-5)
    assert not residue.any()
