"""Follow results, training and the deployment's health."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from sayagain.backend import Training, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain.queue.status import Status
from sayagain.result import ADVICE, Failure
from sayagain_services.gateway.inputs import Only, Vocab, client_of
from sayagain_services.gateway.replies import Problem, reply, returns

POLL_S = 0.5  # How often a follower of training is brought up to date.
_ENTRY_ID = r"^[0-9]{1,18}(-[0-9]{1,18})?$"

router = APIRouter(tags=["Watching"])
probes = APIRouter(tags=["Watching"])


class TrainingStep(msgspec.Struct, frozen=True):
    doing: str
    share: float
    version: int | None = None
    trained: bool = False
    error: Failure | None = None


class Overview(msgspec.Struct, frozen=True):
    """`vocabulary` is null if none of `names` was asked for."""

    names: list[str]
    vocabulary: VocabularyInfo | None
    training: Training | None


async def _start(
    request: Request,
    after: Annotated[
        str | None, Query(pattern=_ENTRY_ID, description="An event's id; 0 for all kept.")
    ] = None,
    last_event_id: Annotated[str | None, Header(pattern=_ENTRY_ID)] = None,
) -> str:
    """Settled before the response begins, so that a caller misses nothing that it sends after that."""
    return last_event_id or after or await client_of(request).newest_result()


@router.get("/results", response_class=EventSourceResponse)
async def follow_results(
    request: Request, after: Annotated[str, Depends(_start)], vocab: Only
) -> AsyncIterator[ServerSentEvent]:
    """Every client's results, as server-sent events of one `Result` each. It ends only if Redis is lost."""
    yield ServerSentEvent(id=after)  # So that a caller who is cut off before the first result can resume too.
    try:
        async for entry_id, result in client_of(request).results(after):
            if vocab in (None, result.vocab) or (result.error and result.error.code == "results_lost"):
                yield ServerSentEvent(raw_data=result.to_json().decode(), id=entry_id)
    except SayagainError as error:
        yield ServerSentEvent(comment=error.message)


async def _known(request: Request, vocab: Vocab) -> str:
    return (await client_of(request).describe(vocab)).name


async def _training_step(request: Request, vocab: str) -> TrainingStep:
    try:
        info = await client_of(request).describe(vocab)
        if info.trained:
            return TrainingStep("trained", 1.0, info.version, trained=True)
        if not info.commands:
            raise SayagainError("empty_vocabulary", f'"{vocab}" has no commands to train: add a take')
        if training := await client_of(request).training(vocab):
            return TrainingStep(training.doing, training.share, info.version, error=training.error)
        return TrainingStep("waiting for the trainer", 0.0, info.version)
    except SayagainError as error:
        return TrainingStep("stopped", 0.0, error=Failure(error.code, error.message))


@router.get("/vocabularies/{vocab}/training", response_class=EventSourceResponse)
async def follow_training(
    request: Request, name: Annotated[str, Depends(_known)]
) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events of `{doing, share, version, trained, error}`, until `trained` or an `error`."""
    told = None
    while True:
        if (step := await _training_step(request, name)) != told:
            yield ServerSentEvent(raw_data=msgspec.json.encode(told := step).decode())
        if step.trained or step.error:
            return
        await asyncio.sleep(POLL_S)


@router.get("/overview", responses=returns(Overview))
async def overview(
    request: Request, vocab: Annotated[str | None, Query(description="The one to describe.")] = None
) -> Response:
    """Every vocabulary's name, and the state of one. It is cheap enough to ask for every second."""
    client = client_of(request)
    names = await client.names()
    if vocab is None or vocab not in names:
        return reply(Overview(names, None, None))
    return reply(Overview(names, await client.describe(vocab), await client.training(vocab)))


@router.get("/advice", responses=returns(dict[str, str]))
async def advice() -> Response:
    """A sentence for each `reason` and warning of a result."""
    return reply(ADVICE)


@router.get("/status", responses=returns(Status))
async def status(request: Request) -> Response:
    """Workers, queues, streams, dead letters and model versions."""
    return reply(await client_of(request).status())


@probes.get("/healthz", responses=returns(dict[str, bool]))
async def health() -> Response:
    """The gateway runs."""
    return reply({"ok": True})


@probes.get("/readyz", responses=returns(dict[str, bool]) | returns(Problem, 503, "Not ready"))
async def readiness(request: Request) -> Response:
    """Redis answers, and every stage of recognition has a worker."""
    try:
        if (await client_of(request).status()).ready:
            return reply({"ok": True})
        lack = "a stage has no worker, or the models are not published yet"
    except SayagainError:
        lack = (
            "Redis does not answer"  # Not the error's own words: this needs no token, and they name a host.
        )
    raise SayagainError("unavailable", f"{lack}: see `sayagain status`")
