"""A sound as the console shows and plays it.

The decoder and the signal code are large, so a gateway loads them when it first needs them.
"""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response

from sayagain import limits
from sayagain_services.gateway.heavy import in_turn
from sayagain_services.gateway.inputs import FILE_BODY, AudioBody
from sayagain_services.gateway.replies import reply, returns

router = APIRouter(tags=["Recognition"])

MAX_COLUMNS = 400  # of a spectrogram: a longer clip is drawn more coarsely
RANGE_DB = 55  # from a spectrogram's brightest to its darkest

Seconds = Annotated[float, Query(ge=0, le=limits.MAX_CLIP_S, description="Bounds the portrait.")]


class Picture(msgspec.Struct):
    """Each image is a list of columns in order of time, and each column runs upwards, from 0 to 255."""

    duration_s: float
    spectrogram: list[list[int]]
    portrait: list[list[int]]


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

    return await in_turn(convert)


@router.post("/picture", responses=returns(Picture), openapi_extra=FILE_BODY)
async def draw_picture(
    files: AudioBody, start_s: Seconds = 0, end_s: Seconds = limits.MAX_CLIP_S
) -> Response:
    """The mel spectrogram and the autocorrelation portrait of an audio file."""
    return reply(await in_turn(_draw, files[0].content, start_s, end_s))
