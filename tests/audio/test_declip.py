import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.declip import declip
from sayagain.audio.decode import decode
from tests.support.takes import try_file


def error_db(estimate, truth) -> float:
    return 10 * np.log10(np.square(estimate - truth).sum() / np.square(truth).sum())


def test_the_tops_of_a_tone_come_back():
    tone = (2 * np.sin(2 * np.pi * 210 * np.arange(4000) / 16_000)).astype(np.float32)
    assert error_db(declip(tone.clip(-1, 1))[600:-600], tone[600:-600]) < -20


def test_clipped_speech_comes_closer_to_what_was_said():
    speech = decode(try_file("gear up")).samples
    speech = 3 * speech / np.abs(speech).max()
    assert error_db(declip(speech.clip(-1, 1)), speech) < error_db(speech.clip(-1, 1), speech) - 5


@given(st.integers(1, 2000), st.floats(0, 5))
def test_only_samples_at_the_peak_move_and_only_outwards(length, level):
    clipped = np.random.default_rng(length).normal(0, level, length).clip(-1, 1).astype(np.float32)
    restored, intact = declip(clipped), np.abs(clipped) < 0.98 * np.abs(clipped).max()
    assert restored.dtype == np.float32
    np.testing.assert_allclose(restored[intact], clipped[intact], atol=1e-5)
    assert (restored * np.sign(clipped) >= np.abs(clipped) - 1e-5).all()
