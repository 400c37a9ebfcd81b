"""One Wyoming connection: describe the vocabularies, transcribe a command, or listen for the wake word."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import msgspec
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable
from wyoming.info import Describe
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient
from sayagain.result import Result
from sayagain_services.wyoming_server import models
from sayagain_services.wyoming_server.incoming import Format, Incoming
from sayagain_services.wyoming_server.models import Choices

logger = logging.getLogger(__name__)

WHOLE_FILE_S = 0.2  # A client that has a file ends its audio within this, and needs no endpointer.
NO_COMMAND_S = 10.0  # Home Assistant leaves it to us to give up, and would listen for five minutes.
LEAD_S = 0.8  # of audio before the speech, from which the noise is learned


class _Transcribe(msgspec.Struct):
    name: str | None = None
    language: str | None = None


class _Detect(msgspec.Struct):
    names: list[str] | None = None


class Session:
    """Whatever goes wrong, each utterance gets exactly one transcript, since a client may wait for it."""

    def __init__(
        self, client: AsyncClient, choices: Choices, send: Callable[[Eventable], Awaitable[None]]
    ) -> None:
        self._client, self._choices, self._send = client, choices, send
        self._request: _Transcribe | _Detect = _Transcribe()
        self._hearing: tuple[Incoming, asyncio.Task[None]] | None = None
        self._answered = False  # The rest of the audio is dropped.

    async def take(self, event: Event) -> None:
        if Describe.is_type(event.type):
            await self._send(models.describe(await self._client.manifests(), self._choices))
        elif Ping.is_type(event.type):
            await self._send(Pong(Ping.from_event(event).text))
        else:
            try:
                await self._hear(event)
            except (SayagainError, msgspec.ValidationError) as error:
                await self.close()
                await self._fail(error)

    async def close(self) -> None:
        if self._hearing:
            (_, task), self._hearing = self._hearing, None
            task.cancel()
            await asyncio.wait([task])

    async def _hear(self, event: Event) -> None:
        if Transcribe.is_type(event.type) or Detect.is_type(event.type):
            await self.close()
            self._answered = False
            if Detect.is_type(event.type):
                self._request = msgspec.convert(event.data, _Detect)
            else:
                self._request = msgspec.convert(event.data, _Transcribe)
        elif AudioStop.is_type(event.type):
            if self._hearing:
                self._hearing[0].end()
                await self._hearing[1]
            elif not self._answered:
                await self._send(self._nothing())
            self._hearing, self._answered = None, False
        elif AudioStart.is_type(event.type) or (AudioChunk.is_type(event.type) and not self._answered):
            if self._hearing is None or AudioStart.is_type(event.type):
                await self.close()
                self._answered = False
                audio = Incoming(
                    msgspec.convert(event.data, Format), keeps=isinstance(self._request, _Transcribe)
                )
                self._hearing = audio, asyncio.create_task(self._answer(audio))
            self._hearing[0].add(msgspec.convert(event.data, Format), event.payload or b"")
            self._hearing[0].timestamp_ms = event.data.get("timestamp")

    async def _answer(self, audio: Incoming) -> None:
        with suppress(OSError):  # The client has gone, and its connection's reader will find that out.
            try:
                if isinstance(self._request, _Detect):
                    await self._detect(audio, self._request)
                else:
                    await self._transcribe(audio, self._request)
            except SayagainError as error:
                await self._fail(error)

    async def _detect(self, audio: Incoming, request: _Detect) -> None:
        vocab = models.wake_vocabulary(await self._client.manifests(), self._choices, request.names)
        detected = False
        async with audio.streamed(self._client, vocab) as results:
            async for result in results:
                if result.command == self._choices.wake:
                    detected = True
                    await self._send(Detection(result.command, audio.timestamp_ms))
        if not detected:
            await self._send(NotDetected())

    async def _transcribe(self, audio: Incoming, request: _Transcribe) -> None:
        """The endpointer only says when to stop. The clip is then judged as a file from any client is."""
        vocab = (
            request.name
            or self._choices.vocab
            or models.choose_vocabulary(await self._client.manifests(), request.language)
        )
        with suppress(TimeoutError):
            await asyncio.wait_for(audio.ended.wait(), WHOLE_FILE_S)
        heard = None if audio.ended.is_set() else await self._await_speech(audio, vocab)
        text = ""
        if heard.reason != "expired" if heard else audio and audio.ended.is_set():
            clip = audio.wav((heard.start_s or 0) - LEAD_S, heard.emitted_s or 0) if heard else audio.wav()
            result = await self._client.recognize(vocab, clip, live=True, age_s=audio.age_s)
            if result.error:
                raise SayagainError(result.error.code, result.error.message)
            text = "" if result.command is None else result.text or result.command
        self._answered = True
        await self._send(Transcript(text))

    async def _await_speech(self, audio: Incoming, vocab: str) -> Result | None:
        """The first utterance that was probably meant as a command, if there is one in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(NO_COMMAND_S), audio.streamed(self._client, vocab) as results:
                async for result in results:
                    if (result.command or result.say_again) and result.best != self._choices.wake:
                        return result
        return None

    async def _fail(self, error: SayagainError | msgspec.ValidationError) -> None:
        logger.warning("cannot answer: %s", error)
        self._answered = True
        await self._send(Error(str(error), error.code if isinstance(error, SayagainError) else "bad_request"))
        await self._send(self._nothing())

    def _nothing(self) -> Eventable:
        return NotDetected() if isinstance(self._request, _Detect) else Transcript("")
