"""Add, play, move and remove takes."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sayagain.backend import Enrollment, NewTake, Source, VocabularyInfo
from sayagain.result import Result
from sayagain.settings import IGNORE
from sayagain.vocabulary.names import clean_name
from sayagain_services.gateway.inputs import (
    FILE_BODY,
    AudioBody,
    Command,
    NoiseChannel,
    Purge,
    Speaker,
    TakeCount,
    TakesBody,
    Vocab,
    Wait,
    client_of,
)
from sayagain_services.gateway.replies import REMOVES, removed, reply, returns, returns_file
from sayagain_services.gateway.sound import playable

router = APIRouter(prefix="/vocabularies/{vocab}", tags=["Takes"])


class Check(msgspec.Struct):
    """`odd` says what is odd about the take, or is null."""

    odd: str | None


@router.post("/takes", responses=returns(Enrollment), openapi_extra=FILE_BODY)
async def add_takes(
    request: Request,
    vocab: Vocab,
    command: Command,
    files: TakesBody,
    noise_channel: NoiseChannel = None,
    speaker: Speaker = None,
    source: Source = "file",
    wait: Wait = False,
) -> Response:
    """Add every file or, if one is bad, none. A new command or vocabulary is made."""
    takes = [
        NewTake(command, file.content, file.name or "the take", noise_channel, speaker, source)
        for file in files
    ]
    return reply(await client_of(request).enroll(vocab, takes, wait=wait))


@router.get(
    "/takes/{take}", response_class=Response, responses=returns_file("application/octet-stream", "audio/wav")
)
async def get_take(
    request: Request,
    vocab: Vocab,
    command: Command,
    take: str,
    wav: Annotated[bool, Query(description="As 16 kHz mono WAV, not as it was enrolled.")] = False,
) -> Response:
    audio = await client_of(request).take_audio(vocab, command, take)
    if wav:
        return Response(await playable(audio), media_type="audio/wav")
    return Response(audio, media_type="application/octet-stream")


@router.post("/takes/{take}/move", responses=returns(VocabularyInfo))
async def move_take(
    request: Request,
    vocab: Vocab,
    command: Command,
    take: str,
    to: Annotated[str, Query(description="The command that gets the take. It is made if it is new.")],
    wait: Wait = False,
) -> Response:
    return reply(await client_of(request).move_take(vocab, command, take, to, wait=wait))


@router.delete("/takes/{take}", status_code=204, responses=REMOVES)
async def remove_take(
    request: Request, vocab: Vocab, command: Command, take: str, purge: Purge = False
) -> Response:
    """The command stays, even if this was its last take."""
    return removed(await client_of(request).remove(vocab, command, take, purge=purge))


@router.delete("/speakers", status_code=204, responses=REMOVES)
async def remove_speaker(
    request: Request, vocab: Vocab, speaker: str, n_takes: TakeCount = None, purge: Purge = False
) -> Response:
    """Remove one speaker's takes from every command."""
    return removed(await client_of(request).remove(vocab, speaker=speaker, n_takes=n_takes, purge=purge))


def oddity(result: Result, command: str, n_takes: int) -> str | None:
    """Judge a new take by what the model, which has `n_takes` of its command, makes of it."""
    if result.command not in (None, command):
        return f'it sounds like "{result.command}"'
    # One take says too little of how a command varies, and sounds to ignore need not be alike.
    if n_takes < 2 or command == IGNORE or result.best is None:
        return None
    if result.reason == "too_long":
        return "it is much longer than the other takes"
    if result.best != command or result.reason in ("unknown_word", "ignored"):
        return "it does not sound like the other takes"
    return None


@router.post("/check", responses=returns(Check), openapi_extra=FILE_BODY)
async def check_take(request: Request, vocab: Vocab, command: Command, files: AudioBody) -> Response:
    """Compare a take with those enrolled, before adding it. Nothing is stored, and no outlet hears of it."""
    client, command = client_of(request), clean_name(command)
    result = await client.recognize(vocab, files[0].content, private=True)
    if result.error:  # There is no model yet, or the file is bad, which adding it will say.
        return reply(Check(None))
    return reply(
        Check(oddity(result, command, len((await client.describe(vocab)).commands.get(command, ()))))
    )
