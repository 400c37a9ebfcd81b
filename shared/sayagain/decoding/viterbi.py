"""Left-to-right chains of states, one for each class, with noise before and after the word.

Emissions are `(n_steps, n_states)` log-likelihoods less that of the noise, so a step outside the word
scores 0 and the word may start and end anywhere. A path must run from a chain's first state to its last.
"""

import numpy as np

from sayagain.arrays import Floats, Ints, kernel

NEVER = -1e30  # not infinity, which the compiled loops may assume away
USUAL_MOVES = np.array([0.38, 0.52, 0.10])  # stay, step, skip: at 25 ms a state and 20 ms a step

TEMPLATE_MOVES = np.array([0.2, 0.6, 0.2])  # the same, for a template with a row every 20 ms

_POINTS = 64  # of the table, for each unit of the difference
_LOG_ADD = np.log1p(np.exp(-np.arange(20 * _POINTS) / _POINTS))


class Chains:
    """`moves[k, s]` is the log-probability of reaching state `s` from state `s - k`, for k of 0, 1 and 2."""

    def __init__(self, sizes: Ints, moves: Floats) -> None:
        self.sizes, self.ends = sizes, np.cumsum(sizes, dtype=np.int64)
        self.starts = self.ends - sizes
        place = np.arange(self.ends[-1]) - np.repeat(self.starts, sizes)
        inside = place >= np.arange(3)[:, None]
        self.moves = np.where(inside, np.reshape(moves, (3, -1)), NEVER).astype(np.float32)
        self._entry = np.where(place == 0, 0, NEVER).astype(np.float32)

    def viterbi(self, emissions: Floats) -> Floats:
        """(n_classes,) score of each chain's best path."""
        return _finite(_viterbi(emissions, self.moves, self._entry, self.ends))

    def forward(self, emissions: Floats) -> Floats:
        """(n_classes,) log of the summed probability of all of each chain's paths."""
        return _finite(_forward(emissions, self.moves, self._entry, self.ends))

    def path(self, emissions: Floats, chain: int) -> tuple[int, Ints]:
        """The step at which one chain's best path starts, and its state, as a column, at each step."""
        first, end = int(self.starts[chain]), int(self.ends[chain])
        start, states = _trace(emissions, self.moves, first, end)
        return start, states + first


@kernel
def _finite(scores: Floats) -> Floats:
    """A chain too long for the utterance has no path: it ranks just below all that have one."""
    lowest = 0.0
    for score in scores:
        lowest = min(lowest, score) if score > NEVER / 2 else lowest
    for chain, score in enumerate(scores):
        scores[chain] = score if score > NEVER / 2 else lowest - 100
    return scores


@kernel
def _viterbi(emissions: Floats, moves: Floats, entry: Floats, ends: Ints) -> Floats:
    n_states = len(entry)
    old, new = np.full(n_states + 2, NEVER, np.float32), np.full(n_states + 2, NEVER, np.float32)
    best = np.full(len(ends), NEVER, np.float32)
    stay, step, skip = moves[0], moves[1], moves[2]
    for time in range(len(emissions)):
        emitted = emissions[time]
        for s in range(n_states):
            moved = max(old[s + 1] + step[s], old[s] + skip[s])
            new[s + 2] = emitted[s] + max(max(old[s + 2] + stay[s], entry[s]), moved)
        for chain in range(len(ends)):
            best[chain] = max(best[chain], new[ends[chain] + 1])
        old, new = new, old
    return best


@kernel
def _log_add(one: float, other: float) -> float:
    """ln(e^one + e^other), to within 1e-5, at a fraction of the cost of the exponential and logarithm."""
    place = min(abs(one - other) * _POINTS, len(_LOG_ADD) - 2.0)
    low = np.uint32(place)
    return float(max(one, other) + _LOG_ADD[low] + (place - low) * (_LOG_ADD[low + 1] - _LOG_ADD[low]))


@kernel
def _forward(emissions: Floats, moves: Floats, entry: Floats, ends: Ints) -> Floats:
    alpha, total = np.full(len(entry) + 2, NEVER), np.full(len(ends), NEVER)
    for time in range(len(emissions)):
        for s in range(len(entry) - 1, -1, -1):
            moved = max(entry[s], _log_add(alpha[s + 1] + moves[1, s], alpha[s] + moves[2, s]))
            alpha[s + 2] = emissions[time, s] + _log_add(alpha[s + 2] + moves[0, s], moved)
        for chain in range(len(ends)):
            total[chain] = _log_add(total[chain], alpha[ends[chain] + 1])
    return total.astype(np.float32)


@kernel
def _trace(emissions: Floats, moves: Floats, first: int, end: int) -> tuple[int, Ints]:
    n_steps, n_states = len(emissions), end - first
    score = np.full(n_states, NEVER)
    came = np.empty((n_steps, n_states), np.int8)
    best, stop = NEVER / 2, -1
    for time in range(n_steps):
        for s in range(n_states - 1, -1, -1):
            top, move = (0.0 if s == 0 else NEVER), -1
            for back in range(min(s, 2) + 1):
                if score[s - back] + moves[back, first + s] > top:
                    top, move = score[s - back] + moves[back, first + s], back
            score[s], came[time, s] = top + emissions[time, first + s], move
        if score[-1] > best:
            best, stop = score[-1], time
    if stop < 0:  # Too few steps for the chain: spread its states over them.
        return 0, np.arange(n_steps) * n_states // n_steps
    states = np.empty(stop + 1, np.int64)
    time, s = stop, n_states - 1
    while came[time, s] >= 0:
        states[time] = s
        s -= came[time, s]
        time -= 1
    states[time] = s
    return time, states[time:]
