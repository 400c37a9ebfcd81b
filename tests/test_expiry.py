import pytest

from sayagain.expiry import stamped, time_left_s, unless_expired
from sayagain.result import Result

ACCEPTED = Result(command="gear down", best="gear down")
LIVE = stamped(ACCEPTED, 10_000.0, 2.0)


def test_a_command_is_good_until_its_deadline():
    assert time_left_s(LIVE, 10_001.5) == 0.5
    assert unless_expired(LIVE, 10_001.9) == LIVE


@pytest.mark.parametrize("now_s", [10_002.1, 10_000.0 - 3600], ids=["late", "the clock stepped back"])
def test_a_command_that_may_be_old_is_expired(now_s):
    late = unless_expired(LIVE, now_s)
    assert (late.command, late.reason, late.best, late.say_again) == (None, "expired", "gear down", True)


def test_a_command_with_no_deadline_is_shown_but_may_never_act():
    assert (unless_expired(ACCEPTED, 0.0), time_left_s(ACCEPTED, 0.0)) == (ACCEPTED, 0.0)
