"""Requests to the trainer. Each is a message in Redis, and an RQ job that names it."""

import time
from contextlib import suppress
from typing import Any

import msgspec
import redis

from sayagain import limits
from sayagain.backend import NewTake
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.calls import Inbox, Patience
from sayagain.queue.link import OPTIONS, RETRY_S, Link, Unavailable, explain
from sayagain.queue.messages import MAX_REQUEST_BYTES, pack, unpack
from sayagain.queue.status import live_workers
from sayagain.result import Failure

QUEUE = "sayagain"
FUNCTION = "sayagain.request"  # Only a label: the trainer imports nothing that a job names.


class Request(msgspec.Struct, frozen=True, tag=True):
    """Something for the trainer to do. These subclasses are all that it will do."""

    vocab: str


class Enroll(Request, frozen=True):
    takes: list[NewTake]


class Configure(Request, frozen=True):
    changes: dict[str, Any]


class Remove(Request, frozen=True):
    command: str | None
    take: str | None


class FetchTake(Request, frozen=True):
    command: str
    take: str


class Export(Request, frozen=True):
    pass


class Import(Request, frozen=True):
    archive: bytes


AnyRequest = Enroll | Configure | Remove | FetchTake | Export | Import


class Answer(msgspec.Struct, frozen=True):
    value: Any = None
    error: Failure | None = None


def enqueue(url: str, name: str) -> None:
    from rq import Queue
    from rq.serializers import JSONSerializer

    try:
        with redis.Redis.from_url(url, **OPTIONS) as connection:
            queue = Queue(QUEUE, connection=connection, serializer=JSONSerializer)
            queue.enqueue(FUNCTION, name, job_timeout=-1, result_ttl=0, failure_ttl=3600)
    except redis.RedisError as error:
        raise explain(error) from error


def trainer_patience(link: Link) -> Patience:
    """Training takes as long as it takes, as long as there is a trainer."""
    return Patience(
        float("inf"), lambda: [] if any(w.stage == "trainer" for w in live_workers(link)) else ["trainer"]
    )


def check_size(size_bytes: int) -> None:
    if size_bytes > MAX_REQUEST_BYTES:
        raise SayagainError(
            "too_large",
            f"at most {MAX_REQUEST_BYTES // limits.MIB} MiB pass through Redis at once: use several smaller "
            "steps, or run this on the trainer's host without SAYAGAIN_REDIS_URL",
        )


def ask(link: Link, request: Request) -> Any:
    """Have the trainer do something, and return what it answers."""
    try:
        data = pack(request)
    except (UnicodeError, OverflowError, AttributeError) as error:
        raise SayagainError("bad_setting", f"that cannot be sent to the trainer: {error}") from error
    check_size(len(data))
    inbox = Inbox()
    link("HSET", keys.REQUESTS, inbox.name, data)
    try:
        enqueue(link.url, inbox.name)
        answer = _wait(link, inbox)
    finally:
        with suppress(SayagainError):  # What the caller gave up on must not happen later.
            link.run(("HDEL", keys.REQUESTS, inbox.name), ("UNLINK", inbox.key))
    if answer.error is not None:
        raise SayagainError(answer.error.code, answer.error.message)
    return answer.value


def _wait(link: Link, inbox: Inbox) -> Answer:
    patience = trainer_patience(link)
    while True:
        try:
            is_open, _, reply = link.run(("HEXISTS", keys.REQUESTS, inbox.name), *inbox.read())
        except Unavailable:
            time.sleep(RETRY_S)
        else:
            if arrived := inbox.take(reply):
                return unpack(arrived[0].fields[b"answer"], Answer)
            if not is_open:
                raise Unavailable("Redis lost the request when it restarted: try again")
        patience.check()
