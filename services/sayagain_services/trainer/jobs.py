"""RQ, held to one function: whoever can write to Redis cannot make the trainer run anything else."""

from collections.abc import Callable
from types import FrameType
from typing import Any

import redis
from rq import SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer

from sayagain.queue import requests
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
}


def make_worker(url: str, handle: Callable[[str], None], stop: Callable[[], None]) -> SimpleWorker:
    """A worker that calls `handle` with each job's request name, and `stop` on SIGTERM or SIGINT."""

    class RequestJob(Job):
        def restore(self, raw_data: dict[bytes, bytes]) -> Any:
            return super().restore({name: value for name, value in raw_data.items() if name in _FIELDS})

        @property
        def func(self) -> Callable[[str], None]:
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

    return RequestWorker(
        [requests.QUEUE],
        connection=redis.Redis.from_url(url, **OPTIONS),
        job_class=RequestJob,
        serializer=JSONSerializer,
        worker_ttl=45,  # It waits 30 s at a time for a job, and a dead trainer is soon forgotten.
    )
