"""A wake word and a command in one breath, through the real recognizers."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.acting.breath import Splitter, Tape
from sayagain.acting.checks import load_profile
from sayagain.acting.runner import Runner
from sayagain.acting.tones import tone
from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm
from tests.support.takes import quiet_home
from tests.support.voices import recording, voice


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("computer lights on", ["computer", "lights on"]),
        ("computer, help me", ["computer", "help me"]),
        ("the weather lights on", []),
        ("lights on", []),
    ],
)
def test_a_command_counts_only_straight_after_the_wake_word(examples_env, tmp_path, said, expected):
    home = quiet_home(examples_env["SAYAGAIN_HOME"])
    (path := tmp_path / "home.toml").write_text('vocab = "home"\nwake = { command = "computer", for_s = 5 }')
    with Runner(load_profile(path, home), home) as runner:
        outcomes = runner.listen([to_pcm(recording(said))], PcmFormat(RATE_HZ), live=False)
        counted = [outcome.result for outcome in outcomes if outcome.result.command]
    assert [result.command for result in counted] == expected
    times_s = [at_s for result in counted for at_s in (result.start_s, result.end_s)]
    assert times_s == sorted(times_s)
    assert all(0.8 < at_s < 3 for at_s in times_s)


@pytest.mark.parametrize(("said", "expected"), [("lights on", "lights on"), ("no lights on", None)])
def test_a_tone_just_before_a_command_is_no_extra_speech(examples_env, said, expected):
    home, pcm, chime = quiet_home(examples_env["SAYAGAIN_HOME"]), PcmFormat(RATE_HZ), tone("rising")
    samples = np.concatenate([np.pad(chime, (RATE_HZ, RATE_HZ // 4)), np.pad(voice(said), (0, RATE_HZ))])
    chunk, tape = to_pcm(samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))), Tape(pcm, 20)
    tape.add(chunk)
    (joined,) = home.listen("home", [chunk], pcm, live=False)
    splitter = Splitter(tape, (), partial(home.recognize, "home"))
    assert joined.command is None
    assert splitter.after_tone(joined, 1.05 + len(chime) / RATE_HZ).command == expected


@given(st.lists(st.integers(0, 32_000), max_size=8), st.integers(0, 7_999), st.integers(1, 2_000))
def test_the_tape_gives_the_same_samples_however_they_came_or_none_if_they_are_gone(cuts, start, length):
    samples = np.arange(16_000, dtype="<i2").reshape(-1, 2)
    tape, edges = Tape(PcmFormat(8_000, 2), 0.5), [0, *sorted(cuts), samples.nbytes]
    for first, last in pairwise(edges):
        tape.add(samples.tobytes()[first:last])
    read = tape.read(start / 8_000, (start + length) / 8_000) * 2**15
    assert np.array_equal(read, samples[start : start + length]) or (start < 4_000 and not len(read))
