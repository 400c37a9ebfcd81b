"""Short sounds for feedback, so that a profile needs no files."""

import numpy as np

from sayagain.acting.profile import Tone
from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ

_NOTES_HZ: dict[Tone, tuple[int, ...]] = {
    "rising": (880, 1320),
    "falling": (1320, 880),
    "tick": (1760,),
    "buzz": (330, 330, 330),
}
_NOTE_S = 0.07


def tone(name: Tone) -> Floats:
    time_s = np.arange(round(_NOTE_S * RATE_HZ)) / RATE_HZ
    envelope = 0.3 * np.sin(np.pi * time_s / _NOTE_S)
    notes = [envelope * np.sin(2 * np.pi * hz * time_s) for hz in _NOTES_HZ[name]]
    return np.concatenate(notes, dtype=np.float32)
