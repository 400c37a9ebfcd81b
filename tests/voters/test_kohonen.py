import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.methods import KohonenSettings
from sayagain.voters.kohonen import codebook, learn_online


def test_only_the_winner_moves_and_ever_less():
    codes = np.float32([[0], [10], [50]])
    learn_online(np.float32([[2], [4], [12]]), codes)
    assert codes.ravel().tolist() == [2, 11, 50]  # 0 + 2/2, then 1 + 3/3


def test_the_network_finds_the_centres_that_k_means_does():
    rng = np.random.default_rng(0)
    vectors = np.float32(20 * np.eye(4)[rng.integers(4, size=400)] + rng.normal(size=(400, 4)))
    ours, theirs = (codebook(vectors, KohonenSettings(codebook=n, codes=4)) for n in ("kohonen", "kmeans"))
    assert ours == pytest.approx(theirs, abs=0.05)


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=30))
def test_with_codes_to_spare_each_sound_has_just_one(values):
    codes = codebook(np.float32(values)[:, None], KohonenSettings())
    assert sorted(codes.ravel()) == sorted(set(values))
