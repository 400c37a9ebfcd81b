"""Starts workers by forking them from one process that has already loaded numpy, numba and the kernels.

They share those pages, and start in a moment. Each is forked twice, so that the caller adopts it: it is then
an ordinary child, and goes on if the nursery dies. The fork server of `multiprocessing` would stay their
parent, import the caller's main module again in each, and search the working folder for modules.
"""

import atexit
import ctypes
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

import msgspec

from sayagain_services import children

_PYTHON = [sys.executable, "-P", "-c"]
# Not through the command line, whose parser would cost each worker a third of its own memory.
_MAIN = "import sys; from sayagain_services.stages import run_stage; run_stage(sys.argv[-1])"

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_LARGEST_REQUEST = 1 << 20
_POLL_S = 0.01


class _Request(msgspec.Struct):
    code: str
    stage: str
    env: dict[bytes, bytes]


def worker_command(stage: str, code: str = _MAIN) -> list[str]:
    """`sayagain worker STAGE`, in the form that `spawn` can fork."""
    return [*_PYTHON, code, "worker", stage]


def spawn(
    command: Sequence[str],
    env: Mapping[str, str],
    log: IO[bytes] | None = None,
    cancelled: threading.Event | None = None,
) -> children.Process:
    """Like `children.spawn`, which it is for other commands, and on systems where forking is unsafe.

    Variables that Python or a library reads as it loads keep the values that the first call gave them.
    If `cancelled` is set while the nursery loads, the worker is started the slow way.
    """
    if sys.platform == "linux" and list(command[: len(_PYTHON)]) == _PYTHON:
        code, _, stage = command[len(_PYTHON) :]
        request = _Request(code, stage, {os.fsencode(k): os.fsencode(v) for k, v in env.items()})
        outputs = [log.fileno()] * 2 if log else [1, 2]
        if pid := _nursery.fork(request, outputs, cancelled or threading.Event()):
            return Adopted(pid, command)
    return children.spawn(command, env=env, stdout=log, stderr=log)


class Adopted:
    """A child that `subprocess` did not start, with the methods of `Popen`."""

    def __init__(self, pid: int, args: Sequence[str]) -> None:
        self.pid, self.args = pid, args
        self.returncode: int | None = None
        self._lock = threading.RLock()  # Once it is reaped, its number may be another process's.

    def poll(self) -> int | None:
        with self._lock:
            if self.returncode is None:
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                self.returncode = os.waitstatus_to_exitcode(status) if pid else None
            return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        started = time.monotonic()
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - started >= timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(_POLL_S)
        return status

    def send_signal(self, sig: int) -> None:
        with self._lock:
            if self.poll() is None:
                os.kill(self.pid, sig)

    def terminate(self) -> None:
        self.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


class _Nursery:
    """The caller's side. Its process starts on first use, and ends when its socket closes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def fork(self, request: _Request, outputs: list[int], cancelled: threading.Event) -> int | None:
        """The worker's process id, or None if the nursery gave none."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start(request.env)
            pid = None
            try:
                with suppress(ConnectionError):
                    socket.send_fds(self._socket, [msgspec.msgpack.encode(request)], outputs)
                    while not (cancelled.is_set() or select.select([self._socket], [], [], _POLL_S)[0]):
                        pass
                    if not cancelled.is_set() and self._socket.recv(16):
                        pid = self._adopt()
            finally:
                if pid is None:
                    self._stop()
            return pid

    def _adopt(self) -> int | None:
        """Orphans come to this process only for this moment, since it would never reap any others."""
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        try:
            self._socket.send(b"fork")
            return int(self._socket.recv(16) or 0) or None
        finally:
            _prctl(_PR_SET_CHILD_SUBREAPER, 0)

    def _start(self, env: dict[bytes, bytes]) -> None:
        self._stop()
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [*children.PYTHON, __name__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=env,
                process_group=0,
            )

    def _stop(self) -> None:
        if self._process is not None:
            self._socket.close()
            self._process.kill()
            self._process.wait()
            self._process = None


_nursery = _Nursery()


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


def _serve() -> _Request:
    """Returns only in a new worker."""
    from setproctitle import setproctitle

    from sayagain_services.stages import preload

    # With a space in the name, Python misreads /proc/self/stat, and warns of threads at each fork.
    setproctitle("sayagain-nursery")
    caller = os.getppid()
    with socket.socket(fileno=os.dup(0)) as line, suppress(ConnectionError):
        while (message := socket.recv_fds(line, _LARGEST_REQUEST, 2))[0]:
            request, outputs = msgspec.msgpack.decode(message[0], type=_Request), message[1]
            preload(request.stage)
            gc.collect()
            gc.freeze()  # A collection in a worker would write to every object, and so copy its page.
            line.send(b"loaded")
            if not line.recv(16):
                break
            if not (pid := _fork_orphan(caller)):
                setproctitle(f"sayagain worker {request.stage}")
                _take_over(request, outputs)
                return request
            for output in outputs:
                os.close(output)
            line.send(b"%d" % pid)
    os._exit(0)


def _fork_orphan(adopter: int) -> int:
    """Like `os.fork`, but by the time that it returns the child is `adopter`'s, and ends with it."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as receiver, os.fdopen(writing, "wb", buffering=0) as sender:
        if middle := os.fork():
            sender.close()
            os.waitpid(middle, 0)
            return int(receiver.read())
        middle = os.getpid()
        if pid := os.fork():
            sender.write(b"%d" % pid)
            os._exit(0)
    while os.getppid() == middle:
        time.sleep(0.001)
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() != adopter:
        os._exit(1)
    return 0


def _take_over(request: _Request, outputs: list[int]) -> None:
    """Become what `children.spawn` would have started."""
    os.setpgid(0, 0)
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    # The old objects remember what they were opened on, such as whether it can seek.
    sys.stdout, sys.stderr = (
        os.fdopen(number, "w", buffering=1, errors="backslashreplace", closefd=False) for number in (1, 2)
    )
    os.environb.clear()
    os.environb.update(request.env)
    sys.argv = ["-c", "worker", request.stage]


if __name__ == "__main__":
    exec(_serve().code, {"__name__": "__main__"})
