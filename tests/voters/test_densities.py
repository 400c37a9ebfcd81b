"""The compiled loops of the densities and the fit, against the formulas written in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sayagain.acoustic import gaussians
from sayagain.acoustic.gaussians import N_DIMS, RIDGE, SPEECH_PRIOR, Densities, shrunk, whitener
from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import N_BANDS
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import Heard, Utterance
from sayagain.engine import Engine
from sayagain.features.cepstrum import FLOOR, TO_MFCC, log_steps
from sayagain.features.frames import Frames
from sayagain.features.noise import PAIRING
from sayagain.settings import Settings
from sayagain.training import train
from sayagain.voters.goodness import worst_stretch
from tests.support.takes import COMMANDS, noisy, take_files

SEEDS = st.integers(0, 999)


def power(rng, n_rows, level=0):
    return np.exp(rng.normal(level, 1, (n_rows, N_BANDS))).astype(np.float32)


def lapack_whitener(covariance):
    lower = np.linalg.cholesky(TO_MFCC.T @ covariance @ TO_MFCC + RIDGE * np.eye(N_DIMS))
    return TO_MFCC @ np.linalg.inv(lower).T


@given(SEEDS, st.integers(0, 300))
def test_the_whitener_equals_lapacks(seed, n_steps):
    covariance = shrunk(log_steps(power(np.random.default_rng(seed), 2 * n_steps)))
    np.testing.assert_allclose(whitener(covariance), lapack_whitener(covariance), atol=1e-5)


@given(SEEDS, st.integers(1, 50), st.integers(-8, 2), st.sampled_from([4000, 8000]))
def test_distances_follow_the_vector_taylor_series(seed, n_noise_steps, noise_level, bandwidth_hz):
    rng, nothing = np.random.default_rng(seed), np.zeros(0, np.float32)
    utterance = Utterance(Heard(), nothing, nothing, bandwidth_hz)
    frames = Frames(utterance, power(rng, 20), power(rng, n_noise_steps, noise_level))
    means = log_steps(power(rng, 14))

    around = log_steps(frames.noise.repeat(2, axis=0)).astype(float)
    levels = around[:, :N_BANDS]
    residuals = around - np.pad(levels.mean(axis=0), (0, N_BANDS))
    of_noise = (residuals.T @ residuals + gaussians._NOISE_PRIOR) / (
        n_noise_steps + gaussians.NOISE_PRIOR_STEPS
    )
    noise = np.exp(levels.mean(axis=0) + PAIRING * levels.var(axis=0))
    speech = (np.exp(means[:, :N_BANDS]) - FLOOR) * frames.passband
    g = np.tile(speech / (speech + noise), 2)
    covariance = SPEECH_PRIOR * (g.T @ g) + gaussians.PAIRED_VARIANCE * of_noise * ((1 - g).T @ (1 - g))
    white = lapack_whitener(covariance / len(means))
    moved = np.hstack([np.log(speech + noise), (g * means)[:, N_BANDS:]])
    expected = cdist(log_steps(frames.mel) @ white, moved @ white, "sqeuclidean")

    match = Densities({"means": means, "covariance": SPEECH_PRIOR}).match(frames)
    np.testing.assert_allclose(match.distances, expected, rtol=2e-3)


@pytest.mark.parametrize(
    ("values", "worst"), [([3, 1], 2), ([9, 1, 2, 3, 4, 5, 9], 3), ([9, 9, 0, 0, 0, 0, -5], -1)]
)
def test_the_worst_stretch_is_five_steps_or_all_that_there_are(values, worst):
    assert worst_stretch(np.float32(values)) == pytest.approx(worst)


def test_a_voter_scores_the_same_alone_as_with_others_that_share_its_frames():
    takes = {command: [decode(path) for path in take_files(command)] for command in COMMANDS}
    engine = Engine(train("v", "", takes, Settings(), thorough=False))
    utterance = cut(Audio(noisy(COMMANDS[0], 6)), engine.manifest.endpoint)
    together = engine.scores(utterance)
    assert len(together) == 5
    for voter, scores in together.items():
        alone = engine.scores(utterance, [voter])[voter]
        assert (alone.values.tolist(), alone.fit) == (scores.values.tolist(), scores.fit)
