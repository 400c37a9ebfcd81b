from functools import cache

import numpy as np
import pytest
from dtaidistance import dtw_ndim
from hypothesis import given
from hypothesis import strategies as st

from sayagain.acoustic.gaussians import squared_distances
from sayagain.decoding.warping import PLAIN, Lanes, Moves
from sayagain.voters.kohonen import UNIT

SEEDS = st.integers(0, 10_000)
WORDS = st.text("abc", min_size=1, max_size=8)


def warp(heard, templates, outside=None, moves=PLAIN):
    lanes = Lanes(np.array([len(template) for template in templates]))
    costs = squared_distances(np.float32(heard), np.float32(np.concatenate(templates))[lanes.rows])
    return lanes, lanes.warp(costs, outside, moves)


def random_series(seed, count):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(rng.integers(1, 20), 3)) for _ in range(count)]


def edit_distances(heard, words):
    lanes = Lanes(np.array([len(word) for word in words]))
    differs = np.array(list(heard))[:, None] != np.array(list("".join(words)))[lanes.rows]
    return lanes.warp(np.float32(differs), np.ones(len(heard), np.float32), UNIT).totals.tolist()


@cache
def levenshtein(a, b):
    if not a or not b:
        return len(a + b)
    changed = levenshtein(a[1:], b[1:]) + (a[0] != b[0])
    return min(changed, levenshtein(a[1:], b) + 1, levenshtein(a, b[1:]) + 1)


def test_a_worked_warp():
    lanes, found = warp([[1], [1], [4], [5]], [[[1], [3], [5]]])
    assert found.totals.tolist() == [1]
    assert lanes.rows[found.paths()].tolist() == [[0, 0, 1, 2]]


def test_a_word_is_found_between_steps_that_cost_less_outside_it():
    _, found = warp([[9], [9], [1], [3], [9]], [[[1], [3]]], np.float32([1, 1, 50, 50, 1]))
    assert found.totals.tolist() == [3]
    assert found.path(0)[0].tolist() == [2, 3]


def test_a_row_may_be_dropped_for_its_toll_alone():
    _, found = warp([[1], [5]], [[[1], [100], [5]]], moves=Moves(skip=0.5, skip_share=0))
    assert found.totals.tolist() == [0.5]


@given(SEEDS, st.integers(1, 20), st.sampled_from([0.0, 1.5]))
def test_distances_equal_dtaidistances(seed, count, penalty):
    heard, *templates = random_series(seed, count + 1)
    _, found = warp(heard, templates, moves=Moves(penalty**2, penalty**2))
    expected = [dtw_ndim.distance(heard, template, penalty=penalty) ** 2 for template in templates]
    assert found.totals == pytest.approx(expected, rel=1e-4, abs=1e-4)


@given(SEEDS)
def test_a_slowed_template_costs_nothing_and_its_path_undoes_the_slowing(seed):
    templates = random_series(seed, 11)
    heard = np.repeat(templates[4], np.random.default_rng(seed).integers(1, 4, len(templates[4])), axis=0)
    lanes, found = warp(heard, templates)
    assert found.totals[4] == pytest.approx(0, abs=1e-3)
    assert np.array_equal(np.concatenate(templates)[lanes.rows[found.path(4)[1]]], heard)


def test_worked_edit_distances():
    assert edit_distances("kitten", ["sitting", "kitten", "smitten", "kit"]) == [3, 0, 2, 3]


@given(WORDS, st.lists(WORDS, min_size=1, max_size=12))
def test_edit_distances_equal_the_recursive_definition(heard, words):
    assert edit_distances(heard, words) == [levenshtein(heard, word) for word in words]


def test_no_steps_are_refused():
    lanes = Lanes(np.array([3]))
    with pytest.raises(ValueError, match="at least one step"):
        lanes.warp(np.zeros((0, len(lanes.rows)), np.float32))
