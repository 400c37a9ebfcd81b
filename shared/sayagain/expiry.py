"""The one rule for how long a command may be acted on.

A result is good from `heard_at` until `expires_at`. Pass `now_s` from the clock that stamped it:
`time.time()` in process, and Redis's (`Link.now_s`) for a result that came through the workers.
"""

from typing import Protocol

from msgspec.structs import replace

from sayagain.result import Result

LIVE_DEADLINE_S = 2.0  # From when live audio was heard. A later command is too late to be safe.
FILE_DEADLINE_S = 10.0  # From when a file was pushed: time for a short queue, or for a receiver to restart.
CLOCK_SLACK_S = 0.5  # A time further ahead than this was taken before the clock stepped back.


class Perishable(Protocol):
    @property
    def heard_at(self) -> float | None: ...

    @property
    def expires_at(self) -> float | None: ...


def stamped(result: Result, heard_at: float, deadline_s: float) -> Result:
    return replace(result, heard_at=heard_at, expires_at=heard_at + deadline_s)


def time_left_s(result: Perishable, now_s: float) -> float:
    """How much longer it may be acted on. It never may if it has no deadline, or its age cannot be told."""
    if result.expires_at is None or result.heard_at is None or result.heard_at > now_s + CLOCK_SLACK_S:
        return 0.0
    return max(0.0, result.expires_at - now_s)


def unless_expired(result: Result, now_s: float) -> Result:
    """The result as it stands now: a command whose deadline has passed becomes a rejection."""
    if result.command is None or result.expires_at is None or time_left_s(result, now_s) > 0:
        return result
    return replace(result, command=None, reason="expired", say_again=True)
