"""Requests to the trainer: each is one call of a `Teaching` method, run as an RQ job.

RQ queues the job, retries it if a trainer dies of it, and carries the answer. The arguments wait beside the
job, in a hash, because RQ compresses a job's own each time that it saves it. For takes, once costs
nearly as much CPU as training a quick voter on them.
"""

import inspect
import time
import typing
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec
import redis

from sayagain import limits
from sayagain.audio.files import printable
from sayagain.backend import NewTake, Progress, Teaching
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.calls import Patience, new_name
from sayagain.queue.link import OPTIONS, RETRY_S, Link, Unavailable, explain
from sayagain.queue.messages import MAX_REQUEST_BYTES, pack, unpack
from sayagain.queue.status import live_workers
from sayagain.result import Failure
from sayagain.vocabulary.folder import sentences_of

if TYPE_CHECKING:
    from rq.job import Job

QUEUE = "sayagain"
FUNCTION = "sayagain.request"  # Only a label: the trainer imports nothing that a job names.
ATTEMPTS = 3  # Trainers that may die of one request.
_KEPT_S = 600  # An answer that its caller never came for.

METHODS = typing.get_protocol_members(Teaching)
"""All that the trainer will do."""


class Request(msgspec.Struct, frozen=True):
    method: str
    arguments: dict[str, Any]

    def checked(self, progress: Progress) -> dict[str, Any]:
        """The arguments, in the types that the method declares. The trainer itself never waits."""
        if self.method not in METHODS:
            raise SayagainError("bad_entry", f"the trainer has no request {self.method!a}: upgrade it")
        hints = _hints(self.method)
        try:
            given = {name: msgspec.convert(value, hints[name]) for name, value in self.arguments.items()}
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise SayagainError("bad_setting", f"a bad argument of {self.method}: {error}") from error
        return given | ({"wait": False, "progress": progress} if "wait" in hints else {})


class Answer(msgspec.Struct, frozen=True):
    value: Any = None
    error: Failure | None = None


class Serializer:
    """In place of RQ's pickle."""

    dumps = staticmethod(msgspec.msgpack.Encoder().encode)
    loads = staticmethod(msgspec.msgpack.Decoder().decode)


def arguments(method: str, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Every argument of a call by its name, with iterables read into lists."""
    call = inspect.signature(getattr(Teaching, method)).bind(None, *args, **kwargs)
    call.apply_defaults()
    named = {name: value for name, value in call.arguments.items() if name != "self"}
    if "takes" in named:
        named["sentences"] = sentences_of(named["takes"], named["sentences"])
        named["takes"] = list(_within_limit(named["takes"]))
    if "commands" in named:
        named["commands"] = [commands] if isinstance(commands := named["commands"], str) else list(commands)
    if "changes" in named:
        named["changes"] = dict(named["changes"])
    return named


def ask(link: Link, method: str, arguments: dict[str, Any], progress: Progress | None = None) -> Any:
    """Have the trainer call a method, and return what it returns."""
    from rq import Queue, Retry

    try:
        data = pack(Request(method, arguments))
    except UnicodeError as error:
        raise SayagainError("bad_name", f"expected UTF-8 text: {error}") from error
    except (OverflowError, AttributeError, RecursionError) as error:
        raise SayagainError("bad_setting", f"that cannot be sent to the trainer: {error}") from error
    check_size(len(data))
    with redis.Redis.from_url(link.url, **OPTIONS) as connection:
        queue, name = Queue(QUEUE, connection=connection, serializer=Serializer), new_name()
        try:
            with connection.pipeline() as both:
                job = queue.enqueue_call(
                    FUNCTION,
                    (name,),
                    job_id=name,
                    timeout=-1,
                    result_ttl=_KEPT_S,
                    failure_ttl=_KEPT_S,
                    retry=Retry(ATTEMPTS - 1),
                    pipeline=both,
                )
                both.hset(keys.REQUESTS, name, data)
                both.execute()
        except redis.RedisError as error:
            raise explain(error) from error
        try:
            answer = _wait(job, trainer_patience(link), progress)
        finally:
            with suppress(redis.RedisError):  # What the caller gave up on must not happen later.
                connection.hdel(keys.REQUESTS, name)
                job.delete()
    if answer.error is not None:
        raise SayagainError(answer.error.code, answer.error.message)
    return msgspec.convert(answer.value, _hints(method)["return"])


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


@cache
def _hints(method: str) -> dict[str, Any]:
    hints = typing.get_type_hints(getattr(Teaching, method))
    return {
        name: list[*typing.get_args(kind)] if typing.get_origin(kind) is Iterable else kind  # type: ignore[misc]
        for name, kind in hints.items()
    }


def _within_limit(takes: Iterable[NewTake]) -> Iterator[NewTake]:
    size_bytes = 0
    for take in takes:
        check_size(size_bytes := size_bytes + len(take.audio))
        yield msgspec.structs.replace(take, name=printable(take.name))


def _wait(job: Job, patience: Patience, progress: Progress | None) -> Answer:
    while True:
        try:
            result = job.latest_result(timeout=1)
            if result is not None and result.type == result.Type.SUCCESSFUL:
                return unpack(result.return_value, Answer)  # type: ignore[arg-type]
            if not job.connection.exists(job.key):
                raise Unavailable("Redis lost the request when it restarted: try again")
            if result is not None:
                if job.is_failed:
                    message = f"the trainer could not finish this request in {ATTEMPTS} tries: see its log"
                    raise SayagainError("training_failed", message)
                time.sleep(RETRY_S)  # One try failed, and another is on its way.
            if progress is not None and (doing := job.get_meta().get("doing")):
                progress(doing, 0.0)
        except redis.RedisError as error:
            if not isinstance(meaning := explain(error), Unavailable):
                raise meaning from error
            time.sleep(RETRY_S)
        patience.check()
