import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.spectrum import STEP, framed
from sayagain.endpoint import detectors
from sayagain.endpoint.salience import best_run

DETECTORS = ("double_threshold", "entropy")


def scene(seed):
    """Frames of hiss with a vowel in steps 30 to 50."""
    samples = np.random.default_rng(seed).normal(0, 0.01, 80 * STEP)
    time_s = np.arange(20 * STEP) / 16_000
    samples[30 * STEP : 50 * STEP] += sum(0.05 * np.sin(2 * np.pi * hz * time_s) for hz in (600, 1100, 2400))
    return framed(np.float32(samples), STEP)


def test_worked_magnitude_and_zero_crossings_ignore_an_offset():
    frames = np.float32([[1, -1, 1, -1], [7, 7, 3, 3]])
    assert detectors.magnitude(frames).tolist() == [1, 2]
    assert detectors.zero_crossings(frames).tolist() == [3, 1]


def test_entropy_equals_scipys_but_leaves_out_a_tone():
    energies = np.random.default_rng(0).uniform(size=(5, 16))
    assert detectors.entropy(energies) == pytest.approx(scipy.stats.entropy(energies, axis=1))
    assert detectors.entropy(np.array([[1.0, 1, 99]])) == pytest.approx([np.log(2)])


def test_a_quiet_fricative_counts_by_its_zero_crossings():
    hum = np.float32(np.tile(0.01 * np.sin(np.arange(400) / 20), (9, 1)))
    hiss = np.float32(np.random.default_rng(0).normal(0, 0.005, 400))
    gain = detectors.speech_gain("double_threshold", np.array([hum[0], hiss, 9 * hum[0]]), hum)
    assert gain == pytest.approx([detectors.SILENT, detectors.MAYBE, detectors.SURE])


@given(st.sampled_from(DETECTORS), st.integers(0, 999))
def test_a_vowel_is_found_and_each_step_is_judged_alone(detector, seed):
    frames = scene(seed)
    gain = detectors.speech_gain(detector, frames, frames[:25])
    assert best_run(gain) == pytest.approx((30, 50), abs=3)
    assert detectors.speech_gain(detector, frames[28:33], frames[:25]) == pytest.approx(gain[28:33], abs=1e-3)


@pytest.mark.parametrize("detector", DETECTORS)
def test_digital_silence_is_no_speech_and_may_be_the_noise(detector):
    silence = np.zeros((4, 400), np.float32)
    assert (detectors.speech_gain(detector, silence, silence) < 0).all()
    assert (detectors.speech_gain(detector, scene(0)[35:40], silence) > 0).all()
