"""Child processes that do not outlive their parent."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

Process = subprocess.Popen[bytes]

PYTHON = (sys.executable, "-P", "-m")  # -P keeps the working folder, which may hold anything, off the path.

_PR_SET_PDEATHSIG = 1
_GRACE_S = 5.0  # To finish the batch in hand.


def spawn(command: Sequence[str], **options: Any) -> Process:
    """On Linux the child gets SIGTERM when the calling *thread* ends, even by SIGKILL.

    It has its own session, so Ctrl-C reaches only the parent, which stops its children in order.
    """
    if sys.platform == "linux":
        options["preexec_fn"] = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM)
    return subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, "start_new_session": True, **options})


def stop(processes: Iterable[Process]) -> None:
    running = [process for process in processes if process.poll() is None]
    for process in running:
        process.terminate()
    deadline = time.monotonic() + _GRACE_S
    for process in running:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
