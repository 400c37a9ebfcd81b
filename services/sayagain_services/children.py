"""Child processes that do not outlive their parent."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

PYTHON = (sys.executable, "-P", "-m")  # -P keeps the working folder, which may hold anything, off the path.

# Asks for SIGTERM at the parent's death (PR_SET_PDEATHSIG), then becomes the command. Doing that between
# fork and exec instead could deadlock a parent that has threads.
_TETHER = """import ctypes, os, sys
ctypes.CDLL(None).prctl(1, 15)
if os.getppid() == int(sys.argv[1]): os.execvp(sys.argv[2], sys.argv[2:])"""
_GRACE_S = 5.0  # To finish the batch in hand.


class Process(Protocol):
    """What is used of `subprocess.Popen`."""

    pid: int
    returncode: int | None

    def poll(self) -> int | None: ...
    def wait(self, timeout: float | None = None) -> int: ...
    def send_signal(self, sig: int) -> None: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


def spawn(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """On Linux the child gets SIGTERM when the calling *thread* ends, even by SIGKILL.

    It has its own process group, so Ctrl-C reaches only the parent, which stops its children in order.
    """
    if sys.platform == "linux":
        command = [sys.executable, "-I", "-S", "-c", _TETHER, str(os.getpid()), *command]
    return subprocess.Popen(command, **{"stdin": subprocess.DEVNULL, "process_group": 0, **options})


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
