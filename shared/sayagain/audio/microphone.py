"""A microphone as chunks of PCM, through PortAudio."""

import queue
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from sayagain.audio.signal import PcmFormat
from sayagain.audio.stream import pcm_format
from sayagain.errors import SayagainError

_CHUNK_S = 0.02
_BACKLOG_S = 30  # Kept for a reader that has stalled. Its commands expire long before.
_SILENT_DEVICE_S = 5  # An unplugged device just stops calling back.


@contextmanager
def open_microphone(
    device: str | None = None,
    *,
    rate_hz: int | None = None,
    channels: int | None = None,
    noise_channel: int | None = None,
) -> Iterator[tuple[Iterator[bytes], PcmFormat]]:
    """The `chunks` and `pcm` arguments of `listen`. `device` is a number, or part of a name.

    By default the device runs at its own rate, and in stereo if it can: an audio interface may have the
    microphone on either input.
    """
    try:
        import sounddevice
    except OSError as error:
        raise SayagainError(
            "no_microphone", "the microphone needs PortAudio: install it (Debian: apt install libportaudio2)"
        ) from error

    backlog: queue.Queue[bytes] = queue.Queue(round(_BACKLOG_S / _CHUNK_S))

    def keep(data: Any, *_: object) -> None:
        if backlog.full():
            backlog.get_nowait()
        backlog.put_nowait(bytes(data))

    chosen = int(device) if device is not None and device.isdecimal() else device
    try:
        found = sounddevice.query_devices(chosen, "input")
        usual_channels = min(found["max_input_channels"], max(2, (noise_channel or 0) + 1))
        pcm = pcm_format(
            rate_hz or round(found["default_samplerate"]), channels or usual_channels, noise_channel
        )
        stream = sounddevice.RawInputStream(
            device=chosen,
            samplerate=pcm.rate_hz,
            channels=pcm.channels,
            dtype="int16",
            blocksize=round(_CHUNK_S * pcm.rate_hz),
            callback=keep,
        )
    except (sounddevice.PortAudioError, ValueError) as error:
        inputs = [f"{d['index']} {d['name']}" for d in sounddevice.query_devices() if d["max_input_channels"]]
        raise SayagainError(
            "no_microphone",
            f"cannot open the microphone ({error}). Inputs here: {'; '.join(inputs) or 'none'}",
        ) from error
    with closing(stream):
        yield _drain(stream, backlog), pcm


def _drain(stream: Any, backlog: queue.Queue[bytes]) -> Iterator[bytes]:
    stream.start()  # Only now, or what was said while a model loaded would be acted on late.
    while True:
        try:
            yield backlog.get(timeout=_SILENT_DEVICE_S)
        except queue.Empty:
            raise SayagainError(
                "no_microphone", "the microphone stopped sending audio: is it plugged in?"
            ) from None
