"""Riding out the loss of Redis."""

import logging
import time

from sayagain.errors import SayagainError
from sayagain.queue.link import RETRY_S, Unavailable

_REPEAT_S = 30  # Between log lines about one outage.

_log = logging.getLogger(__name__)


def is_passing(error: BaseException | None) -> bool:
    """Whether this is Redis's trouble, and no fault of the work in hand."""
    return isinstance(error, Unavailable) or (isinstance(error, SayagainError) and error.code == "busy")


class Outage:
    """A `with` block that ends early, after a short pause, if Redis cannot be used. Put it in a loop."""

    def __init__(self) -> None:
        self._logged_at = -float("inf")

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if not is_passing(error):
            return False
        if time.monotonic() - self._logged_at > _REPEAT_S:
            self._logged_at = time.monotonic()
            _log.warning(
                "waiting for Redis", extra={"cause": str(getattr(error, "__cause__", None) or error)}
            )
        time.sleep(RETRY_S)
        return True
