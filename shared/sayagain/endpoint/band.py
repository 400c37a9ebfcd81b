"""The band that a channel carries, from its sound: a Bluetooth headset gives 3.4 kHz at any sample rate."""

import numpy as np

from sayagain.arrays import Bools, Floats, kernel
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import CENTRE_HZ, EMPHASIS, FILTERS, bands_within

CLIFF_DB = 30.0  # no voice and no room falls so far, for good, within...
CLIFF_BANDS = 4  # ...this many bands
EDGE_DB = 7.0  # a band this far down the cliff is lost
NARROWEST_HZ = 2900
TELEPHONE_HZ = 4200  # a channel that ends below this may also lack its bass...
LOW_EDGE_HZ, LOW_CLIFF_DB = 300, 18.0  # ...below this

_DENSITY = (1 / (FILTERS.sum(axis=1) * EMPHASIS)).astype(np.float32)
_FIRST = bands_within(NARROWEST_HZ)
_BASS_END, _ABOVE_BASS, _ABOVE_BASS_END = np.searchsorted(CENTRE_HZ, [210, LOW_EDGE_HZ, 600]).tolist()


@kernel
def carried(bands: Floats, sounding: Bools, first: int, end: int) -> tuple[int, int]:
    """The lowest and highest frequency in steps `[first, end)` of (n_bands, n_steps) speech and its noise."""
    level = np.empty(len(bands))
    for band in range(len(bands)):
        total = 0.0
        for step in range(first, end):
            total += bands[band, step] * sounding[step]
        level[band] = 10 * np.log10(total * _DENSITY[band] + 1e-30)
    highest_hz = RATE_HZ // 2
    for top in range(_FIRST - 1, len(level) - CLIFF_BANDS - 1):
        shelf = min(level[top - 1], level[top])
        if shelf - max(level[top + 1 + CLIFF_BANDS :]) > CLIFF_DB:
            lost = top
            while level[lost] >= shelf - EDGE_DB:
                lost += 1
            highest_hz = int(CENTRE_HZ[lost]) + 1
            break
    narrow = min(highest_hz, CENTRE_HZ[len(level) - 1]) < TELEPHONE_HZ
    thin = max(level[_ABOVE_BASS:_ABOVE_BASS_END]) - max(level[:_BASS_END]) > LOW_CLIFF_DB
    return LOW_EDGE_HZ if narrow and thin else 0, highest_hz
