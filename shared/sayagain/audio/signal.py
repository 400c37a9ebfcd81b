"""Audio as every later stage takes it."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from sayagain.arrays import Floats

RATE_HZ = 16_000
STEP_S = 0.02  # detectors and recognizers lose nothing at this pace, and work half as much as at 10 ms


class Audio(msgspec.Struct, frozen=True):
    """A whole clip, or the next piece of a stream."""

    samples: Floats  # (n_samples,) finite float32 at RATE_HZ, full scale 1
    bandwidth_hz: int = RATE_HZ // 2  # half the source's rate, if that is lower
    reference: Floats | None = None  # (n_samples,) the second microphone, which hears only the noise

    @classmethod
    def join(cls, pieces: Sequence[Audio]) -> Audio:
        if len(pieces) == 1:
            return pieces[0]
        references = [piece.reference for piece in pieces if piece.reference is not None]
        samples = np.concatenate([piece.samples for piece in pieces])
        return cls(samples, pieces[-1].bandwidth_hz, np.concatenate(references) if references else None)

    def part(self, piece: slice) -> Audio:
        reference = None if self.reference is None else self.reference[piece]
        return Audio(self.samples[piece], self.bandwidth_hz, reference)


class PcmFormat(msgspec.Struct, frozen=True):
    """Live audio: interleaved signed 16-bit little-endian samples."""

    rate_hz: Annotated[int, msgspec.Meta(ge=8_000, le=192_000)]
    channels: Annotated[int, msgspec.Meta(ge=1, le=8)] = 1
    noise_channel: Annotated[int, msgspec.Meta(ge=0, le=7)] | None = None  # counted from 0
