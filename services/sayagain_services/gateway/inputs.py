"""What handlers take from a request: names, the client, and uploads that cannot outgrow memory."""

import json
from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any, NamedTuple

import msgspec
from fastapi import Depends, Path, Query, Request
from starlette.datastructures import UploadFile
from starlette.requests import HTTPConnection
from starlette.types import Message

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient
from sayagain.queue.messages import MAX_REQUEST_BYTES
from sayagain.vocabulary.names import clean_name

MAX_HELD_BYTES = MAX_REQUEST_BYTES
"""All uploads under way together."""

MAX_JSON_BYTES = limits.MIB

_FILE = {"type": "string", "format": "binary"}
_FORM = {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}
FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "description": "A file, as the whole body or in a form under any name.",
        "content": {"application/octet-stream": {"schema": _FILE}, "multipart/form-data": {"schema": _FORM}},
    }
}


def json_body(schema: dict[str, Any], *, required: bool = True) -> dict[str, Any]:
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}


class Upload(NamedTuple):
    name: str | None
    content: bytes


def _uploads(limit_bytes: int, max_files: int = 1) -> Callable[[Request], AsyncIterator[list[Upload]]]:
    async def read(request: Request) -> AsyncIterator[list[Upload]]:
        limits.check_size("the upload", int(request.headers.get("content-length", 0)), limit_bytes)
        state, size = request.app.state, 0

        async def receive() -> Message:
            nonlocal size
            message = await request.receive()
            size += (more := len(message.get("body", b"")))
            state.held_bytes += more
            limits.check_size("the upload", size, limit_bytes)
            if state.held_bytes > MAX_HELD_BYTES:
                raise SayagainError("busy", "too many large uploads are under way: try again shortly")
            return message

        try:
            yield await _files(Request(request.scope, receive), max_files)
        finally:
            state.held_bytes -= size

    return read


async def _files(request: Request, max_files: int) -> list[Upload]:
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return [Upload(None, await request.body())]
    async with request.form(max_files=max_files) as form:
        parts = [part for _, part in form.multi_items()]
        files = [Upload(part.filename, await part.read()) for part in parts if isinstance(part, UploadFile)]
    # An option sent as a field would otherwise be dropped without a word.
    if not files or len(files) < len(parts):
        raise SayagainError(
            "bad_request",
            "expected a form of files only, as from `curl -F file=@take.wav`; options go in the URL",
        )
    return files


def parse_json[T](content: bytes, kind: type[T], what: str) -> T:
    try:
        # Unlike msgspec's own decoder, `json` reads a BOM and UTF-16, which is how Windows saves a file.
        return msgspec.convert(json.loads(content), kind)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise SayagainError("bad_request", f"expected a JSON object of {what}: {error}") from error


async def _only(
    vocab: Annotated[str | None, Query(description="Only this vocabulary's.")] = None,
) -> str | None:
    return None if vocab is None else clean_name(vocab, "vocabulary")


def client_of(connection: HTTPConnection) -> AsyncClient:
    client: AsyncClient = connection.app.state.client
    return client


AudioBody = Annotated[list[Upload], Depends(_uploads(limits.MAX_AUDIO_BYTES))]
TakesBody = Annotated[list[Upload], Depends(_uploads(limits.MAX_AUDIO_BYTES, limits.MAX_TAKES))]
ArchiveBody = Annotated[list[Upload], Depends(_uploads(MAX_REQUEST_BYTES))]
SentencesBody = Annotated[list[Upload], Depends(_uploads(limits.MAX_SENTENCES_BYTES))]
JsonBody = Annotated[list[Upload], Depends(_uploads(MAX_JSON_BYTES))]

Vocab = Annotated[str, Path(description="The vocabulary's name.", examples=["cockpit"])]
# Not in the path, where a "/" or ".." in a name could address something else.
Command = Annotated[
    str, Query(description="The command's name: any one line of text.", examples=["gear down"])
]
Only = Annotated[str | None, Depends(_only)]
NewName = Annotated[str, Query(description="The new name.")]
Speaker = Annotated[str | None, Query(description="Who is speaking.")]
TakeCount = Annotated[
    int | None,
    Query(
        ge=0,
        lt=2**31,
        description="How many takes you expect to lose. If another number would go, none does.",
    ),
]
Purge = Annotated[bool, Query(description="Erase it at once, so that it cannot be restored.")]
Wait = Annotated[bool, Query(description="Answer once every voter is trained, not just the quick ones.")]
NoiseChannel = Annotated[
    int | None,
    Query(
        ge=0, lt=limits.MAX_CHANNELS, description="The channel, counted from 0, that hears only the noise."
    ),
]
