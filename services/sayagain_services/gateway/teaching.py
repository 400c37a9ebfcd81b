"""What the console shows of a sound: pictures of it, and whether it would make an odd take.

Only these routes need the decoder and the signal code, which a gateway loads when they are first called.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from sayagain import limits
from sayagain.result import ADVICE, Result
from sayagain.settings import IGNORE
from sayagain.vocabulary.names import clean_name
from sayagain_services.gateway.inputs import FILE_BODY, AudioBody, Command, Vocab, client_of
from sayagain_services.gateway.replies import reply, returns

router = APIRouter(tags=["Teaching"])

MAX_COLUMNS = 400  # of a spectrogram: a longer clip is drawn more coarsely
RANGE_DB = 55  # from a spectrogram's brightest to its darkest

_signal_thread = ThreadPoolExecutor(1)  # One clip at a time bounds the memory, and leaves live audio its CPU.

Seconds = Annotated[float, Query(ge=0, le=limits.MAX_CLIP_S, description="Bounds the portrait.")]


class Picture(msgspec.Struct):
    """Each image is a list of columns in order of time, and each column runs upwards, from 0 to 255."""

    duration_s: float
    spectrogram: list[list[int]]
    portrait: list[list[int]]


class Check(msgspec.Struct):
    """`odd` says what is odd about the take, or is null."""

    odd: str | None


def _draw(file: bytes, start_s: float, end_s: float) -> Picture:
    import numpy as np

    from sayagain.arrays import Floats
    from sayagain.audio.decode import decode
    from sayagain.audio.signal import RATE_HZ
    from sayagain.audio.spectrum import HOP, WINDOW, mel_power
    from sayagain.voters.ccp import portrait

    def shades(image: Floats, darkest: float, brightest: float) -> list[list[int]]:
        columns: list[list[int]] = np.interp(image, [darkest, brightest], [0, 255]).astype(int).tolist()
        return columns

    samples = decode(file).samples
    level_db = 10 * np.log10(mel_power(samples, max(HOP, len(samples) // MAX_COLUMNS)) + 1e-20)
    top_db = level_db.max(initial=-100)
    speech = samples[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]
    rows = portrait(speech) if len(speech) >= 2 * WINDOW and speech.any() else np.zeros((0, 0))
    return Picture(
        len(samples) / RATE_HZ,
        shades(level_db, top_db - RANGE_DB, top_db),
        shades(rows, *np.percentile(rows, [2, 98])) if rows.size else [],
    )


async def playable(file: bytes) -> bytes:
    """A take as WAV: browsers play fewer formats than can be enrolled."""

    def convert() -> bytes:
        from sayagain.audio.decode import decode
        from sayagain.audio.wav import to_wav

        return to_wav(decode(file).samples)

    return await asyncio.wrap_future(_signal_thread.submit(convert))


def oddity(result: Result, command: str, n_takes: int) -> str | None:
    """Judge a new take by what the model, which has `n_takes` of its command, makes of it."""
    if result.command not in (None, command):
        return f'it sounds like "{result.command}"'
    # One take says too little of how a command varies, and sounds to ignore need not be alike.
    if n_takes < 2 or command == IGNORE or result.best is None:
        return None
    if result.reason == "too_long":
        return "it is much longer than the other takes"
    if result.best != command or result.reason in ("unknown_word", "ignored"):
        return "it does not sound like the other takes"
    return None


@router.post("/vocabularies/{vocab}/check", responses=returns(Check), openapi_extra=FILE_BODY)
async def check_take(request: Request, vocab: Vocab, command: Command, files: AudioBody) -> Response:
    """Compare a take with those enrolled, before adding it. Nothing is stored, and no outlet hears of it."""
    client, command = client_of(request), clean_name(command)
    result = await client.recognize(vocab, files[0].content, private=True)
    if result.error:  # There is no model yet, or the file is bad, which adding it will say.
        return reply(Check(None))
    return reply(
        Check(oddity(result, command, len((await client.describe(vocab)).commands.get(command, ()))))
    )


@router.post("/picture", responses=returns(Picture), openapi_extra=FILE_BODY)
async def draw_picture(
    files: AudioBody, start_s: Seconds = 0, end_s: Seconds = limits.MAX_CLIP_S
) -> Response:
    """The mel spectrogram and the autocorrelation portrait of an audio file."""
    return reply(await asyncio.wrap_future(_signal_thread.submit(_draw, files[0].content, start_s, end_s)))


@router.get("/advice", responses=returns(dict[str, str]))
async def advice() -> Response:
    """A sentence for each `reason` and warning of a result."""
    return reply(ADVICE)
