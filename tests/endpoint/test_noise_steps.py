import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sayagain.endpoint.noise import CONTEXT_STEPS, GUARD_STEPS, MAX_STEPS, nearest


def chosen(quiet, start, end):
    return np.flatnonzero(nearest(np.array(quiet, bool), start, end)).tolist()


def test_the_noise_is_the_second_nearest_the_speech_beyond_its_guard():
    assert chosen([True] * 200, 90, 110) == [*range(61, 86), *range(114, 139)]


def test_scarce_noise_is_taken_from_within_the_guard():
    assert chosen([True] * 22, 6, 16) == [0, 1, 2, 3, 18, 19, 20, 21]


@given(st.lists(st.booleans(), min_size=1, max_size=200), st.data())
def test_only_quiet_steps_outside_the_speech_are_chosen(quiet, data):
    start = data.draw(st.integers(0, len(quiet) - 1))
    end = data.draw(st.integers(start + 1, len(quiet)))
    outside = {step for step in np.flatnonzero(quiet) if not start <= step < end}
    steps = chosen(quiet, start, end)
    assert set(steps) <= outside
    if len(outside) < CONTEXT_STEPS + GUARD_STEPS:
        assert not steps
    else:
        assert CONTEXT_STEPS <= len(steps) <= MAX_STEPS
