"""Dynamic programming against many templates at once: time warping and edit distance are one recurrence.

    D[t, j] = min(D[t-1, j-1] + c,  D[t-1, j] + u c + stay,  D[t, j-1] + v c + skip),  c = costs[t, j]

With shares `u` and `v` of 1 this is Sakoe and Chiba's DTW; with 0 it is Levenshtein's distance. Each cell
waits for its neighbour, so one template cannot use the processor's vector instructions. Eight abreast can.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sayagain.arrays import Bools, Floats, Ints, kernel

LANES = 8
FAR = 1e30  # not infinity, which the compiled loops may assume away


class Moves(NamedTuple):
    stay: float = 0.0  # the next step, on the same row of the template: an insertion
    skip: float = 0.0  # the same step, on the next row: a deletion
    stay_share: float = 1.0
    skip_share: float = 1.0


PLAIN = Moves()


class Lanes:
    """Templates of these sizes, queued in LANES lanes. Column `c` follows column `c - LANES`."""

    def __init__(self, sizes: Ints) -> None:
        filled, self.firsts = [0] * LANES, np.empty(len(sizes), np.int64)
        for template in np.argsort(-sizes, kind="stable"):
            lane = filled.index(min(filled))
            self.firsts[template] = filled[lane] * LANES + lane
            filled[lane] += int(sizes[template])
        self.lasts = self.firsts + LANES * (sizes - 1)
        place = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        self.columns = np.repeat(self.firsts, sizes) + LANES * place
        """(n_rows,) the column of each row of the templates, joined end to end."""
        self.rows = np.arange(max(filled) * LANES) % len(place)
        """(n_columns,) the row in each column. Spare columns repeat some row, and count for nothing."""
        self.rows[self.columns] = np.arange(len(place))
        self._place = np.zeros(len(self.rows), np.float32)
        self._place[self.columns] = place

    def warp(self, costs: Floats, outside: Floats | None = None, moves: Moves = PLAIN) -> Warp:
        """`costs` is (n_steps, n_columns). A step before or after the template costs `outside`, if given."""
        edges = np.full((2, len(costs) + 1), FAR, np.float32)
        edges[0, 0] = edges[1, -1] = 0
        if outside is not None:
            np.cumsum(outside, out=edges[0, 1:])
            edges[1] = edges[0, -1] - edges[0]
        weights = np.array(moves, np.float32)
        table = _fill(costs, self._place, edges[0], weights)
        ended = table[1:, self.lasts + LANES] + edges[1, 1:, None]
        return Warp(ended.min(axis=0), ended.argmin(axis=0), self, costs, table, edges[0], weights)


@dataclass(frozen=True)
class Warp:
    totals: Floats  # (n_templates,) the cost of each one's best path
    _stops: Ints
    _lanes: Lanes
    _costs: Floats
    _table: Floats
    _before: Floats
    _moves: Floats

    def paths(self, templates: slice = slice(None)) -> Ints:
        """(n_templates, n_steps) the column that each step is matched with, or -1 outside the word."""
        ends = self._lanes.firsts[templates], self._lanes.lasts[templates], self._stops[templates]
        return _trace(self._table, self._costs, self._before, self._moves, *ends)

    def path(self, template: int) -> tuple[Ints, Ints]:
        """The steps of the word, and the column of each."""
        (columns,) = self.paths(slice(template, template + 1))
        inside: Bools = columns >= 0
        return np.flatnonzero(inside), columns[inside]


@kernel
def _fill(costs: Floats, place: Floats, before: Floats, moves: Floats) -> Floats:
    stay, skip, stay_share, skip_share = moves[0], moves[1], moves[2], moves[3]
    table = np.empty((len(costs) + 1, len(place) + LANES), np.float32)
    table[:, :LANES] = FAR
    for c in range(len(place)):  # Only an edit can drop a template's rows before the first step.
        table[0, c + LANES] = (place[c] + 1) * skip if skip_share == 0 else FAR
    for time in range(len(costs)):
        cost, old, new = costs[time], table[time], table[time + 1]
        entered, dropped = before[time], before[time + 1]
        for c in range(len(place)):
            diagonal, below, first = old[c], new[c], place[c] == 0
            diagonal, below = (entered if first else diagonal), (dropped if first else below)
            stayed = old[c + LANES] + stay_share * cost[c] + stay
            new[c + LANES] = min(min(diagonal + cost[c], stayed), below + (skip_share * cost[c] + skip))
    return table


@kernel
def _trace(
    table: Floats, costs: Floats, before: Floats, moves: Floats, firsts: Ints, lasts: Ints, stops: Ints
) -> Ints:
    stay, skip, stay_share, skip_share = moves[0], moves[1], moves[2], moves[3]
    paths = np.full((len(firsts), len(costs)), -1, np.int64)
    for template in range(len(firsts)):
        time, c = stops[template], lasts[template]
        while time >= 0 and c >= firsts[template]:
            paths[template, time] = c
            first, cost = c == firsts[template], costs[time, c]
            diagonal = (before[time] if first else table[time, c]) + cost
            stayed = table[time, c + LANES] + stay_share * cost + stay
            skipped = (before[time + 1] if first else table[time + 1, c]) + skip_share * cost + skip
            if diagonal <= min(stayed, skipped):
                time, c = time - 1, c - LANES
            elif stayed <= skipped:
                time -= 1
            else:
                c -= LANES
    return paths
