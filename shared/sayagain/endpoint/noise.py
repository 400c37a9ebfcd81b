"""The noise round an utterance, as a waveform that each recognizer analyses in its own way."""

import numpy as np

from sayagain.arrays import Bools, Floats, Ints, kernel
from sayagain.audio.spectrum import STEP, WINDOW

MAX_STEPS = 50  # a second: more follows a changing noise worse, and costs CPU
MIN_STEPS = 4
GUARD_STEPS = 4  # next to the speech, and too likely to hold some to count as noise
CONTEXT_STEPS = 8  # with less noise than this round the speech, the audio was trimmed

_OVERLAP = WINDOW - STEP
_FADE = np.sin(np.pi / 2 * (np.arange(_OVERLAP) + 0.5) / _OVERLAP).astype(np.float32)


@kernel
def nearest(quiet: Bools, start: int, end: int) -> Bools:
    """Marks the quiet steps nearest the speech, beyond its guard if it can; or none, in trimmed audio."""
    steps, distances, count = np.empty(len(quiet), np.int64), np.empty(len(quiet), np.int64), 0
    for distance in range(1, len(quiet) + 1):
        for step in (start - distance, end - 1 + distance):
            if 0 <= step < len(quiet) and quiet[step]:
                steps[count], distances[count] = step, distance
                count += 1
    chosen, n_chosen = np.zeros(len(quiet), np.bool_), 0
    if count >= CONTEXT_STEPS + GUARD_STEPS:
        guard = min(GUARD_STEPS, distances[count - CONTEXT_STEPS] - 1)
        for index in range(count):
            if distances[index] > guard and n_chosen < MAX_STEPS:
                chosen[steps[index]] = True
                n_chosen += 1
    return chosen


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
