"""A recording of any length, or a pipe, becomes chunks of PCM in constant memory."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import msgspec

from sayagain import limits
from sayagain.audio.channels import speech_channels
from sayagain.audio.clock import AudioClock
from sayagain.audio.container import OVERSHOOT, Track, open_track, to_float
from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError

_CHUNK_BYTES = 1 << 16


def pcm_format(rate_hz: int, channels: int = 1, noise_channel: int | None = None) -> PcmFormat:
    """A checked format: `PcmFormat` itself checks its fields only when it is decoded."""
    speech_channels(min(channels, limits.MAX_CHANNELS), noise_channel)
    try:
        return msgspec.convert(
            {"rate_hz": rate_hz, "channels": channels, "noise_channel": noise_channel}, PcmFormat
        )
    except msgspec.ValidationError as error:
        raise SayagainError("unsupported_audio", f"that PCM format is not supported: {error}") from error


def raw_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Whatever has arrived, as soon as it has."""
    read = getattr(file, "read1", file.read)
    return iter(lambda: read(_CHUNK_BYTES), b"")


@contextmanager
def open_stream(
    file: BinaryIO, name: str = "the audio", noise_channel: int | None = None
) -> Iterator[tuple[Iterator[bytes], PcmFormat]]:
    """The `chunks` and `pcm` arguments of `listen`, for an open audio file or pipe."""
    with open_track(file, name) as track:
        pcm = pcm_format(track.rate_hz, track.channels, noise_channel)
        # A file is gathered into large chunks, which cost less. A pipe may be live, and must not wait.
        yield _chunks(track, _CHUNK_BYTES if file.seekable() else 1), pcm


def _chunks(track: Track, least_bytes: int) -> Iterator[bytes]:
    chunk, full_scale = bytearray(), 1.0
    for block in track.blocks:
        samples = to_float(block)
        while abs(samples).max(initial=0) > OVERSHOOT * full_scale:
            full_scale *= (
                2**15
            )  # The peak is still to come, so take the scale of 16-bit, then 32-bit, samples.
        chunk += to_pcm(samples / full_scale)
        if len(chunk) >= least_bytes:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


def timed(chunks: Iterable[bytes], pcm: PcmFormat) -> Iterator[tuple[bytes, float]]:
    """Live audio in pieces of at most half a second, each with the Unix time at which its end was heard."""
    clock, second_bytes = AudioClock(), 2 * pcm.channels * pcm.rate_hz
    for chunk in chunks:
        heard_at, size = clock.heard_at(len(chunk) / second_bytes, time.time()), second_bytes // 2
        if not chunk:
            yield chunk, heard_at
        for start in range(0, len(chunk), size):
            yield chunk[start : start + size], clock.before_end((len(chunk) - start - size) / second_bytes)
