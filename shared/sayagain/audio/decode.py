"""A whole clip, in any form that people save it in, becomes `Audio`."""

import io
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import soxr

from sayagain import limits
from sayagain.arrays import Floats
from sayagain.audio.channels import mix_weights, scatter, speech_channels
from sayagain.audio.container import OVERSHOOT, Track, open_track, plain_wav, to_float
from sayagain.audio.files import printable, read_audio
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.errors import SayagainError

_AUDIBLE_OFFSET = 1e-3  # Less is left alone, so that digital silence stays exactly zero.
_CHUNK_VALUES = 1 << 20  # Decoded at a time. A command in any usual form is one chunk.


def decode(source: bytes | Path, noise_channel: int | None = None, *, name: str = "the audio") -> Audio:
    """Decode an audio file's bytes, which messages call `name`, or its path."""
    if isinstance(source, Path):
        name = printable(source)
    return decode_with_extension(read_audio(source), noise_channel, name)[0]


def decode_with_extension(data: bytes, noise_channel: int | None, name: str) -> tuple[Audio, str]:
    """The audio, and the file extension that its format goes by."""
    limits.check_size(name, len(data))
    if not data:
        raise SayagainError("empty_audio", f"{name} is empty: expected an audio file")
    # The mix is known only once all has been seen. Rather than hold every channel, read a long clip twice.
    plain = plain_wav(data)
    with nullcontext(plain) if plain else open_track(io.BytesIO(data), name) as track:
        survey = _Survey(track.channels, noise_channel)
        for chunk in _chunks(track, name):
            survey.add(chunk)
    if len(survey.probes) == 1:
        return _conformed([chunk], survey, track.rate_hz), track.extension
    with open_track(io.BytesIO(data), name) as track:
        return _conformed(_chunks(track, name), survey, track.rate_hz), track.extension


class _Survey:
    """What must be known of a whole clip before any of it is mixed."""

    def __init__(self, channels: int, noise_channel: int | None) -> None:
        self._speech, self._noise_channel = speech_channels(channels, noise_channel), noise_channel
        self._scatter: Floats = np.zeros((len(self._speech),) * 2, np.float32)
        self._sums, self._n_samples, self._peak = np.zeros(channels), 0, 0.0
        self.probes: list[Floats] = []  # a few rows of each chunk

    def add(self, chunk: Floats) -> None:
        self._peak = max(self._peak, float(np.abs(chunk).max()))
        self._sums += [column.sum() for column in chunk.T]
        self._n_samples += len(chunk)
        self.probes.append(chunk[:: len(chunk) // 1024 + 1].copy())
        if len(self._speech) > 1:
            self._scatter = self._scatter + scatter(chunk[:, self._speech])

    def mixes(self) -> list[Floats]:
        """The (n_channels,) weights of the speech, and then of the noise reference if there is one."""
        mixes = np.zeros((1 + (self._noise_channel is not None), len(self._sums)), np.float32)
        mixes[0, self._speech] = mix_weights(self._scatter)
        if self._noise_channel is not None:
            mixes[1, self._noise_channel] = 1
        return list(mixes * np.float32(0.9 / self._peak if self._peak > OVERSHOOT else 1))

    def offset(self, mix: Floats) -> np.float32:
        """The DC offset, which would ring at both ends when resampled."""
        probe = np.sort(np.concatenate(self.probes) @ mix)
        median, mean = probe[len(probe) // 2], self._sums @ mix / self._n_samples
        return np.float32(median if min(abs(median), abs(mean)) > _AUDIBLE_OFFSET else 0)


def _chunks(track: Track, name: str) -> Iterator[Floats]:
    """(n_samples, n_channels) each."""
    blocks, held, room = [], 0, limits.MAX_CLIP_S * track.rate_hz
    for block in track.blocks:
        room -= len(block)
        if room < 0:
            raise SayagainError(
                "too_long",
                f"{name} is longer than the limit of {limits.MAX_CLIP_S} s: "
                "cut it to one command, or use `listen` for a long recording",
            )
        blocks.append(block)
        if (held := held + block.size) > _CHUNK_VALUES:
            yield to_float(np.concatenate(blocks))
            blocks, held = [], 0
    if blocks:
        yield to_float(np.concatenate(blocks))


def _conformed(chunks: Iterable[Floats], survey: _Survey, rate_hz: int) -> Audio:
    mixes = [(mix, survey.offset(mix)) for mix in survey.mixes()]
    mixed = (np.array([_mixed(chunk, mix, offset) for mix, offset in mixes]) for chunk in chunks)
    if rate_hz == RATE_HZ:
        pieces = list(mixed)
    else:
        resampler = soxr.ResampleStream(rate_hz, RATE_HZ, len(mixes))
        pieces = [resampler.resample_chunk(piece.T).T for piece in mixed]
        pieces.append(resampler.resample_chunk(pieces[0].T[:0], last=True).T)
    samples, *reference = np.ascontiguousarray(np.concatenate(pieces, axis=1))
    return Audio(samples, min(rate_hz, RATE_HZ) // 2, *reference)


def _mixed(chunk: Floats, mix: Floats, offset: np.float32) -> Floats:
    """`chunk @ mix - offset`. With so few columns, a matrix product takes several times as long."""
    samples = np.full(len(chunk), -offset, np.float32)
    for channel in np.flatnonzero(mix):
        samples += chunk[:, channel] * mix[channel]
    return samples
