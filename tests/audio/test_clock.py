"""Each test gives the times at which chunks of 100 ms arrive, and reads how old they are taken to be."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.clock import AudioClock
from sayagain.audio.signal import PcmFormat
from sayagain.audio.stream import timed

RELEASE = None


def paced(start_s, seconds, speed=1.0):
    return list(start_s + np.arange(1, round(10 * seconds) + 1) / 10 / speed)


def ages(arrivals):
    """RELEASE stands for an empty chunk, right behind the chunk before it."""
    clock, found, now = AudioClock(), [], 0.0
    for at in arrivals:
        now = now if at is RELEASE else at
        found.append(now - clock.heard_at(0.0 if at is RELEASE else 0.1, now))
    return found


@pytest.mark.parametrize("speed", [2, 10, 1000])
def test_a_backlog_is_as_old_as_it_is_at_any_speed(speed):
    backlog = paced(14, 5, speed)
    spoken = paced(5, 5)
    assert ages(paced(0, 5) + backlog)[50:] == pytest.approx(np.subtract(backlog, spoken), abs=0.11)


def test_audio_is_fresh_again_once_the_backlog_is_through():
    assert ages(paced(0, 5) + [14.0] * 90 + paced(14, 1))[-10:] == pytest.approx([0] * 10)


@pytest.mark.parametrize("speed", [0.99, 0.999, 1.01])
def test_a_drifting_sample_clock_does_not_add_up(speed):
    assert max(ages(paced(0, 3600, speed))) < 0.01


@pytest.mark.parametrize("stall_s", [0, 3])
def test_a_link_that_cannot_keep_up_falls_behind(stall_s):
    assert ages(paced(0, 1) + paced(1 + stall_s, 10, 0.8))[-1] > 2 + stall_s


def test_the_time_after_releasing_push_to_talk_does_not_count():
    assert max(ages([*paced(0, 1), RELEASE, *[60.0] * 10, RELEASE, *paced(90, 1)])) < 0.01


def test_presses_that_were_held_up_together_are_all_old():
    assert min(ages([*paced(0, 1), *[10.0] * 5, RELEASE, *[10.0] * 10, RELEASE])[10:]) > 7


@given(st.lists(st.floats(0, 0.03), min_size=20, max_size=20))
def test_a_source_that_pauses_without_saying_so_is_fresh_before_a_command_can_end(jitter_s):
    assert max(ages(paced(0, 1) + list(np.add(paced(30, 2), jitter_s)))[17:]) < 0.1


@given(st.lists(st.tuples(st.floats(0, 2), st.floats(-3600, 3600))))
def test_nothing_is_heard_after_it_arrived_however_the_clock_steps(chunks):
    clock = AudioClock()
    assert all(clock.heard_at(duration_s, at) <= at for duration_s, at in chunks)


def test_a_pipe_that_stalled_and_is_then_read_at_one_go_keeps_its_times(monkeypatch):
    monkeypatch.setattr(time, "time", iter([100.0, 103.0]).__next__)
    pieces = list(timed([bytes(1600), bytes(3 * 16_000)], PcmFormat(8000)))
    assert [at for _, at in pieces] == pytest.approx([100, 100.5, 101, 101.5, 102, 102.5, 103])
    assert sum(len(piece) for piece, _ in pieces) == 1600 + 3 * 16_000
