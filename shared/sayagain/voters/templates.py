"""The five ways of Jeoung, Ko and Lee (1991) to make a command's reference pattern from its takes.

A take is (n_steps, n) features. `white` (n, n_dims) takes them to where distance is Euclidean.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from sayagain.acoustic.gaussians import squared_distances
from sayagain.arrays import Floats
from sayagain.decoding.warping import Lanes, Moves
from sayagain.methods import Template

PENALTY = 30.0  # for a warp, about one step's squared distance: without it, paths chase chance likenesses
MAX_CLUSTERS = 3  # scoring time grows with them
OUTLIER = 1.15  # a take this many times further from its cluster's mean than is usual starts another


def stretched(take: Floats, length: int) -> Floats:
    """Linear time normalization, interpolating between steps."""
    at = np.linspace(0, len(take) - 1, length)
    below, part = at.astype(int), (at % 1).astype(np.float32)[:, None]
    return np.asarray((1 - part) * take[below] + part * take[np.minimum(below + 1, len(take) - 1)])


def most_average(takes: Sequence[Floats]) -> Floats:
    """The take whose length is nearest the mean."""
    lengths = np.array([len(take) for take in takes])
    return takes[int(np.abs(lengths - lengths.mean()).argmin())]


def warped(takes: Sequence[Floats], reference: Floats, white: Floats, penalty: float = PENALTY) -> Floats:
    """(n_takes, len(reference), n): each take's step on its best path, for each step of the reference."""
    lanes = Lanes(np.array([len(take) for take in takes]))
    steps = np.concatenate(takes)[lanes.rows]
    distances = squared_distances(reference @ white, steps @ white)
    return steps[lanes.warp(distances, moves=Moves(penalty, penalty)).paths()]


def linear_average(takes: Sequence[Floats]) -> Floats:
    length = round(sum(map(len, takes)) / len(takes))
    return np.asarray(np.mean([stretched(take, length) for take in takes], axis=0))


def dynamic_average(takes: Sequence[Floats], white: Floats) -> Floats:
    """One take after another is averaged in, so the last counts for half."""
    average = start = most_average(takes)
    for take in takes:
        if take is not start:
            average = (average + warped([take], average, white)[0]) / 2
    return average


def clusters(takes: Sequence[Floats], white: Floats) -> list[Floats]:
    """The linear average of the takes that lie near it; those that do not are clustered again."""
    found: list[Floats] = []
    while takes and len(found) < MAX_CLUSTERS:
        centre = linear_average(takes)
        distortion = np.square((warped(takes, centre, white) - centre) @ white).mean(axis=(1, 2))
        near = distortion <= OUTLIER * np.median(distortion)
        found.append(linear_average(list(compress(takes, near))))
        takes = list(compress(takes, ~near))
    return found


def build(method: Template, takes: Sequence[Floats], white: Floats) -> list[Floats]:
    """A command's templates: one, unless by clustering."""
    match method:
        case "one_take":
            return [takes[0]]
        case "linear":
            return [linear_average(takes)]
        case "dynamic":
            return [dynamic_average(takes, white)]
        case "clustering":
            return clusters(takes, white)
        case "modified":
            return [warped(takes, most_average(takes), white).mean(axis=0)]


def residuals(aligned: Floats) -> Floats:
    """From (n_takes, n_steps, n): how far each take lies from the mean of the others. None, for one take."""
    count = len(aligned)
    apart = (aligned - aligned.mean(axis=0)) * np.float32(count / max(count - 1, 1))
    return np.asarray(apart[: count if count > 1 else 0].reshape(-1, aligned.shape[2]))
