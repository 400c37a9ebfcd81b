"""A pytest plugin that keeps a run from hanging for good."""

import signal

import pytest

_AGAIN_S = 10

# A shell starts a background job with SIGINT ignored, and its children inherit that. The tests that press
# Ctrl-C would then wait for ever. A handler, unlike ignoring, is not inherited.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    """Keep ringing: a test that timed out may wait again as it unwinds, as `with Popen(...)` does."""
    handled = yield
    if signal.getitimer(signal.ITIMER_REAL)[0]:
        signal.setitimer(signal.ITIMER_REAL, settings.timeout, min(settings.timeout, _AGAIN_S))
    return handled
