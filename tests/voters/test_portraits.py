import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.voters.ccp import portrait
from sayagain.voters.ccp.bounded import distances, simulate
from sayagain.voters.ccp.portraits import FREE_ROOT, FREE_WINDOW, PhaseFree, correlations


def hiss(seed, length=2000):
    return np.float32(np.random.default_rng(seed).normal(size=length))


def test_a_tones_portrait_is_a_cosine_of_the_lag():
    tone = np.float32(np.sin(2 * np.pi * np.arange(400) / 8))
    expected = np.tile(np.cos(2 * np.pi * np.arange(1, 9) / 8), (4, 1))
    assert correlations(tone, tone, 4, 8, 0) == pytest.approx(expected, abs=1e-4)


def test_equation_2_equals_numpys_coefficients():
    x, y = hiss(0, 300) + 3, hiss(1, 420)
    expected = [
        [np.corrcoef(x[50 * row :][:50], y[70 * row + lag :][:50])[0, 1] for lag in range(1, 8)]
        for row in range(5)
    ]
    assert correlations(x, y, 5, 7, 0) == pytest.approx(np.array(expected), abs=1e-4)


@given(st.integers(0, 999), st.integers(2, 60))
def test_phoneme_matching_undoes_a_delay(seed, delay):
    x = hiss(seed)
    late, own = np.roll(x, delay), correlations(x, x, 19, 10, 0)
    assert correlations(x, late, 19, 10, 2) == pytest.approx(own, abs=1e-4)
    assert np.abs(correlations(x, late, 19, 10, 0) - own).max() > 0.1


@given(st.integers(0, 999), st.floats(1e-3, 10), st.integers(0, 9000))
def test_a_portrait_is_blind_to_loudness_and_has_one_shape(seed, gain, length):
    x = hiss(seed, length)
    image = portrait(x)
    assert image.shape == portrait(x, hiss(1)).shape == (100, 50)
    assert portrait(gain * x) == pytest.approx(image, abs=1e-2)


def test_silence_has_a_blank_portrait():
    assert not portrait(np.zeros(8000), hiss(0)).any()


def test_a_phase_free_row_is_the_inverse_transform_of_both_amplitudes():
    x, y, form = hiss(0), hiss(1), PhaseFree()
    amplitudes = [np.abs(np.fft.fft(wave[:200] * FREE_WINDOW, 256)) for wave in (x, y)]
    row = np.fft.ifft(np.prod(amplitudes, axis=0) ** FREE_ROOT).real
    (image,) = form.cross([form.prepare(x)], form.prepare(y), 16, match_phonemes=False)
    assert image[0] == pytest.approx(row[1:17] / row[0], abs=1e-4)


def test_rows_are_matched_before_they_are_compared():
    standard = np.float32([[0, 0], [0, 0], [1, 1]])
    assert distances(np.array([standard[[0, 2, 2]], standard + 2]), standard) == pytest.approx([0, 4])


def test_a_simulated_pronunciation_differs_but_keeps_its_sound():
    tone = np.float32(np.sin(2 * np.pi * np.arange(8000) / 16))
    other = simulate(tone, np.random.default_rng(0))
    assert np.abs(other - tone).max() > 1
    assert np.abs(np.fft.rfft(other)).argmax() == pytest.approx(500, rel=0.1)
