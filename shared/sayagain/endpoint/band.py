"""The band that a channel carries, from its sound: a Bluetooth headset gives 3.4 kHz at any sample rate."""

import numpy as np

from sayagain.arrays import Floats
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
_BASS, _ABOVE_BASS = CENTRE_HZ < 210, (CENTRE_HZ > LOW_EDGE_HZ) & (CENTRE_HZ < 600)


def carried(mel: Floats) -> tuple[int, int]:
    """The lowest and highest frequency in (n_steps, n_bands) of speech and its noise."""
    density = mel.mean(axis=0) * _DENSITY[: mel.shape[1]] + 1e-30
    level = 10 * np.log10(density)
    shelf = np.minimum(level[_FIRST - 1 :], level[_FIRST - 2 : -1])[: -CLIFF_BANDS - 1]
    beyond = np.maximum.accumulate(level[::-1])[::-1][_FIRST + CLIFF_BANDS :]
    highest_hz = RATE_HZ // 2
    if len(cliffs := np.flatnonzero(shelf - beyond > CLIFF_DB)):
        top = _FIRST - 1 + int(cliffs[0])
        lost = top + int((level[top:] < shelf[cliffs[0]] - EDGE_DB).argmax())
        highest_hz = int(CENTRE_HZ[lost]) + 1
    narrow = min(highest_hz, CENTRE_HZ[len(level) - 1]) < TELEPHONE_HZ
    thin = level[_ABOVE_BASS[: len(level)]].max() - level[_BASS[: len(level)]].max() > LOW_CLIFF_DB
    return LOW_EDGE_HZ if narrow and thin else 0, highest_hz
