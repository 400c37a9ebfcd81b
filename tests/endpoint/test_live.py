import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.live import Segmenter
from sayagain.endpoint.utterance import EndpointConfig
from tests.support.takes import COMMANDS, spoken

EAR = EndpointConfig(longest_s=0.9, pause_s=0.2)
SAMPLES = spoken(COMMANDS)


def summary(utterances):
    return [(one.heard, one.samples.tobytes(), one.noise.tobytes()) for one in utterances]


@settings(max_examples=20)
@given(st.lists(st.integers(0, len(SAMPLES)), max_size=60))
def test_chunking_changes_nothing(cuts):
    whole, segmenter = Segmenter(EAR).feed(Audio(SAMPLES)), Segmenter(EAR)
    chunked = [one for chunk in np.split(SAMPLES, sorted(cuts)) for one in segmenter.feed(Audio(chunk))]
    assert len(whole) == len(COMMANDS)
    assert summary(chunked) == summary(whole)


def test_an_utterance_needs_no_audio_after_the_time_it_was_emitted():
    first = Segmenter(EAR).feed(Audio(SAMPLES))[0]
    heard = round(first.heard.emitted_s * RATE_HZ)
    assert summary(Segmenter(EAR).feed(Audio(SAMPLES[:heard]))) == summary([first])
    assert not Segmenter(EAR).feed(Audio(SAMPLES[: heard - 1]))


def test_time_runs_on_from_the_start_given_and_across_a_flush():
    segmenter, start_s = Segmenter(EAR, start_s=100), Segmenter(EAR).feed(Audio(SAMPLES))[0].heard.start_s
    assert segmenter.feed(Audio(SAMPLES[:8000])) + segmenter.flush() + segmenter.flush() == []
    first, *_, last = segmenter.feed(Audio(SAMPLES))
    assert first.heard.start_s == pytest.approx(100.5 + start_s)
    assert segmenter.settled_s >= last.heard.end_s - 1e-6


def test_a_muted_microphone_is_reported_once_each_time():
    muted = np.zeros(30 * RATE_HZ, np.float32)
    found = Segmenter(EAR).feed(Audio(np.concatenate([muted, SAMPLES, muted])))
    assert [one.heard.warnings for one in found] == [("muted",), (), (), (), ("muted",)]
