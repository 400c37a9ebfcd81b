"""How the pipeline is doing, read from Redis alone."""

import msgspec

from sayagain.backend import Training
from sayagain.queue import keys
from sayagain.queue.link import Link, pairs
from sayagain.queue.messages import unpack
from sayagain.queue.scripts import Script
from sayagain.voters.table import CORE_VOTERS, VOTERS


class Worker(msgspec.Struct, frozen=True, kw_only=True):
    """What a worker says with each heartbeat. Counts are since it started."""

    name: str
    stage: str
    host: str
    pid: int
    metrics: str  # host:port
    handled: int = 0
    working_s: float = 0.0
    retries: int = 0
    stuck_s: float = 0.0  # how long it has been on its present entry
    latency_ms: float | None = None  # vote only: the median from push to result, of late
    voters: tuple[str, ...] = ()  # vote only: those that some published model has


class StageStatus(msgspec.Struct, frozen=True):
    workers: int
    waiting: int  # entries not yet handed on, those in hand included
    oldest_s: float
    handled: int
    mean_ms: float | None
    retries: int


class Status(msgspec.Struct, frozen=True):
    ready: bool  # models are published, and every stage that they need has a worker
    stages: dict[str, StageStatus]
    workers: tuple[Worker, ...]
    streams: int
    dead_letters: int
    memory_bytes: int
    memory_limit_bytes: int  # 0 if Redis has none
    models: dict[str, int]  # the newest version of each vocabulary
    training: dict[str, Training]


_WORKERS, _QUEUES = Script("workers"), Script("queues")


def live_workers(link: Link) -> list[Worker]:
    return [unpack(data, Worker) for data in link.run(_WORKERS())[0]]


def server_info(link: Link, section: str) -> dict[str, str]:
    lines = link("INFO", section).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def read_status(link: Link) -> Status:
    workers = sorted(live_workers(link), key=lambda worker: worker.name)
    memory = server_info(link, "memory")
    queues, streams, dead, published, models, training, requests = link.run(
        _QUEUES(
            {"stage": stage, "stream": stream, "is_voter": int(stage in VOTERS)}
            for stage, stream in keys.SOURCES.items()
        ),
        ("HLEN", keys.OWNERS),
        ("XLEN", keys.DEAD),
        ("EXISTS", keys.GENERATION),
        ("HGETALL", keys.MODELS),
        ("HGETALL", keys.TRAINING),
        ("HLEN", keys.REQUESTS),
    )
    waiting = dict(zip(keys.PIPELINE, [*queues, (requests, 0)], strict=True))
    in_use = {*CORE_VOTERS, *(name for worker in workers for name in (worker.stage, *worker.voters))}
    needed = [stage for stage in keys.PIPELINE if stage in in_use or stage not in VOTERS]
    stages = {
        stage: _stage([worker for worker in workers if worker.stage == stage], *waiting.get(stage, (0, 0)))
        for stage in dict.fromkeys([*needed, *(worker.stage for worker in workers)])
    }
    return Status(
        ready=bool(published) and all(stage.workers for stage in stages.values()),
        stages=stages,
        workers=tuple(workers),
        streams=streams,
        dead_letters=dead,
        memory_bytes=int(memory["used_memory"]),
        memory_limit_bytes=int(memory["maxmemory"]),
        models={name.decode(): int(ref.partition(b":")[0]) for name, ref in sorted(pairs(models).items())},
        training={name.decode(): unpack(data, Training) for name, data in sorted(pairs(training).items())},
    )


def stalled_stages(link: Link) -> list[str]:
    """The stages for want of which no audio can get an answer."""
    running = {worker.stage for worker in live_workers(link)}
    absent = [stage for stage in keys.SOURCES if stage not in running and stage not in VOTERS]
    return [*absent, *CORE_VOTERS] if running.isdisjoint(VOTERS) else absent


def _stage(workers: list[Worker], waiting: int, oldest_ms: int) -> StageStatus:
    handled = sum(worker.handled for worker in workers)
    mean_ms = 1000 * sum(worker.working_s for worker in workers) / handled if handled else None
    retries = sum(worker.retries for worker in workers)
    return StageStatus(len(workers), waiting, oldest_ms / 1000, handled, mean_ms, retries)
