"""The loud stretches of a take. Unlike the endpoint stage, this sees a whole recording made to be learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from sayagain.arrays import Floats
from sayagain.audio.signal import STEP_S, Audio
from sayagain.audio.spectrum import STEP, VOICE_BAND, bands_within, mel_power

SMOOTH_STEPS = 4
PADDING_DB = 80  # this far below the peak is digital silence, which says nothing of the background
ABOVE_BACKGROUND_DB = 6
BELOW_PEAK_DB = 28  # fainter is echo and breath
WEAKEST_DB = 15  # a burst whose own peak is further below the take's is a click or someone else
SHORTEST_STEPS = 6  # after smoothing
PAUSE_STEPS = 10  # a shorter gap is the closure of a consonant


@dataclass
class Bursts:
    mel: Floats  # (n_steps, n_bands)

    @classmethod
    def of(cls, audio: Audio, bandwidth_hz: int | None = None) -> Bursts:
        samples = np.pad(audio.samples, (0, max(0, 2 * SMOOTH_STEPS * STEP - len(audio.samples))))
        return cls(mel_power(samples, STEP)[:, : bands_within(bandwidth_hz or audio.bandwidth_hz)])

    @cached_property
    def level_db(self) -> Floats:
        """(n_steps,) of the voice band, with 0 at the peak."""
        power = ndimage.uniform_filter1d(self.mel @ VOICE_BAND[: self.mel.shape[1]], SMOOTH_STEPS).clip(1e-20)
        level: Floats = 10 * np.log10(power / power.max())
        return level

    @property
    def sounding_s(self) -> float:
        return np.count_nonzero(self.level_db > -PADDING_DB) * STEP_S

    def rise_db(self, percentile: float) -> float:
        """How far the peak stands above this percentile of the level."""
        return -float(np.percentile(self.level_db[self.level_db > -PADDING_DB], percentile))

    @cached_property
    def spans(self) -> list[slice]:
        """The steps of each burst, in order. With none, the take is one."""
        loud = self.level_db > max(ABOVE_BACKGROUND_DB - self.rise_db(15), -BELOW_PEAK_DB)
        joined = ndimage.binary_closing(np.pad(loud, PAUSE_STEPS), np.ones(PAUSE_STEPS))
        runs = (run for (run,) in ndimage.find_objects(ndimage.label(joined[PAUSE_STEPS:-PAUSE_STEPS])[0]))
        kept = [
            r for r in runs if r.stop - r.start >= SHORTEST_STEPS and self.level_db[r].max() > -WEAKEST_DB
        ]
        return kept or [slice(0, len(self.mel))]

    @property
    def whole(self) -> slice:
        return slice(self.spans[0].start, self.spans[-1].stop)


def seconds(steps: slice) -> float:
    return float((steps.stop - steps.start) * STEP_S)
