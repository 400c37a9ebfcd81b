"""Manage vocabularies, their commands and their takes."""

import json
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sayagain.backend import Enrollment, NewTake, VocabularyInfo
from sayagain.errors import SayagainError
from sayagain_services.gateway.inputs import (
    FILE_BODY,
    ArchiveBody,
    Command,
    JsonBody,
    NoiseChannel,
    TakesBody,
    Vocab,
    Wait,
    client_of,
)
from sayagain_services.gateway.replies import reply, returns, returns_file
from sayagain_services.gateway.teaching import playable

router = APIRouter(prefix="/vocabularies", tags=["Vocabularies"])

_PATCH = {"schema": {"type": "object"}, "example": {"language": "uk", "min_confidence": 0.8}}


@router.get("", responses=returns(list[VocabularyInfo]))
async def list_vocabularies(request: Request) -> Response:
    return reply(await client_of(request).vocabularies())


@router.get("/{vocab}", responses=returns(VocabularyInfo))
async def describe_vocabulary(request: Request, vocab: Vocab) -> Response:
    """Its commands, their takes, its settings, and how far it is trained."""
    return reply(await client_of(request).describe(vocab))


@router.delete("/{vocab}", status_code=204)
async def remove_vocabulary(request: Request, vocab: Vocab) -> None:
    """Delete it with all its recordings."""
    await client_of(request).remove(vocab)


@router.patch(
    "/{vocab}/settings",
    responses=returns(VocabularyInfo),
    openapi_extra={"requestBody": {"required": True, "content": {"application/json": _PATCH}}},
)
async def change_settings(request: Request, vocab: Vocab, body: JsonBody, wait: Wait = False) -> Response:
    """Apply a JSON merge patch to `Settings`; null restores a default. A new vocabulary is made."""
    try:
        changes = msgspec.convert(json.loads(body[0].content), dict[str, Any])
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise SayagainError("bad_request", f"expected a JSON object of settings: {error}") from error
    return reply(await client_of(request).configure(vocab, changes, wait=wait))


@router.post("/{vocab}/takes", responses=returns(Enrollment), openapi_extra=FILE_BODY)
async def add_takes(
    request: Request,
    vocab: Vocab,
    command: Command,
    files: TakesBody,
    noise_channel: NoiseChannel = None,
    wait: Wait = False,
) -> Response:
    """Add every file or, if one is bad, none. A new command or vocabulary is made."""
    takes = [NewTake(command, file.content, file.name or "the take", noise_channel) for file in files]
    return reply(await client_of(request).enroll(vocab, takes, wait=wait))


@router.get(
    "/{vocab}/takes/{take}",
    response_class=Response,
    responses=returns_file("application/octet-stream", "audio/wav"),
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


@router.delete("/{vocab}/takes/{take}", status_code=204)
async def remove_take(request: Request, vocab: Vocab, command: Command, take: str) -> None:
    await client_of(request).remove(vocab, command, take)


@router.delete("/{vocab}/commands", status_code=204)
async def remove_command(request: Request, vocab: Vocab, command: Command) -> None:
    """Once this has answered, the command is never returned again."""
    await client_of(request).remove(vocab, command)


@router.get("/{vocab}/archive", response_class=Response, responses=returns_file("application/zip"))
async def export_vocabulary(request: Request, vocab: Vocab) -> Response:
    return Response(await client_of(request).export_archive(vocab), media_type="application/zip")


@router.post("/{vocab}/archive", responses=returns(Enrollment), openapi_extra=FILE_BODY)
async def import_vocabulary(
    request: Request, vocab: Vocab, files: ArchiveBody, wait: Wait = False
) -> Response:
    """Add the takes of an exported archive."""
    return reply(await client_of(request).import_archive(vocab, files[0].content, wait=wait))
