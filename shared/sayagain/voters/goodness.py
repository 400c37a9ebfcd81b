"""What a whitened, squared distance costs on a path, and how well the best path explains what was heard."""

import numpy as np

from sayagain.acoustic.gaussians import N_DIMS
from sayagain.arrays import Floats, Ints
from sayagain.voters.base import Scores

SPREAD = 10.0  # usual distances beyond which the cost bends: less forgives a stray step, and a wrong sound
MIN_SALIENCE = 0.05  # of a step: noise that a masked template matches explains nothing
WORST_STEPS = 5  # about one speech sound
PACE = 0.7  # what is taken from the fit of a word that is e times too long or too short


def cost(distances: Floats, spread: float = SPREAD) -> Floats:
    """0 at the distance that is usual between two takes."""
    costs: Floats = distances * np.float32(1 / (N_DIMS * (1 + spread)))
    costs += np.float32(spread / (1 + spread))
    return np.log(costs, out=costs)


def worst_stretch(values: Floats) -> float:
    """The lowest mean of WORST_STEPS in a row: a rhyme fits a command well in all but one sound."""
    width = min(WORST_STEPS, len(values))
    return float(np.convolve(values, np.ones(width), "valid").min() / width)


def judged(values: Floats, steps: Ints, distances: Floats, noise: Floats, length: int) -> Scores:
    """The best class is usually `length` steps long, and lies at `distances` from these `steps`.

    The first fit is the share of the word's log distance from the noise that the class accounts for: near 1
    for the command and 0 or less for noise. Closeness is a poor sign, since noise makes all words close.
    """
    apart, salience = np.log(np.maximum((distances, noise[steps]), 0) / N_DIMS + 0.1)
    explained = (salience - apart).sum() / np.maximum(salience, MIN_SALIENCE).sum()
    fit = {
        "explained": float(explained - PACE * abs(np.log(len(steps) / length))),
        "worst": worst_stretch(-apart),
    }
    return Scores(values.astype(np.float32), fit, (int(steps[0]), int(steps[-1]) + 1))
