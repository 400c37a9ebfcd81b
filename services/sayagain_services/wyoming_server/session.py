"""One Wyoming connection: describe the vocabularies, or turn an utterance into a command's name."""

import io
import logging
import wave
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Annotated

import msgspec
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Event, Eventable
from wyoming.info import AsrModel, AsrProgram, Attribution, Describe, Info
from wyoming.ping import Ping, Pong

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.model import Manifest
from sayagain.queue.async_client import AsyncClient

logger = logging.getLogger(__name__)

_US = Attribution(name="sayagain", url="")
_VERSION = version("sayagain")


class _Wish(msgspec.Struct):
    name: str | None = None
    language: str | None = None


class _Format(msgspec.Struct, rename={"rate_hz": "rate"}):
    rate_hz: Annotated[int, msgspec.Meta(ge=limits.MIN_RATE_HZ, le=limits.MAX_RATE_HZ)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=limits.MAX_CHANNELS)]
    width: Annotated[int, msgspec.Meta(ge=2, le=4)]  # The protocol does not say whether 8 bits are signed.


@dataclass
class _Recording:
    format: _Format
    pcm: bytearray = field(default_factory=bytearray)

    def add(self, chunk_format: _Format, pcm: bytes) -> None:
        if chunk_format != self.format:
            raise SayagainError("bad_request", "the audio's format changed in the middle of an utterance")
        self.pcm += pcm
        longest = limits.MAX_CLIP_S * self.format.rate_hz * self.format.width * self.format.channels
        if len(self.pcm) > min(longest, limits.MAX_AUDIO_BYTES):
            raise SayagainError(
                "too_long", f"an utterance may last {limits.MAX_CLIP_S:g} s: send audio-stop sooner"
            )

    def wav(self) -> bytes:
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            writer.setparams((self.format.channels, self.format.width, self.format.rate_hz, 0, "NONE", ""))
            writer.writeframes(self.pcm)
        return file.getvalue()


def choose_vocabulary(manifests: Sequence[Manifest], language: str | None) -> str:
    """For a client that names no model, as Home Assistant does. Guessing could give a wrong command."""

    def tags(code: str) -> list[str]:
        return code.lower().replace("_", "-").split("-")

    wanted = tags(language or "")
    names = (
        [each.vocab for each in manifests if tags(each.settings.language) == wanted]
        or [each.vocab for each in manifests if tags(each.settings.language)[0] == wanted[0]]
        or [each.vocab for each in manifests]
    )
    if len(names) != 1:
        raise SayagainError(
            "unknown_vocabulary",
            f"{len(names)} vocabularies could be meant: name a model, or set SAYAGAIN_WYOMING_VOCAB",
        )
    return names[0]


class Session:
    """Every utterance gets exactly one transcript, since Home Assistant waits for it and ignores errors."""

    def __init__(self, client: AsyncClient, default_vocab: str | None) -> None:
        self._client = client
        self._default_vocab = default_vocab
        self._wish = _Wish()
        self._recording: _Recording | None = None
        self._answered = False  # The utterance failed early, and the rest of it is dropped.

    async def answer(self, event: Event) -> list[Eventable]:
        if Describe.is_type(event.type):
            return [await self._describe()]
        if Ping.is_type(event.type):
            return [Pong(Ping.from_event(event).text)]
        try:
            return await self._hear(event)
        except (SayagainError, msgspec.ValidationError) as error:
            code = error.code if isinstance(error, SayagainError) else "bad_request"
            logger.warning("no transcript: %s", error)
            self._recording, self._answered = None, not AudioStop.is_type(event.type)
            return [Error(str(error), code), Transcript("")]

    async def _describe(self) -> Info:
        models = [
            AsrModel(each.vocab, _US, True, each.vocab, str(each.version), [each.settings.language])
            for each in await self._client.manifests()
        ]
        program = AsrProgram("sayagain", _US, True, "Offline voice commands", _VERSION, models)
        # The recognizers model the noise themselves, and a satellite's clean-up would distort the speech.
        program.prefers_auto_gain_enabled = program.prefers_noise_reduction_enabled = False
        return Info(asr=[program])

    async def _hear(self, event: Event) -> list[Eventable]:
        if Transcribe.is_type(event.type):
            self._recording, self._answered = None, False
            self._wish = msgspec.convert(event.data, _Wish)
        elif AudioStop.is_type(event.type):
            recording, answered = self._recording, self._answered
            self._recording, self._answered = None, False
            if not answered:
                return [
                    Transcript(await self._recognize(recording.wav()) if recording and recording.pcm else "")
                ]
        elif not self._answered and (AudioStart.is_type(event.type) or AudioChunk.is_type(event.type)):
            chunk_format = msgspec.convert(event.data, _Format)
            if self._recording is None or AudioStart.is_type(event.type):
                self._recording = _Recording(chunk_format)
            self._recording.add(chunk_format, event.payload or b"")
        return []

    async def _recognize(self, wav: bytes) -> str:
        vocab = (
            self._wish.name
            or self._default_vocab
            or choose_vocabulary(await self._client.manifests(), self._wish.language)
        )
        result = await self._client.recognize(vocab, wav, live=True)
        if result.error:
            raise SayagainError(result.error.code, result.error.message)
        return result.command or ""
