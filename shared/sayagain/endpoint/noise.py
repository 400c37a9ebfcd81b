"""The noise round an utterance, as a waveform that each recognizer analyses in its own way."""

import numpy as np

from sayagain.arrays import Floats, Ints, kernel
from sayagain.audio.spectrum import STEP, WINDOW

MAX_STEPS = 50  # a second: more follows a changing noise worse, and costs CPU
MIN_STEPS = 4

_OVERLAP = WINDOW - STEP
_FADE = np.sin(np.pi / 2 * (np.arange(_OVERLAP) + 0.5) / _OVERLAP).astype(np.float32)


@kernel
def _spliced(samples: Floats, steps: Ints, fade: Floats) -> Floats:
    out = np.empty(len(steps) * STEP + _OVERLAP, np.float32)
    for index in range(len(steps)):
        frame, piece = samples[steps[index] * STEP :], out[index * STEP :]
        joint = _OVERLAP if index and steps[index] != steps[index - 1] + 1 else 0
        for at in range(joint):
            piece[at] = piece[at] * fade[_OVERLAP - 1 - at] + frame[at] * fade[at]
        for at in range(joint, WINDOW):
            piece[at] = frame[at]
    return out


def splice(samples: Floats, steps: Ints) -> Floats:
    """Join the frames at the given steps, with an equal-power fade over each gap.

    A bare joint would click, and loud rumble would then spill into every band.
    """
    if not len(steps):
        return np.zeros(MIN_STEPS * STEP + _OVERLAP, np.float32)
    return _spliced(samples, steps if len(steps) >= MIN_STEPS else np.resize(steps, MIN_STEPS), _FADE)
