"""The matched densities, and the training of the HMM and the GMM."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture

from sayagain.acoustic.gaussians import SPEECH_PRIOR, Densities
from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.decoding.viterbi import USUAL_MOVES
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.engine import Engine
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames, extract
from sayagain.settings import GmmSettings, HmmSettings, Settings
from sayagain.training import train
from sayagain.voters import gmm, hmm
from tests.support.takes import COMMANDS, noisy, take_files, try_file


def held_sounds(means, seed, lengths=(6, 3, 9), spread=0.5):
    """Five takes that hold each mean for its length."""
    rng, steps = np.random.default_rng(seed), np.repeat(means, lengths, axis=0)
    return [(steps + rng.normal(0, spread, steps.shape)).astype(np.float32) for _ in range(5)]


def test_means_move_to_where_the_noise_puts_them():
    clean = extract(cut(decode(try_file("gear up")), EndpointConfig()))
    noise = np.tile(clean.mel.mean(axis=0), (30, 1))
    densities = Densities({"means": log_steps(clean.mel), "covariance": SPEECH_PRIOR})
    told, untold = (
        np.diagonal(densities.match(Frames(clean.utterance, clean.mel + noise[0], heard)).distances).mean()
        for heard in (noise, clean.noise)
    )
    assert told < untold / 10


def test_baum_welch_finds_uneven_segments():
    means = np.float32([[0] * 30, [3] * 30, [-3] * 30])
    shares, moves = hmm.baum_welch(held_sounds(means, 0), means + 1, np.tile(USUAL_MOVES, (3, 1)))
    assert [list(np.bincount(share.argmax(axis=1))) for share in shares] == [[6, 3, 9]] * 5
    prior = hmm.MOVES_PRIOR * USUAL_MOVES
    assert moves[0] == pytest.approx((prior + np.array([25, 5, 0])) / (hmm.MOVES_PRIOR + 30), abs=1e-3)


def test_residuals_are_from_the_other_takes_mean():
    takes = [np.float32([[value]]) for value in (0, 3, 6)]
    assert hmm.held_out_residuals(takes, [np.ones((1, 1))] * 3).ravel() == pytest.approx([-4.5, 0, 4.5])


def test_em_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    steps = rng.normal(np.repeat([[0, 0], [3, 2]], [3000, 1000], axis=0), 1)
    shares, likelihood = gmm.fit_mixture(steps, np.eye(2)[np.arange(4000) // 2000], rounds=40)
    theirs = GaussianMixture(2, covariance_type="spherical", tol=1e-6, random_state=0).fit(steps)
    assert np.sort(shares.mean(axis=0)) == pytest.approx(np.sort(theirs.weights_), abs=0.01)
    assert likelihood / 4000 == pytest.approx(theirs.score(steps), abs=0.005)


@given(st.integers(0, 999))
def test_em_never_lowers_the_likelihood(seed):
    steps, start = np.random.default_rng(seed).normal(0, 2, (40, 3)), np.eye(4)[np.arange(40) // 10]
    assert (np.diff([gmm.fit_mixture(steps, start, rounds)[1] for rounds in range(1, 6)]) > -1e-4).all()


@pytest.mark.parametrize("order", [4, 8, 12])
def test_the_order_is_chosen_from_the_data(order):
    takes = held_sounds(np.random.default_rng(order).normal(0, 3, (order, 30)), 1, 4, spread=1)
    assert gmm.choose_mixture(takes, gmm.ORDERS)[0].shape[1] == order


@pytest.mark.parametrize(
    "settings",
    [
        Settings(voters=("hmm",)),
        Settings(voters=("hmm",), hmm=HmmSettings("forward")),
        Settings(voters=("gmm",)),
        Settings(voters=("gmm",), gmm=GmmSettings(order=6)),
    ],
)
def test_each_setting_names_commands_in_noise(settings):
    takes = {command: [decode(path) for path in take_files(command)] for command in COMMANDS}
    engine = Engine(train("v", "", takes, settings, thorough=True))
    assert tuple(engine.recognize(Audio(noisy(command, 6))).best for command in COMMANDS) == COMMANDS
