"""What a whitened, squared distance costs on a path, and how well the best path explains what was heard."""

import math

import numpy as np

from sayagain.acoustic.gaussians import N_DIMS
from sayagain.arrays import Floats, Ints, kernel
from sayagain.voters.base import Scores

SPREAD = 10.0  # usual distances beyond which the cost bends: less forgives a stray step, and a wrong sound
MIN_SALIENCE = 0.05  # of a step: noise that a masked template matches explains nothing
WORST_STEPS = 5  # about one speech sound
PACE = 0.7  # what is taken from the fit of a word that is e times too long or too short
HALT_STEPS, HALT_SALIENCE = 15, 0.7  # so long and so like the noise is a halt, and not a slower pace


def cost(distances: Floats, spread: float = SPREAD) -> Floats:
    """0 at the distance that is usual between two takes."""
    costs: Floats = distances * (1 / (N_DIMS * (1 + spread)))
    costs += spread / (1 + spread)
    return np.log(costs, out=costs)


@kernel
def worst_stretch(values: Floats) -> float:
    """The lowest mean of WORST_STEPS in a row: a rhyme fits a command well in all but one sound."""
    width, lowest = min(WORST_STEPS, len(values)), 1e30
    for start in range(len(values) - width + 1):
        total = 0.0
        for step in range(start, start + width):
            total += values[step]
        lowest = min(lowest, total)
    return lowest / width


def judged(values: Floats, steps: Ints, distances: Floats, noise: Floats, length: int) -> Scores:
    """The best class is usually `length` steps long, and lies at `distances` from these `steps`.

    The first fit is the share of the word's log distance from the noise that the class accounts for: near 1
    for the command and 0 or less for noise. Closeness is a poor sign, since noise makes all words close.
    """
    explained, worst, halt = _explained(steps, distances, noise)
    spoken = max(len(steps) - halt, min(len(steps), length)) if halt >= HALT_STEPS else len(steps)
    fit = {"explained": explained - PACE * abs(math.log(spoken / length)), "worst": worst}
    return Scores(values.astype(np.float32), fit, (int(steps[0]), int(steps[-1]) + 1))


@kernel
def _explained(steps: Ints, distances: Floats, noise: Floats) -> tuple[float, float, int]:
    """The share that is accounted for, the closeness of the worst stretch, and the longest silence."""
    closeness, accounted, whole = np.empty(len(steps), np.float32), 0.0, 0.0
    silence = longest = 0
    for index, step in enumerate(steps):
        closeness[index] = -np.log(max(distances[index], 0) / N_DIMS + 0.1)
        salience = np.log(max(noise[step], 0) / N_DIMS + 0.1)
        accounted += salience + closeness[index]
        whole += max(salience, MIN_SALIENCE)
        silence = silence + 1 if salience < HALT_SALIENCE else 0
        longest = max(longest, silence)
    return accounted / whole, worst_stretch(closeness), longest
