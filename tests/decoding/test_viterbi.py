import numpy as np
import pytest
from hmmlearn.base import BaseHMM
from hypothesis import given
from hypothesis import strategies as st

from sayagain.decoding.viterbi import USUAL_MOVES, Chains


class Given(BaseHMM):
    """An hmmlearn model whose observations are the log emissions themselves."""

    def _compute_log_likelihood(self, rows):
        return rows


def with_hmmlearn(emissions):
    """Forward and Viterbi scores of one chain between two noise states.

    The rows of hmmlearn's matrix must add up to 1, so every move is halved and a dead state takes the rest.
    """
    n_steps, n_states = emissions.shape
    before, after, dead = n_states, n_states + 1, n_states + 2
    moves = np.zeros((n_states + 3, n_states + 3))
    moves[:n_states, :n_states] = sum(np.eye(n_states, k=k) * p for k, p in enumerate(USUAL_MOVES))
    moves[[before, before, n_states - 1, after], [before, 0, after, after]] = 1
    moves /= 2
    moves[:, dead] = np.maximum(1 - moves.sum(axis=1), 0)
    rows = np.full((n_steps + 2, n_states + 3), -1e4)
    rows[1:-1, :n_states], rows[:-1, before], rows[1:, after] = emissions, 0, 0
    model = Given(n_states + 3)
    model.startprob_, model.transmat_ = np.eye(n_states + 3)[before], moves
    return np.array([model.score(rows), model.decode(rows)[0]]) + (n_steps + 1) * np.log(2)


def test_a_worked_example():
    emissions = np.float32([[-9, -9], [2, -9], [1, 0], [-9, 3], [-9, -9]])
    chains = Chains(np.array([2]), np.log([0.5, 0.25, 0.25]))
    assert chains.viterbi(emissions) == pytest.approx([2 + 1 + 3 + np.log(0.5 * 0.25)])
    start, states = chains.path(emissions, 0)
    assert (start, list(states)) == (1, [0, 0, 1])


@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(4, 20), st.integers(0, 99))
def test_scores_equal_hmmlearns_and_the_path_earns_its_score(sizes, n_steps, seed):
    emissions = np.random.default_rng(seed).normal(0, 3, (n_steps, sum(sizes))).astype(np.float32)
    chains = Chains(np.array(sizes), np.log(USUAL_MOVES))
    forward, viterbi = chains.forward(emissions), chains.viterbi(emissions)
    for chain, own in enumerate(np.hsplit(emissions, np.cumsum(sizes)[:-1])):
        assert [forward[chain], viterbi[chain]] == pytest.approx(with_hmmlearn(own), abs=1e-3)
        start, states = chains.path(emissions, chain)
        earned = (
            emissions[start + np.arange(len(states)), states].sum()
            + np.log(USUAL_MOVES)[np.diff(states)].sum()
        )
        assert earned == pytest.approx(viterbi[chain], abs=1e-3)


def test_half_a_word_cannot_beat_the_whole():
    emissions = np.full((4, 3 + 12), -5, np.float32)
    emissions[:, 3:] = 50
    short, too_long = Chains(np.array([3, 12]), np.log(USUAL_MOVES)).viterbi(emissions)
    assert -1e4 < too_long < short
