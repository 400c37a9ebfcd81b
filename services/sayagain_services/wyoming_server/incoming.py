"""The audio that a client sends between `audio-start` and `audio-stop`."""

import asyncio
import io
import time
import wave
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import msgspec
import numpy as np

from sayagain import limits
from sayagain.audio.clock import AudioClock
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient, AsyncStream


class Format(msgspec.Struct, rename={"rate_hz": "rate"}):
    rate_hz: Annotated[int, msgspec.Meta(ge=limits.MIN_RATE_HZ, le=limits.MAX_RATE_HZ)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=limits.MAX_CHANNELS)]
    width: Annotated[int, msgspec.Meta(ge=2, le=4)]  # The protocol does not say whether 8 bits are signed.


class Incoming:
    """Unless it `keeps` the audio for a clip, only what the workers have yet to get is held."""

    def __init__(self, audio_format: Format, *, keeps: bool) -> None:
        self.format = audio_format
        self.timestamp_ms: int | None = None  # the client's own, of the newest chunk
        self.ended = asyncio.Event()
        self._keeps = keeps
        self._frame = audio_format.width * audio_format.channels
        self._second = self._frame * audio_format.rate_hz
        self._pcm = bytearray()
        self._sent = 0
        self._changed = asyncio.Event()
        self._clock, self._arrived_at, self._late_s = AudioClock(), time.monotonic(), 0.0

    def __bool__(self) -> bool:
        return bool(self._pcm)

    @property
    def age_s(self) -> float:
        """If any of the audio was held up on its way, the command may have been."""
        return self._late_s + time.monotonic() - self._arrived_at

    def add(self, chunk_format: Format, pcm: bytes) -> None:
        if chunk_format != self.format:
            raise SayagainError("bad_request", "the audio's format changed in the middle of an utterance")
        self._pcm += pcm
        if len(self._pcm) > min(limits.MAX_CLIP_S * self._second, limits.MAX_AUDIO_BYTES):
            raise SayagainError(
                "too_long", f"at most {limits.MAX_CLIP_S:g} s of audio may wait: send audio-stop sooner"
            )
        if pcm:
            now = self._arrived_at = time.monotonic()
            self._late_s = max(self._late_s, now - self._clock.heard_at(len(pcm) / self._second, now))
        self._changed.set()

    def end(self) -> None:
        self.ended.set()
        self._changed.set()

    def wav(self, start_s: float = 0.0, end_s: float = limits.MAX_CLIP_S) -> bytes:
        start, end = (self._frame * round(max(0, at_s) * self.format.rate_hz) for at_s in (start_s, end_s))
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            writer.setparams((self.format.channels, self.format.width, self.format.rate_hz, 0, "NONE", ""))
            writer.writeframes(self._pcm[start:end])
        return file.getvalue()

    @asynccontextmanager
    async def streamed(self, client: AsyncClient, vocab: str) -> AsyncIterator[AsyncStream]:
        """The workers' results for this audio as it comes. They are private, so no outlet acts on them."""
        pcm = PcmFormat(self.format.rate_hz, self.format.channels)
        try:
            async with client.stream(vocab, pcm, private=True) as stream, asyncio.TaskGroup() as tasks:
                sending = tasks.create_task(self._send(stream))
                yield stream
                sending.cancel()
        except* SayagainError as errors:
            raise errors.exceptions[0] from None

    async def _send(self, stream: AsyncStream) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            is_last, end = self.ended.is_set(), len(self._pcm) // self._frame * self._frame
            samples = np.frombuffer(self._pcm[self._sent : end], np.uint8).reshape(-1, self.format.width)
            if self._keeps:
                self._sent = end
            else:
                del self._pcm[:end]
            if len(samples):
                await stream.send(samples[:, -2:].tobytes())  # Each sample's upper 16 bits.
            if is_last:
                return await stream.end()
