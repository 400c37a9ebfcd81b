import numpy as np
import pytest
from msgspec.structs import replace

from sayagain.calibration.features import outside
from sayagain.calibration.fit import Trial, cautious, fit
from sayagain.calibration.weights import fitted, log_odds
from sayagain.endpoint.utterance import EndpointConfig, Heard
from sayagain.model import Manifest, Part
from sayagain.settings import Settings
from sayagain.vote import decide
from sayagain.voters.base import Scores
from sayagain.voters.table import CORE_VOTERS, TABLE

COMMANDS = tuple("abcdefgh")
SKILL = {"hybrid": 4.0, "hmm": 2.0}
MANIFEST = Manifest(
    vocab="v",
    source="",
    complete=True,
    commands=COMMANDS,
    settings=Settings(),
    endpoint=EndpointConfig(),
    parts={voter: Part("", COMMANDS) for voter in SKILL},
)


def trials(seed, count):
    """Two made-up voters, of which one is far the better, hear commands, other words and phrases."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        truth = int(rng.integers(len(COMMANDS))) if rng.random() < 0.7 else None
        alone = truth is None or rng.random() < 0.85
        beside = np.clip(rng.normal(22 if alone else 3, 4), 0, 60)
        heard = Heard(snr_db=rng.uniform(0, 25), loudness=bytes([0] * 20 + [60] * 5 + [int(beside)] * 10))
        scores = {
            voter: Scores(
                np.float32(rng.normal(skill * (np.arange(len(COMMANDS)) == truth))),
                {"fit": rng.normal(skill / 2 * (truth is not None))},
                (0, 20),
            )
            for voter, skill in SKILL.items()
        }
        yield Trial(MANIFEST, heard, scores, None if truth is None else COMMANDS[truth], alone)


@pytest.fixture(scope="module")
def manifest():
    return replace(MANIFEST, calibration=fit(list(trials(0, 1500))))


def test_the_better_voter_gets_the_greater_weight(manifest):
    naming = manifest.calibration.panels["network+templates"].naming
    better, worse = (sum(naming[voter]) for voter in SKILL)
    assert better > 2 * worse


@pytest.mark.parametrize("voters", [["hybrid", "hmm"], ["hmm"]])
def test_confidence_is_the_chance_of_being_right_on_new_trials(manifest, voters):
    new = [trial for trial in trials(1, 1000) if trial.alone]
    results = [decide(manifest, t.heard, {voter: t.scores[voter] for voter in voters}, voters) for t in new]
    confidence = np.array([result.confidence for result in results])
    right = np.array([result.best == trial.said for result, trial in zip(results, new, strict=True)])
    assert np.abs(np.bincount((confidence * 4.99).astype(int), confidence - right)).sum() / len(new) < 0.06
    assert confidence[right].mean() > confidence[~right].mean() + 0.05


def test_a_word_beside_the_command_rejects_it(manifest):
    results = [decide(manifest, t.heard, t.scores, list(SKILL)) for t in trials(2, 3000) if not t.alone]
    assert np.mean([result.command is not None for result in results]) < 0.05
    assert np.mean([result.reason == "extra_speech" for result in results]) > 0.7


def test_caution_lowers_confidence_in_quiet_and_not_in_loud_noise(manifest):
    careful = replace(manifest, calibration=cautious(manifest.calibration, {"quiet*rivals": 2}))
    trial = next(trials(4, 1))
    loud, quiet = (
        [
            decide(own, replace(trial.heard, snr_db=snr_db), trial.scores, list(SKILL)).confidence
            for own in (manifest, careful)
        ]
        for snr_db in (0, 25)
    )
    assert loud[0] == loud[1]
    assert quiet[0] > quiet[1]


def test_the_same_scores_count_for_less_in_a_narrow_band(manifest):
    careful = replace(manifest, calibration=cautious(manifest.calibration, {"narrow": 2}))
    trial = next(trials(4, 1))
    whole, narrow = (
        decide(careful, replace(trial.heard, band=band), trial.scores, list(SKILL)).confidence
        for band in (1, 0.6)
    )
    assert narrow < whole == decide(manifest, trial.heard, trial.scores, list(SKILL)).confidence


def test_a_head_adds_up_its_terms():
    assert log_odds({"bias": -1, "a": 2, "a*b": 0.5}, {"bias": 1, "a": 3, "b": 4}) == 11


def test_only_sound_well_outside_the_word_is_outside():
    quiet, word = [60] * 10, [0] * 10
    assert outside(Heard(loudness=bytes(quiet + word + [3] * 2 + quiet)), (10, 20)) < 0.01
    assert outside(Heard(loudness=bytes([6] * 10 + quiet + word)), (20, 30)) == pytest.approx(0.48, abs=0.01)


def test_every_voter_of_takes_is_calibrated_and_a_model_keeps_only_its_own():
    assert tuple(fitted(multi_speaker=False).voters) == CORE_VOTERS
    assert set(fitted(multi_speaker=True).voters) == {v for v, row in TABLE.items() if row.needs != "text"}
    own = fitted(multi_speaker=True).only(["hmm", "gmm"])
    assert (set(own.voters), set(own.panels)) == ({"hmm", "gmm"}, {"templates"})
