"""Runs a worker for each stage, and a Redis unless one is named, and restarts whatever dies."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import filelock
import msgspec

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.status import Worker, live_workers, server_info
from sayagain_services import children, home_claim, nursery, own_files
from sayagain_services.config import Config
from sayagain_services.private_redis import REWRITE_S, PrivateRedis, saved_url
from sayagain_services.stages import MISCONFIGURED, check_version

_DEFAULTS = {
    "SAYAGAIN_LOG_LEVEL": "warning",
    "OPENBLAS_NUM_THREADS": "1",  # The nursery loads numpy before the command line can set this.
    # Left alone, glibc gives each batch's buffers back to the system, and faults them in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(4 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(16 << 20),
}

_WATCH_S = 0.25
_TARGETS_S = 5.0
_STARTS = 3  # A worker that dies this often before all are ready never will be.
_STEADY_S = 30.0  # A worker that lasted this long is restarted at once.
_LONGEST_PAUSE_S = 5.0  # Before restarting one that keeps dying.

_log = logging.getLogger(__name__)


@dataclass
class Child:
    stage: str
    process: children.Process | None = None
    started_at: float = 0.0
    due_at: float = 0.0
    pause_s: float = 0.0
    deaths: int = 0


class Supervisor:
    """A context manager: entering returns once every worker is ready, and leaving stops them all."""

    def __init__(
        self,
        home: Path,
        stages: Iterable[str] = keys.PIPELINE,
        *,
        url: str | None = None,
        env: Mapping[str, str] | None = None,
        log: IO[bytes] | None = None,
    ) -> None:
        self.home = home
        self.children = [Child(stage) for stage in stages]
        self.redis: PrivateRedis | None = None
        self.url = url or ""
        self.failure: BaseException | None = None
        self.stopping = threading.Event()
        self.lock = threading.Lock()  # Hold it to keep the supervisor from starting anything.
        self._env, self._log = dict(env or {}), log
        self._started, self._was_ready = threading.Event(), False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        try:
            self._started.wait()
            self.wait_until_ready()
            self._was_ready = True
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._thread.join()

    def wait_until_ready(self) -> None:
        while not self.stopping.is_set():
            with suppress(Unavailable):
                ready = {worker.pid for worker in self._workers()}
                processes = [child.process for child in self.children]
                if all(p is not None and p.returncode is None and p.pid in ready for p in processes):
                    return
            self.stopping.wait(0.05)
        self.wait()

    def wait(self) -> None:
        """Until something sets `stopping`. Raises the failure that did, if any."""
        self.stopping.wait()
        self._thread.join()
        if self.failure is not None:
            raise self.failure

    def command(self, stage: str) -> list[str]:
        return nursery.worker_command(stage)

    def _run(self) -> None:
        """Every child is started on this one thread, since some do not outlive the one that starts them."""
        try:
            with ExitStack() as cleanup:
                self._prepare(cleanup)
                self._started.set()
                self._supervise()
        except BaseException as error:
            self.failure = error
        finally:
            self.stopping.set()
            self._started.set()

    def _prepare(self, cleanup: ExitStack) -> None:
        folder = own_files.run_folder(self.home)
        with own_files.storing(folder):
            try:
                cleanup.enter_context(filelock.FileLock(folder / "up.lock", blocking=False))
            except filelock.Timeout:
                raise SayagainError(
                    "already_running", f"`sayagain up` is already running on {self.home}"
                ) from None
        # A shell may still have the URL that the last run printed.
        if self.url in ("", saved_url(self.home)):
            self.redis = PrivateRedis(self.home, Config.from_env().redis_memory_mb)
            self._env.setdefault("SAYAGAIN_REWRITE_S", str(REWRITE_S))
            self.url = self.redis.url
            cleanup.callback(self.redis.stop)
            self.redis.start()
        self._link = Link(self.url)
        cleanup.callback(self._link.close)
        check_version(server_info(self._link, "server")["redis_version"])
        if any(child.stage == "trainer" for child in self.children):
            cleanup.enter_context(home_claim.claimed(self._link, self.home, self.stopping))
        cleanup.callback(lambda: children.stop(child.process for child in self.children if child.process))

    def _supervise(self) -> None:
        targets_at = 0.0
        while not self.stopping.is_set():
            with self.lock:
                if self.redis and self.redis.process and self.redis.process.poll() is not None:
                    _log.warning("Redis died: restarting it")
                    self.redis.start()
                for child in self.children:
                    self._tend(child, time.monotonic())
            if time.monotonic() >= targets_at:
                targets_at = time.monotonic() + _TARGETS_S
                with suppress(SayagainError):
                    self._write_targets()
            self.stopping.wait(_WATCH_S)

    def _tend(self, child: Child, now: float) -> None:
        if child.process is not None and (status := child.process.poll()) is not None:
            child.deaths += 1
            if status == MISCONFIGURED or (not self._was_ready and child.deaths >= _STARTS):
                raise SayagainError(
                    "worker_failed", f"the {child.stage} worker cannot start: it says why above"
                )
            with suppress(Unavailable):  # So that no one waits for its heartbeat to be missed.
                for worker in self._workers():
                    if worker.pid == child.process.pid:
                        self._link("ZREM", keys.PULSES, worker.name)
            steady = now - child.started_at > _STEADY_S or status < 0  # A signal is no fault of its own.
            child.pause_s = 0.0 if steady else min(_LONGEST_PAUSE_S, 2 * child.pause_s + _WATCH_S)
            child.process, child.due_at = None, now + child.pause_s
            _log.warning("a worker died: restarting it", extra={"worker": child.stage, "status": status})
        if child.process is None and now >= child.due_at and not self.stopping.is_set():
            own = {
                "SAYAGAIN_REDIS_URL": self.url,
                "SAYAGAIN_HOME": str(self.home),
                "SAYAGAIN_METRICS_PORT": "0",
            }
            env = {**_DEFAULTS, **os.environ, **self._env, **own}
            child.process = nursery.spawn(self.command(child.stage), env, self._log, self.stopping)
            child.started_at = now

    def _workers(self) -> list[Worker]:
        pids = {child.process.pid for child in self.children if child.process is not None}
        return [w for w in live_workers(self._link) if w.pid in pids and w.host == socket.gethostname()]

    def _write_targets(self) -> None:
        """Where the metrics are, in the form that Prometheus's file_sd_configs reads."""
        data = msgspec.json.encode([{"targets": sorted(worker.metrics for worker in self._workers())}])
        own_files.write(self.home / "run" / "targets.json", data.decode())
