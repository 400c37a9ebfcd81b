"""Audio as every later stage takes it."""

from typing import Annotated

import msgspec

from sayagain.arrays import Floats

RATE_HZ = 16_000


class Audio(msgspec.Struct, frozen=True):
    """A whole clip, or the next piece of a stream."""

    samples: Floats  # (n_samples,) finite float32 at RATE_HZ, full scale 1
    bandwidth_hz: int = RATE_HZ // 2  # half the source's rate, if that is lower
    reference: Floats | None = None  # (n_samples,) the second microphone, which hears only the noise


class PcmFormat(msgspec.Struct, frozen=True):
    """Live audio: interleaved signed 16-bit little-endian samples."""

    rate_hz: Annotated[int, msgspec.Meta(ge=8_000, le=192_000)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    noise_channel: Annotated[int, msgspec.Meta(ge=0, le=7)] | None = None  # counted from 0
