import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.signal import RATE_HZ
from sayagain.evaluation.noise import band_power, engine_noise, in_noise, speech_power


def tone(hz: float, level: float, seconds: float = 1.0) -> np.ndarray:
    return level * np.sin(2 * np.pi * hz * np.arange(round(seconds * RATE_HZ)) / RATE_HZ)


def test_only_the_speech_band_counts():
    np.testing.assert_allclose(band_power(tone(1000, 0.2) + tone(50, 0.5) + tone(6000, 0.5)), 0.02, rtol=0.01)


def test_pauses_do_not_lower_the_speech_power():
    assert speech_power(np.pad(tone(1000, 0.2), RATE_HZ)) == pytest.approx(0.02, rel=0.01)


@given(st.floats(-10, 30), st.floats(0.01, 1), st.sampled_from([0.5, 5]))
def test_a_mix_has_the_snr_asked_for_and_does_not_clip(snr_db, level, noise_s):
    mixed = in_noise(tone(1000, level), tone(2000, 0.1, noise_s), snr_db, np.random.default_rng(0))
    power = (
        np.abs(np.fft.rfft(mixed[round(0.6 * RATE_HZ) :][: RATE_HZ // 50] * np.hanning(RATE_HZ // 50))) ** 2
    )
    assert 10 * np.log10(power[15:25].sum() / power[35:45].sum()) == pytest.approx(snr_db, abs=0.3)
    assert np.abs(mixed).max() < 1


def test_the_made_up_engine_is_steady():
    power = band_power(engine_noise(5, np.random.default_rng(0))).reshape(10, -1).mean(axis=1)
    assert power.max() < 1.5 * power.min()
