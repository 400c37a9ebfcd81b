"""Viterbi over a graph whose arcs are words: the best word strings, with their times.

Emissions are as in `viterbi.py`, so noise scores 0, and any amount of it may lie before, between and after
the words. One sweep forwards and one backwards give the best path through every arc,
so each word's nearest rivals cost no further search.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sayagain.arrays import Bools, Floats, Ints, kernel
from sayagain.decoding.viterbi import NEVER, Chains

EDGE_STATES = 3  # at most so many of a word's first or last states are swallowed by its neighbour...
EDGE_SHARE = 0.2  # ...and at most this share of them


class Arcs(NamedTuple):
    """A graph that starts at node 0. It may have cycles."""

    sources: Ints
    targets: Ints
    chains: Ints  # the word that each arc stands for
    finals: Bools  # for each node


class Step(NamedTuple):
    """One word of a path."""

    arc: int
    start: int
    end: int  # the step after its last
    score: float


class Path(NamedTuple):
    score: float
    steps: list[Step]


class _Trellis(NamedTuple):
    """Row `t` describes the best path that explains the first `t` steps and has reached each node."""

    scores: Floats  # (n_steps + 1, n_nodes)
    arcs: Ints  # the same shape: its last word, or -1 if it has none
    starts: Ints  # and that word's steps
    ends: Ints
    through: Floats  # (n_arcs,) the best whole path through each arc, if what lies ahead was given
    spans: Ints  # (n_arcs, 2) the arc's steps on that path


class _Network(NamedTuple):
    """The states of every arc, end to end."""

    columns: Ints  # (n_states,) of the emissions
    moves: Floats  # (3, n_states), as in `Chains`
    entry: Floats  # (n_states,) log-probability of starting the word there
    leave: Floats
    bounds: Ints  # (n_arcs + 1,) where each arc's states start
    sources: Ints
    targets: Ints

    def reversed(self) -> _Network:
        moves = np.array([np.roll(row[::-1], k) for k, row in enumerate(self.moves)])
        return _Network(
            columns=self.columns[::-1].copy(),
            moves=moves,
            entry=self.leave[::-1].copy(),
            leave=self.entry[::-1].copy(),
            bounds=self.bounds[-1] - self.bounds[::-1],
            sources=self.targets[::-1].copy(),
            targets=self.sources[::-1].copy(),
        )


class Search:
    """Each word costs `word_penalty`, and each state that is missing from its edges `edge_penalty`."""

    def __init__(self, chains: Chains, arcs: Arcs, word_penalty: float, edge_penalty: float) -> None:
        self.arcs, sizes = arcs, chains.sizes[arcs.chains].astype(np.int64)
        bounds, size = np.r_[0, np.cumsum(sizes)], np.repeat(sizes, sizes)
        place = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
        columns = np.repeat(chains.starts[arcs.chains], sizes) + place
        entry, leave = (
            np.where(lost <= np.minimum(EDGE_STATES, EDGE_SHARE * size), -edge_penalty * lost, NEVER)
            for lost in (place, size - 1 - place)
        )
        self._forwards = _Network(
            columns.astype(np.uint32),
            np.ascontiguousarray(chains.moves[:, columns]),
            (entry - word_penalty).astype(np.float32),
            leave.astype(np.float32),
            bounds,
            arcs.sources.astype(np.int64),
            arcs.targets.astype(np.int64),
        )
        self._backwards = self._forwards.reversed()
        self._origin = np.arange(len(arcs.finals)) == 0

    def best(self, emissions: Floats) -> Path:
        """The best path to a final node. It scores about NEVER if there are too few steps for any."""
        trellis = _swept(self._forwards, emissions, self._origin)
        node = int(np.where(self.arcs.finals, trellis.scores[-1], 2 * NEVER).argmax())
        steps = _traced(trellis, self._forwards, len(emissions), node)
        return Path(float(trellis.scores[-1, node]), steps[::-1])

    def lattice(self, emissions: Floats) -> Lattice:
        behind = _swept(self._backwards, emissions[::-1], self.arcs.finals)
        ahead = _swept(self._forwards, emissions, self._origin, behind.scores[::-1])
        return Lattice(self.arcs, (ahead, self._forwards), (behind, self._backwards))


class Lattice:
    def __init__(self, arcs: Arcs, ahead: tuple[_Trellis, _Network], behind: tuple[_Trellis, _Network]):
        self._arcs, self._forwards, self._backwards = arcs, ahead, behind
        self.reached: Floats = ahead[0].scores[-1]
        """(n_nodes,) the score of the best path that stops at each node."""

    def paths(self) -> Iterator[Path]:
        """The best path through each arc and to each final node, the best first. None comes twice."""
        trellis, n_arcs = self._forwards[0], len(self._arcs.chains)
        scores = np.r_[trellis.through, np.where(self._arcs.finals, self.reached, NEVER)]
        covered: set[int] = set()
        for index in np.argsort(-scores, kind="stable").tolist():
            if scores[index] < NEVER / 2:
                return
            if index not in covered:
                last = len(trellis.scores) - 1, index - n_arcs
                steps = self._through(index) if index < n_arcs else _traced(*self._forwards, *last)[::-1]
                covered.update([step.arc for step in steps], [n_arcs + self._arcs.targets[steps[-1].arc]])
                yield Path(float(scores[index]), steps)

    def _through(self, arc: int) -> list[Step]:
        ahead, behind = self._forwards[0], self._backwards[0]
        n_steps, last_arc = len(ahead.scores) - 1, len(self._arcs.chains) - 1
        (start, end), source, target = ahead.spans[arc].tolist(), *(nodes[arc] for nodes in self._arcs[:2])
        own = ahead.through[arc] - ahead.scores[start, source] - behind.scores[n_steps - end, target]
        after = [
            Step(last_arc - step.arc, n_steps - step.end, n_steps - step.start, step.score)
            for step in _traced(*self._backwards, n_steps - end, target)
        ]
        return [*_traced(*self._forwards, start, source)[::-1], Step(arc, start, end, float(own)), *after]


def _traced(trellis: _Trellis, network: _Network, time: int, node: int) -> list[Step]:
    """The words of the best path to a node, from the last back."""
    steps = []
    while (arc := trellis.arcs.item(time, node)) >= 0:
        start, source = trellis.starts.item(time, node), network.sources.item(arc)
        score = trellis.scores.item(time, node) - trellis.scores.item(start, source)
        steps.append(Step(arc, start, trellis.ends.item(time, node), score))
        time, node = start, source
    return steps


def _swept(network: _Network, emissions: Floats, origins: Bools, ahead: Floats | None = None) -> _Trellis:
    shape, n_arcs = (len(emissions) + 1, len(origins)), len(network.sources)
    trellis = _Trellis(
        np.empty(shape, np.float32),
        np.full(shape, -1, np.int32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.int32),
        np.full(n_arcs, NEVER, np.float32),
        np.zeros((n_arcs, 2), np.int32),
    )
    trellis.scores[0] = np.where(origins, 0, NEVER)
    ahead = np.zeros(shape, np.float32) if ahead is None else np.ascontiguousarray(ahead)
    _sweep(np.ascontiguousarray(emissions, np.float32), ahead, *network, *trellis)
    return trellis


@kernel
def _sweep(
    emissions: Floats,
    ahead: Floats,
    columns: Ints,
    moves: Floats,
    entry: Floats,
    leave: Floats,
    bounds: Ints,
    sources: Ints,
    targets: Ints,
    scores: Floats,
    arcs: Ints,
    starts: Ints,
    ends: Ints,
    through: Floats,
    spans: Ints,
) -> None:
    n_states = len(columns)
    old, new = np.full(n_states + 2, NEVER, np.float32), np.full(n_states + 2, NEVER, np.float32)
    old_start, new_start = np.zeros(n_states + 2, np.int32), np.zeros(n_states + 2, np.int32)
    entering = np.full(n_states, NEVER, np.float32)
    stay, step, skip = moves[0], moves[1], moves[2]
    for time in range(len(emissions)):
        emitted, now = emissions[time], time + 1
        for arc in range(len(sources)):
            first, end = bounds[arc], bounds[arc + 1]
            for s in range(np.uint32(first), np.uint32(min(first + EDGE_STATES + 1, end))):
                entering[s] = scores[time, sources[arc]] + entry[s]
        for s in range(n_states):  # No branches, so that it runs on vectors.
            top, start = entering[s], np.int32(time)
            one, other = old[s + 2] + stay[s], old_start[s + 2]
            top, start = max(top, one), other if one > top else start
            one, other = old[s + 1] + step[s], old_start[s + 1]
            top, start = max(top, one), other if one > top else start
            one, other = old[s] + skip[s], old_start[s]
            new[s + 2], new_start[s + 2] = max(top, one), other if one > top else start
        for s in range(n_states):
            new[s + 2] += emitted[columns[s]]
        for node in range(scores.shape[1]):
            scores[now, node], arcs[now, node] = scores[time, node], arcs[time, node]
            starts[now, node], ends[now, node] = starts[time, node], ends[time, node]
        for arc in range(len(sources)):
            top, start, node = np.float32(NEVER), np.int32(0), targets[arc]
            first, end = bounds[arc], bounds[arc + 1]
            for s in range(np.uint32(max(first, end - EDGE_STATES - 1)), np.uint32(end)):
                if new[s + 2] + leave[s] > top:
                    top, start = new[s + 2] + leave[s], new_start[s + 2]
            if top > scores[now, node]:
                scores[now, node], arcs[now, node], starts[now, node], ends[now, node] = top, arc, start, now
            if top + ahead[now, node] > through[arc]:
                through[arc], spans[arc, 0], spans[arc, 1] = top + ahead[now, node], start, now
        old, new, old_start, new_start = new, old, new_start, old_start
