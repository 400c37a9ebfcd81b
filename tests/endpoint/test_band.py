import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from tests.support.conditions import headset, other_microphone
from tests.support.takes import COMMANDS, noisy

CLIPS = st.builds(noisy, st.sampled_from(COMMANDS), st.integers(0, 40), st.integers(0, 9))


def band(samples):
    utterance = cut(Audio(np.float32(np.round(samples * 32767) / 32768)), EndpointConfig())
    return utterance.lowest_hz, utterance.bandwidth_hz


@settings(max_examples=25)
@given(CLIPS, st.integers(0, 99))
def test_a_headsets_band_is_heard_at_the_full_rate(samples, seed):
    assert 3000 < band(headset(samples, np.random.default_rng(seed)))[1] < 4000


@settings(max_examples=25)
@given(CLIPS, st.integers(0, 99))
def test_a_dull_or_thin_microphone_is_not_taken_for_a_narrow_one(samples, seed):
    assert band(other_microphone(samples, np.random.default_rng(seed)) / 4) == (0, 8000)


@pytest.mark.parametrize("rate_hz", [8000, 11025])
def test_audio_that_was_once_at_a_lower_rate_is_known(rate_hz):
    samples = soxr.resample(soxr.resample(noisy("gear up", 15), RATE_HZ, rate_hz), rate_hz, RATE_HZ)
    assert band(samples) == (0, pytest.approx(rate_hz / 2, rel=0.07))
