"""The one place where an audio file is read: by FFmpeg, through PyAV, unless it is a plain WAV."""

import io
import itertools
import wave
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from sayagain import limits
from sayagain.arrays import Floats
from sayagain.errors import SayagainError

if TYPE_CHECKING:
    import av

# FFmpeg's name for each container that is read, and the extension that a take in it is stored under.
_EXTENSIONS = {
    "wav": "wav",
    "w64": "w64",
    "aiff": "aiff",
    "caf": "caf",
    "au": "au",
    "flac": "flac",
    "mp3": "mp3",
    "aac": "aac",
    "ogg": "ogg",
    "mov": "m4a",
    "matroska": "webm",
}
OVERSHOOT = 4.0  # Lossy codecs pass full scale a little. Floats beyond this were saved at another scale.
_LARGEST_FLOAT = 2.0**32  # No scale is larger. What is, or is not a number, becomes 0.
_PLAIN_SAMPLES = 1 << 19  # 11 s at 48 kHz. A plain WAV is one block, so this bounds its memory.
_CODECS = (
    "pcm_",
    "adpcm_ima_",
    "adpcm_ms",
    "gsm",
    "amr",
    "flac",
    "alac",
    "mp2",
    "mp3",
    "aac",
    "opus",
    "vorbis",
)


@cache
def _options() -> dict[str, str]:
    import av

    return {
        # No playlist format and no protocol: nothing in a file can make FFmpeg open another file or a URL.
        "format_whitelist": ",".join(_EXTENSIONS),
        "protocol_whitelist": "none",
        # Cover art and video are never decoded.
        "codec_whitelist": ",".join(codec for codec in av.codecs_available if codec.startswith(_CODECS)),
        # FFmpeg would search a WAV's samples for a hidden codec, which takes ten times as long as the rest.
        "max_probe_packets": "1",
        "probesize": "32",  # The first frame tells the format, and a live pipe must not be read ahead.
    }


@dataclass(frozen=True)
class Track:
    extension: str
    rate_hz: int
    channels: int
    blocks: Iterator[NDArray[Any]]  # each (n_samples, channels), in the codec's own sample type


def to_float(block: NDArray[Any]) -> Floats:
    """Finite float32 at full scale 1, from any sample type."""
    if block.dtype.kind == "f":
        return np.where(np.abs(block) < _LARGEST_FLOAT, block, 0).astype(np.float32, copy=False)
    full_scale = 2.0 ** (8 * block.dtype.itemsize - 1)
    samples = block.astype(np.float32) * np.float32(1 / full_scale)
    return samples - np.float32(1) if block.dtype.kind == "u" else samples


def plain_wav(data: bytes) -> Track | None:
    """A short, whole 16-bit WAV, as most clips are. Opening FFmpeg for it would take four times the CPU."""
    with suppress(wave.Error, EOFError, RuntimeError), wave.open(io.BytesIO(data)) as file:
        channels, width, rate_hz, n_samples = file.getparams()[:4]
        is_usual = width == 2 and channels <= 2 and limits.MIN_RATE_HZ <= rate_hz <= limits.MAX_RATE_HZ
        if is_usual and 0 < n_samples <= _PLAIN_SAMPLES:
            pcm = file.readframes(n_samples)
            if len(pcm) == 2 * channels * n_samples:
                return Track(
                    "wav", rate_hz, channels, iter([np.frombuffer(pcm, np.int16).reshape(-1, channels)])
                )
    return None


@contextmanager
def open_track(file: BinaryIO, name: str) -> Iterator[Track]:
    """The first audio track of a file or pipe, decoded as it is read. Messages call it `name`."""
    import av

    reader = _Nameless(file)
    try:
        container = av.open(reader, "r", container_options=_options())
    except (av.FFmpegError, OSError) as error:
        reader.raise_interruption()
        raise _not_audio(name) from error
    with container:
        if not container.streams.audio or container.streams.audio[0].codec_context is None:
            raise _not_audio(name)
        frames = _frames(container, reader, name)
        first = next(frames, None)
        if first is None:
            raise SayagainError("empty_audio", f"{name} holds no samples: record it again")
        rate_hz, channels = first.sample_rate, first.layout.nb_channels
        if not limits.MIN_RATE_HZ <= rate_hz <= limits.MAX_RATE_HZ or channels > limits.MAX_CHANNELS:
            raise SayagainError(
                "unsupported_audio",
                f"{name} has {channels} channel(s) at {rate_hz} Hz: expected at most {limits.MAX_CHANNELS}, "
                f"at {limits.MIN_RATE_HZ} to {limits.MAX_RATE_HZ} Hz",
            )
        blocks = (_block(frame, rate_hz, channels, name) for frame in itertools.chain([first], frames))
        yield Track(_EXTENSIONS[container.format.name.split(",")[0]], rate_hz, channels, blocks)


class _Nameless:
    """Hides a file's name, so that its content alone decides its format, and never waits to fill a buffer."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._read = getattr(file, "read1", file.read)
        self._interruption: KeyboardInterrupt | None = None
        self.seekable, self.tell = file.seekable, file.tell

    def read(self, size: int) -> bytes:
        try:
            return b"" if self._interruption else self._read(size)
        except KeyboardInterrupt as interruption:  # FFmpeg would swallow it and read on, so end the file.
            self._interruption = interruption
            return b""

    def raise_interruption(self) -> None:
        if self._interruption:
            raise self._interruption

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError, ValueError, OverflowError:
            return -1  # FFmpeg tries offsets that a header gives, and copes with a refusal.


def _frames(container: av.container.InputContainer, reader: _Nameless, name: str) -> Iterator[av.AudioFrame]:
    """A recording that was cut off ends in a broken packet, which is dropped. Other damage is an error."""
    import av

    broken = decoded = False
    try:
        for packet in container.demux(container.streams.audio[0]):
            if broken and packet.size:
                raise _not_audio(name)
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                broken = True
                continue
            decoded = decoded or bool(frames)
            yield from frames
    except av.FFmpegError as error:
        raise _not_audio(name) from error
    finally:
        reader.raise_interruption()
    if broken and not decoded:
        raise _not_audio(name)


def _block(frame: av.AudioFrame, rate_hz: int, channels: int, name: str) -> NDArray[Any]:
    if frame.sample_rate != rate_hz or frame.layout.nb_channels != channels:
        raise SayagainError(
            "unsupported_audio", f"{name} changes its rate or channels midway: convert it to WAV"
        )
    if frame.format.name == "s64":  # PyAV has no array for it.
        return np.frombuffer(frame.planes[0], np.int64, frame.samples * channels).reshape(-1, channels)
    samples = frame.to_ndarray()
    return samples.T if frame.format.is_planar else samples.reshape(-1, channels)


def _not_audio(name: str) -> SayagainError:
    return SayagainError(
        "not_audio",
        f"{name} is not an audio file, or is damaged: expected WAV, FLAC, AIFF, MP3, Ogg, Opus, M4A or WebM "
        "(raw PCM is read only as a stream with a stated rate)",
    )
