"""The table of stages, and what every worker does round its own work."""

import gc
import os
import signal
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.voters.table import CORE_VOTERS, VOTERS
from sayagain_services.config import Config

if TYPE_CHECKING:
    from sayagain.queue.link import Link
    from sayagain_services.heartbeat import Heartbeat

PIPELINE = keys.PIPELINE

_WORKERS: dict[str, str] = {
    "capture": "workers.capture",
    "endpoint": "workers.endpoint",
    "features": "workers.features",
    **dict.fromkeys(VOTERS, "workers.recognizer"),
    "vote": "workers.vote",
    "trainer": "trainer",
}
"""Modules with `run(service)`."""

_SERVERS = {"gateway": "gateway", "outlets": "outlets", "wyoming": "wyoming_server"}
"""Modules with `run(redis_url)`, which are clients of the pipeline and see to their own signals."""

STAGES = (*_WORKERS, *_SERVERS)

MISCONFIGURED = 78  # The exit status of a worker that a restart would not help (EX_CONFIG).

_OLDEST_REDIS = 7  # The first whose scripts may run at the memory limit.


@dataclass(frozen=True)
class Service:
    stage: str
    config: Config
    link: Link
    heartbeat: Heartbeat
    stopping: threading.Event

    def ready(self) -> None:
        """Loading is over: keep the garbage collector off all that was loaded, and start beating."""
        gc.collect()
        gc.freeze()
        self.heartbeat.start()


def wanted_stages() -> tuple[str, ...]:
    """Those that the environment asks for."""
    outlets = os.environ.get("SAYAGAIN_MQTT_URL") or os.environ.get("SAYAGAIN_WEBHOOK_URL")
    asked = {"outlets": outlets, "wyoming": os.environ.get("SAYAGAIN_WYOMING_PORT")}
    return tuple(stage for stage in STAGES if asked.get(stage, True))


def check_version(version: str) -> None:
    if int(version.partition(".")[0]) < _OLDEST_REDIS:
        raise SayagainError(
            "no_redis", f"Redis {version} is too old: sayagain needs {_OLDEST_REDIS}.0 or later"
        )


def preload(stage: str) -> None:
    """Load what a worker of this stage would, and start no thread or connection: it will be forked."""
    _preload_shared()
    if stage in STAGES:
        _module(stage)


@cache
def _preload_shared() -> None:
    """Running a kernel sets up numba's compiler, which is most of a worker's memory."""
    from sayagain.endpoint.clip import cut
    from sayagain.endpoint.utterance import EndpointConfig
    from sayagain.features.frames import extract
    from sayagain.voters import voter_module
    from sayagain_services.workers import rehearsal

    for name in ("heartbeat", "logs", "metrics", "workers.recognizer"):
        import_module(f"{__package__}.{name}")
    for voter in CORE_VOTERS:
        voter_module(voter)
    cut(rehearsal.audio(), EndpointConfig())
    extract(rehearsal.utterance())


def _module(stage: str) -> ModuleType:
    return import_module(f"{__package__}.{(_WORKERS | _SERVERS)[stage]}")


def run_stage(stage: str) -> None:
    """Be one worker, until SIGTERM or SIGINT."""
    try:
        _work(stage)
    except SayagainError as error:
        from sayagain_services.cli.output import note

        note(f"sayagain: {stage}: {error}")
        sys.exit(MISCONFIGURED)


def _work(stage: str) -> None:
    if stage not in STAGES:
        raise SayagainError("bad_setting", f'there is no stage "{stage}": choose from {", ".join(STAGES)}')
    config = Config.from_env()
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())

    from sayagain.queue.link import Link
    from sayagain_services import logs, metrics
    from sayagain_services.heartbeat import Heartbeat

    logs.set_up(stage, config.log_level)
    link = Link(config.url)
    heartbeat = Heartbeat(link, stage, metrics.serve(config), config.metrics_host)
    module = _module(stage)
    with ExitStack() as cleanup:
        cleanup.callback(heartbeat.stop)
        if not _await_redis(stage, link, stopping, cleanup):
            return
        if stage in _WORKERS:
            module.run(Service(stage, config, link, heartbeat, stopping))
        else:
            heartbeat.start()
            module.run(link.url)


def _await_redis(stage: str, link: Link, stopping: threading.Event, cleanup: ExitStack) -> bool:
    from sayagain.queue.status import server_info
    from sayagain_services.outage import Outage

    outage = Outage()
    while not stopping.is_set():
        with outage:
            check_version(server_info(link, "server")["redis_version"])
            if stage == "trainer":
                from sayagain.vocabulary.store import Store
                from sayagain_services import home_claim

                cleanup.enter_context(home_claim.claimed(link, Store().path, stopping))
            return True
    return False
