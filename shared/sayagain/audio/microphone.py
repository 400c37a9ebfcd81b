"""A microphone as chunks of PCM, through PortAudio.

Where audio is lost, `GAP` says so and silence takes its place, so that the stream's time stays real time.
"""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any, NamedTuple

from sayagain.audio import portaudio
from sayagain.audio.clock import GAP
from sayagain.audio.signal import PcmFormat
from sayagain.audio.stream import pcm_format
from sayagain.errors import SayagainError

_CHUNK_S = 0.02
_BACKLOG_S = 30  # Kept for a reader that has stalled. Its commands expire long before.
_SILENT_DEVICE_S = 3.0  # An unplugged device just stops calling back.
_RETRY_S = 1.0  # Between looks for one that is unplugged.

_log = logging.getLogger(__name__)


@contextmanager
def open_microphone(
    device: str | None = None,
    *,
    rate_hz: int | None = None,
    channels: int | None = None,
    noise_channel: int | None = None,
    reconnect: bool = False,
) -> Iterator[tuple[Iterator[bytes], PcmFormat]]:
    """The `chunks` and `pcm` arguments of `listen`. `device` is a number, or part of a name.

    By default the device runs at its own rate, and in stereo if it can: an audio interface may have the
    microphone on either input. With `reconnect`, one that is unplugged is waited for, and is no error.
    """
    chosen: int | str | None = int(device) if device is not None and device.isdecimal() else device
    with _explained():
        found = portaudio.library().query_devices(chosen, "input")
    usual_channels = min(found["max_input_channels"], max(2, (noise_channel or 0) + 1))
    pcm = pcm_format(rate_hz or round(found["default_samplerate"]), channels or usual_channels, noise_channel)
    with closing(_Microphone(pcm)) as microphone:
        microphone.open(chosen)
        if isinstance(chosen, int):  # It may come back under another number, and on another card.
            chosen = re.sub(r" \(hw:\d+,\d+\)", "", found["name"])
        yield microphone.chunks(chosen, reconnect=reconnect), pcm


@contextmanager
def _explained() -> Iterator[None]:
    sounddevice = portaudio.library()
    try:
        yield
    except (sounddevice.PortAudioError, ValueError) as error:
        inputs = [f"{d['index']} {d['name']}" for d in sounddevice.query_devices() if d["max_input_channels"]]
        raise SayagainError(
            "no_microphone",
            f"cannot open the microphone ({error}). Inputs here: {'; '.join(inputs) or 'none'}",
        ) from error


class _Block(NamedTuple):
    number: int  # One is skipped where the device overflowed.
    arrived_at: float
    pcm: bytes


class _Microphone:
    def __init__(self, pcm: PcmFormat) -> None:
        self._pcm = pcm
        self._blocks: deque[_Block] = deque(maxlen=round(_BACKLOG_S / _CHUNK_S))
        self._arrived = threading.Condition()
        self._number = 0
        self._until = 0.0  # when the audio that was handed on ends
        self._device = ExitStack()
        self._closed = threading.Event()

    def open(self, device: int | str | None) -> None:
        with _explained():
            self._stream = self._device.enter_context(
                portaudio.opened(
                    portaudio.library().RawInputStream,
                    device=device,
                    samplerate=self._pcm.rate_hz,
                    channels=self._pcm.channels,
                    dtype="int16",
                    blocksize=round(_CHUNK_S * self._pcm.rate_hz),
                    callback=self._keep,
                )
            )

    def close(self) -> None:
        self._closed.set()
        self._device.close()

    def chunks(self, device: int | str | None, *, reconnect: bool) -> Iterator[bytes]:
        self._until, expected = time.monotonic(), 1
        with _explained():
            self._stream.start()  # Only now, or what was said while a model loaded would be acted on late.
        while not self._closed.is_set():
            if (block := self._next()) is None:
                if self._closed.is_set():
                    return
                if not reconnect:
                    raise SayagainError(
                        "no_microphone", "the microphone stopped sending audio: is it plugged in?"
                    )
                _log.warning("the microphone stopped sending audio: waiting for it to be plugged in again")
                yield GAP
                if (block := (yield from self._await_return(device))) is None:
                    return
                _log.warning("the microphone is back")
            elif block.number != expected:
                yield GAP
                yield from self._silence(block.arrived_at - _CHUNK_S)
            self._until, expected = block.arrived_at, block.number + 1
            yield block.pcm

    def _keep(self, data: Any, _frames: int, _times: object, status: Any) -> None:
        self._number += 2 if status and status.input_overflow else 1
        with self._arrived:
            self._blocks.append(_Block(self._number, time.monotonic(), bytes(data)))
            self._arrived.notify()

    def _next(self) -> _Block | None:
        with self._arrived:
            if not self._arrived.wait_for(lambda: self._blocks, _SILENT_DEVICE_S):
                return None
            if len(self._blocks) == self._blocks.maxlen:  # Make room at once, so that there is only one gap.
                newest = self._blocks.pop()
                self._blocks.clear()
                return newest
            return self._blocks.popleft()

    def _await_return(self, device: int | str | None) -> Generator[bytes, None, _Block | None]:
        """Silence until the device's first block, which is returned. None if it was closed first."""
        while True:
            self._device.close()
            yield from self._silence(time.monotonic())
            if self._closed.wait(_RETRY_S):
                return None
            with suppress(SayagainError), _explained():
                portaudio.rescan()
                self.open(device)
                self._stream.start()
                if block := self._next():
                    yield from self._silence(block.arrived_at - _CHUNK_S)
                    return block

    def _silence(self, until: float) -> Iterator[bytes]:
        n_samples = round(min(until - self._until, _BACKLOG_S) * self._pcm.rate_hz)
        self._until = until
        if n_samples > 0:
            yield bytes(2 * self._pcm.channels * n_samples)
            yield b""  # Or the room's noise would be measured against silence, and taken for speech.
