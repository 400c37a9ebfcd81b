from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayagain.decoding.graph import EDGE_SHARE, EDGE_STATES, Arcs, Search
from sayagain.decoding.viterbi import NEVER, USUAL_MOVES, Chains

# a|b, then a|b|c, then perhaps c
ARCS = Arcs(
    np.array([0, 0, 1, 1, 1, 2]), np.array([1, 1, 2, 2, 2, 3]), np.array([0, 1, 0, 1, 2, 2]), np.arange(4) > 1
)
SENTENCES = [(first, second, *last) for first in (0, 1) for second in (2, 3, 4) for last in ((), (5,))]
WORD, EDGE = 1.5, 0.7


def word_score(chains, word, emissions):
    """The best way through one word in exactly these steps, by the textbook recurrence."""
    size, first = chains.sizes[word], chains.starts[word]
    lost = np.arange(size)
    edge = np.where(lost <= min(EDGE_STATES, EDGE_SHARE * size), -EDGE * lost, NEVER)
    own = emissions[:, first : first + size].astype(float)
    score = edge + own[0]
    for row in own[1:]:
        score = row + [
            max(score[s - k] + chains.moves[k, first + s] for k in range(min(s, 2) + 1)) for s in lost
        ]
    return (score + edge[::-1]).max() - WORD


def sentence_scores(chains, emissions):
    """Every sentence, tried at every set of boundaries."""
    n = len(emissions)
    spans = [(start, end) for end in range(n + 1) for start in range(end)]
    words = {
        (word, *span): word_score(chains, word, emissions[slice(*span)])
        for word in range(3)
        for span in spans
    }
    scores = {}
    for sentence in SENTENCES:
        done = np.zeros(n + 1)
        for word in ARCS.chains[list(sentence)]:
            done = [
                max([NEVER] + [done[s] + words[word, s, e] for s, e in spans if e <= t]) for t in range(n + 1)
            ]
        scores[sentence] = done[-1]
    return scores, words


def test_a_worked_example_with_a_pause():
    chains, emissions = Chains(np.array([2, 2, 2]), np.zeros(3)), np.full((8, 6), -9, np.float32)
    emissions[[1, 2, 5, 6], [2, 3, 4, 5]] = 4
    best = Search(chains, ARCS, WORD, EDGE).best(emissions)
    assert best == (16 - 2 * WORD, [(1, 1, 3, 8 - WORD), (4, 5, 7, 8 - WORD)])


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.lists(st.integers(1, 6), min_size=3, max_size=3))
def test_the_lattice_lists_the_best_sentence_through_every_arc(seed, sizes):
    rng = np.random.default_rng(seed)
    chains = Chains(np.array(sizes), np.log(rng.dirichlet(np.ones(3), sum(sizes)).T))
    emissions = rng.normal(0.5, 2, (12, sum(sizes))).astype(np.float32)
    expected, words = sentence_scores(chains, emissions)
    paths = list(Search(chains, ARCS, WORD, EDGE).lattice(emissions).paths())
    found = {tuple(step.arc for step in path.steps): path.score for path in paths}
    assert len(found) == len(paths)
    assert list(found.values())[:2] == pytest.approx(sorted(expected.values())[:-3:-1], abs=1e-3)
    for arc in range(6):
        through = [
            max(score for arcs, score in scores.items() if arc in arcs) for scores in (found, expected)
        ]
        assert through[0] == pytest.approx(through[1], abs=1e-3)
    for path in paths:
        assert all(one.end <= other.start for one, other in pairwise(path.steps))
        own = [words[ARCS.chains[step.arc], step.start, step.end] for step in path.steps]
        assert [step.score for step in path.steps] == pytest.approx(own, abs=1e-3)
        assert path.score == pytest.approx(sum(own), abs=1e-3)


def test_a_loop_takes_any_number_of_words():
    chains, emissions = Chains(np.array([2, 2]), np.log(USUAL_MOVES)), np.full((8, 4), -9, np.float32)
    emissions[range(8), [0, 1, 0, 1, 2, 3, 0, 1]] = 4
    loop = Arcs(np.zeros(2, int), np.zeros(2, int), np.arange(2), np.ones(1, bool))
    assert [step.arc for step in Search(chains, loop, WORD, EDGE).best(emissions).steps] == [0, 0, 1, 0]


def test_too_few_steps_hold_no_sentence():
    search = Search(Chains(np.array([4, 4, 4]), np.log(USUAL_MOVES)), ARCS, WORD, EDGE)
    assert list(search.lattice(np.ones((4, 12), np.float32)).paths()) == []
