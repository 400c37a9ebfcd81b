"""One clip in each form that people save audio in. libsndfile and the ffmpeg program write them."""

import io
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_wav
from tests.support.tools import require

Form = Callable[[Sequence[np.ndarray]], list[bytes]]


def save(samples: np.ndarray, rate_hz: int = RATE_HZ, form: str = "WAV", subtype: str = "PCM_16") -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, soxr.resample(samples, RATE_HZ, rate_hz), rate_hz, subtype, format=form)
    return buffer.getvalue()


def _saved(*how) -> Form:
    return lambda clips: [save(clip, *how) for clip in clips]


def _changed(change: Callable[[np.ndarray], np.ndarray], *how) -> Form:
    return lambda clips: [save(change(clip), *how) for clip in clips]


def _encoded(extension: str, options: str) -> Form:
    """One ffmpeg process for all the clips, since starting it takes longer than encoding."""

    def encode(clips: Sequence[np.ndarray]) -> list[bytes]:
        with tempfile.TemporaryDirectory() as folder:
            inputs, outputs = [], []
            for number, clip in enumerate(clips):
                Path(folder, f"{number}.in.wav").write_bytes(to_wav(clip))
                inputs += ["-max_probe_packets", "1", "-i", f"{number}.in.wav"]
                outputs += ["-map", f"{number}:a", *options.split(), f"{number}.{extension}"]
            subprocess.run(
                [require("ffmpeg"), "-nostdin", "-v", "error", *inputs, *outputs], cwd=folder, check=True
            )
            return [Path(folder, f"{number}.{extension}").read_bytes() for number in range(len(clips))]

    return encode


def _piped(length: bytes) -> Form:
    """A program that writes to a pipe cannot go back to fill in the lengths."""
    return lambda clips: [wav[:4] + length + wav[8:40] + length + wav[44:] for wav in map(to_wav, clips)]


def _hiss(like: np.ndarray) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 3e-4, len(like)).astype(np.float32)


def _peak(clip: np.ndarray, level: float) -> np.ndarray:
    return clip * (level / np.abs(clip).max())


LOSSLESS: dict[str, Form] = {
    "WAV 24-bit": _saved(RATE_HZ, "WAV", "PCM_24"),
    "WAV 32-bit": _saved(RATE_HZ, "WAV", "PCM_32"),
    "WAV float": _saved(RATE_HZ, "WAV", "FLOAT"),
    "WAV double": _saved(RATE_HZ, "WAV", "DOUBLE"),
    "WAV extensible": _saved(RATE_HZ, "WAVEX", "PCM_24"),
    "RF64": _saved(RATE_HZ, "RF64"),
    "FLAC": _saved(RATE_HZ, "FLAC"),
    "AIFF": _saved(RATE_HZ, "AIFF"),
    "piped WAV, length 0": _piped(b"\0\0\0\0"),
    "piped WAV, length unknown": _piped(b"\xff\xff\xff\xff"),
    "piped WAV, length 2 GB": _piped(b"\x00\xf0\xff\x7f"),
    "stereo": _changed(lambda x: np.stack([x, x], axis=1)),
    "left only": _changed(lambda x: np.stack([x, 0 * x], axis=1)),
    "right only": _changed(lambda x: np.stack([_hiss(x), x], axis=1)),
    "opposite phase": _changed(lambda x: np.stack([x, -x], axis=1)),
    "eight channels": _changed(lambda x: np.stack([x] * 8, axis=1), RATE_HZ, "FLAC"),
}
FORMS: dict[str, Form] = {
    **LOSSLESS,
    "WAV 8-bit": _changed(lambda x: _peak(x, 0.7), RATE_HZ, "WAV", "PCM_U8"),
    "WAV mu-law": _saved(8_000, "WAV", "ULAW"),
    "WAV A-law": _saved(8_000, "WAV", "ALAW"),
    **{f"{rate_hz} Hz": _saved(rate_hz) for rate_hz in (8_000, 11_025, 22_050, 44_100, 48_000, 96_000)},
    "MP3": _encoded("mp3", "-ar 44100 -ac 2 -b:a 128k"),
    "Ogg Vorbis": _encoded("ogg", "-c:a libvorbis"),
    "Opus": _encoded("opus", "-b:a 32k"),
    "M4A": _encoded("m4a", "-ar 44100 -b:a 64k"),
    "WebM": _encoded("webm", "-c:a libopus -live 1"),
    "DC offset": _changed(lambda x: _peak(x, 0.6) + 0.25, 44_100),
    "very quiet": _changed(lambda x: _peak(x, 0.005)),
    "clipped": _changed(lambda x: _peak(x, 4).clip(-1, 1)),
    "float at 16-bit scale": _changed(lambda x: x * 32768, RATE_HZ, "WAV", "FLOAT"),
}
