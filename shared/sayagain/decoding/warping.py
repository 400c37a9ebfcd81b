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
        if not len(costs):  # The compiled loops check no bounds.
            raise ValueError("expected at least one step to warp")
        before, weights = _cost_before(len(costs), outside), np.array(moves, np.float32)
        table = _fill(costs, self._place, before, weights)
        return Warp(
            *_best_stops(table, self.lasts, before, outside is not None), self, costs, table, before, weights
        )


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
        return inside.nonzero()[0], columns[inside]


@kernel
def _cost_before(n_steps: int, outside: Floats | None) -> Floats:
    """(n_steps + 1,) what it costs to let so many steps pass before a template begins."""
    before = np.zeros(n_steps + 1, np.float32)
    for time in range(n_steps):
        before[time + 1] = FAR if outside is None else before[time] + outside[time]
    return before


@kernel
def _best_stops(table: Floats, lasts: Ints, before: Floats, anywhere: bool) -> tuple[Floats, Ints]:
    """Each template's least total, and the step at which it then ends: `anywhere`, or at the last."""
    totals, stops = np.full(len(lasts), 2 * FAR, np.float32), np.zeros(len(lasts), np.int64)
    for time in range(0 if anywhere else len(table) - 2, len(table) - 1):
        after = before[-1] - before[time + 1] if anywhere else np.float32(0)
        for template, last in enumerate(lasts):
            total = table[time + 1, last + LANES] + after
            if total < totals[template]:
                totals[template], stops[template] = total, time
    return totals, stops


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
