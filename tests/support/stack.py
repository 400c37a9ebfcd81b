"""A real Redis and real worker processes, and the means to break them."""

import shutil
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
import redis

from sayagain.queue import keys
from sayagain.queue.calls import decode_result
from sayagain.queue.client import Client
from sayagain.queue.keys import PIPELINE
from sayagain.result import Result
from sayagain_services import children
from sayagain_services.ports import claimed_port
from sayagain_services.private_redis import PrivateRedis
from sayagain_services.supervisor import Child, Supervisor
from tests.support.tools import TOKEN, require, user_env

__all__ = ["PIPELINE", "SMALL", "Stack", "free_port", "wait_for"]

SMALL = ("capture", "endpoint", "features", "gmm", "hmm", "vote", "trainer")
"""Enough for a vocabulary whose voters are `takes.QUICK`."""

_ports = ExitStack()


def free_port(preferred: int = 0) -> int:
    """A port that no connection and no other test is given while these tests run."""
    return _ports.enter_context(claimed_port(preferred))


def wait_for[T](condition: Callable[[], T], what: str = "the condition", timeout_s: float = 120) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


class Stack(Supervisor):
    """Workers log to `home/workers.log`. One that is killed is restarted, as under `sayagain up`."""

    def __init__(self, home: Path, stages: Iterable[str] = PIPELINE, env: dict[str, str] | None = None):
        require("redis-server", "valkey-server")
        home.mkdir(parents=True, exist_ok=True)
        self.log = home / "workers.log"
        self._file = self.log.open("ab")
        # On a busy test machine, slowness must not pass for a missing voter or a late command.
        patient = {f"SAYAGAIN_{kind}_DEADLINE_S": "60" for kind in ("LIVE", "FILE", "VOTE")}
        super().__init__(home, stages, env=patient | {"SAYAGAIN_TOKEN": TOKEN} | (env or {}), log=self._file)

    def __enter__(self):
        super().__enter__()
        self.client = Client(self.url, timeout_s=120)
        self.db = redis.Redis.from_url(self.url, protocol=2)
        return self

    def __exit__(self, *_):
        for pid in self.pids():
            self.send(pid, signal.SIGCONT)
        super().__exit__()
        self._file.close()

    @property
    def env(self) -> dict[str, str]:
        """For a subprocess that is to use these workers."""
        return user_env(self.home, SAYAGAIN_REDIS_URL=self.url)

    def pids(self, stage: str | None = None) -> list[int]:
        return [
            child.process.pid for child in self.children if child.process and stage in (None, child.stage)
        ]

    def send(self, pid: int, number: int) -> None:
        for child in self.children:
            if child.process and child.process.pid == pid:
                child.process.send_signal(number)

    def add(self, *stages: str) -> None:
        with self.lock:
            self.children = [*self.children, *map(Child, stages)]
        self.wait_until_ready()

    def remove(self, stage: str, number: int = signal.SIGTERM) -> None:
        """End a stage's oldest worker for good."""
        with self.lock:
            child = next(child for child in self.children if child.stage == stage)
            self.children = [other for other in self.children if other is not child]
        if child.process:
            child.process.send_signal(number)
            children.stop([child.process])

    def kill(self, stage: str) -> None:
        """SIGKILL a stage's oldest worker."""
        child = next(child for child in self.children if child.stage == stage)
        process = wait_for(lambda: child.process, f"a {stage} worker")
        process.kill()
        process.wait()

    def restart_redis(self, *, empty: bool = False, number: int = signal.SIGTERM) -> None:
        # While its disk is slow, Redis holds back writes, and a kill would lose them: see docs/deployment.md.
        wait_for(lambda: not self.db.info("persistence")["aof_buffer_length"])
        with self.lock:
            self.redis.process.send_signal(number)
            self.redis.process.wait()
            if empty:
                shutil.rmtree(self.redis.folder / "appendonlydir")
        self.db.close()
        wait_for(self._answers, "Redis")

    def push(self, audio: bytes, **fields: object) -> bytes:
        """As any Redis client would."""
        return self.db.xadd(keys.CAPTURE, {**fields, "audio": audio})

    def mark(self) -> str:
        return self.client.newest_result()

    def results(self, after: str = "0") -> list[Result]:
        return [decode_result(fields[b"json"]) for _, fields in self.db.xrange(keys.RESULTS, f"({after}")]

    def await_results(self, count: int, after: str = "0", timeout_s: float = 120) -> list[Result]:
        wait_for(
            lambda: len(self.db.xrange(keys.RESULTS, f"({after}")) >= count, f"{count} results", timeout_s
        )
        return self.results(after)

    def is_drained(self) -> bool:
        """Whether no audio is left in Redis."""
        queued = sum(self.db.xlen(key) for key in set(keys.SOURCES.values()))
        return not (queued or self.db.keys(keys.BALLOT + "*") or self.db.keys(keys.LIVE + "*"))

    def _answers(self) -> bool:
        try:
            return self.db.ping()
        except redis.ConnectionError:
            return False


@pytest.fixture(scope="session")
def stack(trained_home, tmp_path_factory) -> Iterator[Stack]:
    """Every stage of the pipeline, on a copy of `trained_home`. Shared: change only your own vocabularies."""
    with Stack(shutil.copytree(trained_home.store.path, tmp_path_factory.mktemp("stack") / "home")) as stack:
        yield stack


@pytest.fixture
def redis_url(tmp_path) -> Iterator[str]:
    """An empty Redis with no workers."""
    require("redis-server", "valkey-server")
    server = PrivateRedis(tmp_path / "bare", memory_mb=256)
    server.start()
    yield server.url
    server.stop()
