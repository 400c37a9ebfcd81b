"""Recognize an upload, or live audio on a WebSocket."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response, WebSocket, WebSocketDisconnect, status
from msgspec.structs import replace

from sayagain import limits
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncStream
from sayagain.recognizing import voter_list
from sayagain.result import Failure, Result
from sayagain_services.gateway.inputs import FILE_BODY, AudioBody, NoiseChannel, Vocab, client_of
from sayagain_services.gateway.replies import result_response, returns

MAX_MESSAGE_BYTES = limits.MIB

router = APIRouter(prefix="/vocabularies", tags=["Recognition"])

Voters = Annotated[
    str | None, Query(description="Ask only these, separated by commas.", examples=["hmm,dtw"])
]
Live = Annotated[bool, Query(description="This was just spoken, so the command expires if it is late.")]
StreamName = Annotated[str | None, Query(description="Comes back as the result's `stream`.")]
Private = Annotated[bool, Query(description="Only this caller gets the result: no outlet acts on it.")]


async def _now() -> float:
    return time.monotonic()


@router.post("/{vocab}/recognize", responses=returns(Result), openapi_extra=FILE_BODY)
async def recognize(
    request: Request,
    vocab: Vocab,
    began: Annotated[float, Depends(_now)],  # Ahead of the body, whose upload may stall.
    files: AudioBody,
    voters: Voters = None,
    noise_channel: NoiseChannel = None,
    live: Live = False,
    private: Private = False,
    id: Annotated[str | None, Query(max_length=200, description="Comes back in the result.")] = None,
    name: StreamName = None,
) -> Response:
    """Push-to-talk: one result for one audio file, in any format. A rejection is no error."""
    result = await client_of(request).recognize(
        vocab,
        files[0].content,
        voters=voter_list(voters),
        noise_channel=noise_channel,
        id=id,
        live=live,
        private=private,
        name=name,
        age_s=time.monotonic() - began,
    )
    return result_response(replace(result, file=files[0].name))


@router.websocket("/{vocab}/listen")
async def listen(
    socket: WebSocket,
    vocab: Vocab,
    rate_hz: Annotated[int, Query(ge=limits.MIN_RATE_HZ, le=limits.MAX_RATE_HZ)],
    channels: Annotated[int, Query(ge=1, le=limits.MAX_CHANNELS)] = 1,
    noise_channel: NoiseChannel = None,
    voters: Voters = None,
    live: Live = True,
    private: Private = False,
    name: StreamName = None,
) -> None:
    await accept(socket)
    pcm = PcmFormat(rate_hz, channels, noise_channel)
    try:
        async with (
            client_of(socket).stream(
                vocab, pcm, voters=voter_list(voters), live=live, name=name, private=private
            ) as stream,
            asyncio.TaskGroup() as tasks,
        ):
            feeding = tasks.create_task(_feed(socket, stream))
            async for result in stream:
                await socket.send_text(result.to_json().decode())
            feeding.cancel()
        await socket.close()
    except* SayagainError as errors:
        error = errors.exceptions[0]
        assert isinstance(error, SayagainError)
        await refuse(socket, error)
    except* WebSocketDisconnect:
        pass


async def _feed(socket: WebSocket, stream: AsyncStream) -> None:
    ended = False
    while (message := await socket.receive())["type"] == "websocket.receive":
        if ended:
            raise SayagainError("bad_request", 'nothing may follow "end"')
        if (chunk := message.get("bytes")) is not None:
            await stream.send(chunk)
        elif message["text"] == "flush":
            await stream.send(b"")
        elif ended := message["text"] == "end":
            await stream.end()
        else:
            raise SayagainError("bad_request", 'expected binary PCM, or the text "flush" or "end"')
    raise WebSocketDisconnect


async def accept(socket: WebSocket) -> None:
    """A browser that offers its token as a subprotocol needs one of its offers to be taken."""
    await socket.accept("sayagain" if "sayagain" in socket.scope["subprotocols"] else None)


async def refuse(socket: WebSocket, error: SayagainError) -> None:
    """After the handshake, since a browser shows its page nothing of a refused one."""
    passing = error.code in ("busy", "unavailable", "timeout", "too_many")
    with suppress(WebSocketDisconnect):
        await socket.send_text(Result(error=Failure(error.code, error.message)).to_json().decode())
        await socket.close(
            status.WS_1013_TRY_AGAIN_LATER if passing else status.WS_1008_POLICY_VIOLATION, error.code
        )
