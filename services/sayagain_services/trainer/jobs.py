"""RQ, held to one function: whoever can write to Redis cannot make the trainer run anything else."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

import redis
from rq import SimpleWorker, get_current_job
from rq.job import Job

from sayagain.queue import keys, requests
from sayagain.queue.link import OPTIONS

# All that is read of a stored job. Left out are its callbacks, webhooks, dependencies and repeats.
_FIELDS = {
    b"data",
    b"created_at",
    b"enqueued_at",
    b"origin",
    b"status",
    b"timeout",
    b"result_ttl",
    b"failure_ttl",
    b"retries_left",
}


def tell_caller(doing: str, share: float) -> None:
    """Of a download, say, for which the job in hand keeps its caller waiting."""
    if (job := get_current_job()) is not None and job.meta.get("doing") != doing:
        job.meta["doing"] = doing
        with suppress(redis.RedisError):
            job.save_meta()  # type: ignore[no-untyped-call]


def make_worker(url: str, handle: Callable[[str], bytes | None], stop: Callable[[], None]) -> SimpleWorker:
    """A worker that calls `handle` with each job's request name, and `stop` on SIGTERM or SIGINT."""

    class RequestJob(Job):
        def restore(self, raw_data: dict[bytes, bytes]) -> Any:
            return super().restore({name: value for name, value in raw_data.items() if name in _FIELDS})

        @property
        def func(self) -> Callable[[str], bytes | None]:
            if self.func_name != requests.FUNCTION or self.kwargs or list(map(type, self.args)) != [str]:
                raise PermissionError("the trainer runs only sayagain's own requests")
            return handle

    class RequestWorker(SimpleWorker):
        max_connection_wait_time = 1.0

        def subscribe(self) -> None:
            """The trainer takes no commands from Redis, and the thread that listens can hang a shutdown."""

        def request_stop(self, signum: int, frame: FrameType | None) -> None:
            stop()
            super().request_stop(signum, frame)  # type: ignore[no-untyped-call]

        def clean_registries(self) -> None:
            """RQ waits minutes before it retries a job whose worker is gone.

            There is one trainer, and it is between jobs here, so any job that was begun is abandoned.
            """
            (queue,) = self.queues
            begun, fetched = queue.started_job_registry, queue.intermediate_queue
            self.connection.delete(begun.cleanup_lock_key)
            begun.cleanup(sys.maxsize)
            for job_id in fetched.get_job_ids():
                queue.push_job_id(job_id, at_front=True)
                fetched.remove(job_id)
            for name in self.connection.hkeys(keys.REQUESTS):
                job = queue.fetch_job(os.fsdecode(name))
                if job is None or not job.is_queued:  # Its caller is gone too, or would have deleted it.
                    self.connection.hdel(keys.REQUESTS, name)
            super().clean_registries()  # type: ignore[no-untyped-call]

    return RequestWorker(
        [requests.QUEUE],
        connection=redis.Redis.from_url(url, **OPTIONS),
        job_class=RequestJob,
        serializer=requests.Serializer,
        worker_ttl=45,  # It waits 30 s at a time for a job, and a dead trainer is soon forgotten.
        maintenance_interval=5,
    )
