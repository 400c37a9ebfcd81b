from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.demo import OTHERS
from sayagain.endpoint.clip import cut
from sayagain.engine import Engine
from sayagain.settings import VOTERS, Settings
from sayagain.vote import choose_voters, decide
from sayagain.vote.calibration import CALIBRATION
from sayagain.voters.base import Scores
from tests.support.takes import COMMANDS, VOCAB, noisy, refusal, try_file

SUBSETS = [subset for size in range(1, 7) for subset in combinations(VOTERS, size)]


@pytest.fixture(scope="module")
def engine(trained_home):
    return Engine(trained_home.store.model(VOCAB))


@pytest.fixture(scope="module")
def case(engine):
    """The manifest, and what was heard and scored of "gear up"."""
    utterance = cut(decode(try_file("gear up")), engine.manifest.endpoint)
    return engine.manifest, utterance.heard, engine.scores(utterance)


def test_any_subset_of_voters_decides(case):
    manifest, heard, scores = case
    for subset in SUBSETS:
        result = decide(manifest, heard, {voter: scores[voter] for voter in subset}, subset)
        assert (result.best, result.votes, result.missing) == (
            "gear up",
            dict.fromkeys(subset, "gear up"),
            (),
        )


@given(st.sampled_from(SUBSETS[:-1]), st.integers(-6, 12))
def test_missing_voters_are_named_and_never_add_confidence(engine, subset, snr_db):
    utterance = cut(Audio(noisy("gear up", snr_db)), engine.manifest.endpoint)
    scores = engine.scores(utterance, subset)
    alone, short = (decide(engine.manifest, utterance.heard, scores, asked) for asked in (subset, VOTERS))
    assert short.missing == tuple(voter for voter in VOTERS if voter not in subset)
    assert short.confidence <= alone.confidence


def test_a_stale_voter_cannot_outvote_the_rest(case):
    manifest, heard, scores = case
    scores = scores | {"hybrid": Scores(np.float32([1e9, 0, 0]), scores["hybrid"].fit)}
    stale = replace(
        manifest, parts=manifest.parts | {"hybrid": replace(manifest.parts["hybrid"], stale=True)}
    )
    assert decide(manifest, heard, scores, VOTERS).best == "flaps down"
    result = decide(stale, heard, scores, VOTERS)
    assert (result.command, result.votes["hybrid"]) == ("gear up", "flaps down")


def test_the_quick_voters_count_for_less_when_a_crew_taught_them(case):
    manifest, heard, scores = case
    manifest = replace(manifest, settings=Settings())  # A briefly trained hybrid is not trusted either.
    leads = {voter: np.float32([4, 0, 0]) for voter in VOTERS} | {"hybrid": np.float32([0, 1, 0])}
    scores = {voter: Scores(leads[voter] * CALIBRATION[voter].unit, scores[voter].fit) for voter in VOTERS}
    bests = [
        decide(replace(manifest, multi_speaker=crew), heard, scores, VOTERS).best for crew in (False, True)
    ]
    assert bests == ["flaps down", "gear up"]


def test_a_removed_command_is_neither_returned_nor_taken_for_another(case):
    manifest, heard, scores = case
    result = decide(replace(manifest, commands=("flaps down", "landing lights")), heard, scores, VOTERS)
    assert "gear up" not in {result.best, result.runner_up, *result.votes.values()}
    assert result.command is None


def test_one_setting_guards_the_vocabulary_or_one_command(case):
    manifest, heard, scores = case
    heard = replace(heard, snr_db=30.0)
    scores = {"hmm": Scores(np.float32([0, 60, 0]), (0.5, *scores["hmm"].fit[1:]))}
    confidence = decide(manifest, heard, scores, ["hmm"]).confidence

    def command(**settings):
        own = replace(manifest, settings=replace(manifest.settings, **settings))
        return decide(own, heard, scores, ["hmm"]).command

    assert command(min_confidence=confidence - 1e-4) == "gear up"
    assert command(min_confidence=confidence + 1e-4) is None
    assert command(min_confidence=0, command_min_confidence={"gear up": 1}) is None
    assert command(min_confidence=0, command_min_confidence={"flaps down": 1}) == "gear up"


def test_each_rejection_gives_its_reason(engine, case):
    manifest, heard, scores = case
    tied = {voter: Scores(own.values[[1, 1, 2]], own.fit) for voter, own in scores.items()}
    assert decide(manifest, heard, tied, VOTERS).reason == "ambiguous"
    assert {engine.recognize(decode(path)).reason for path in OTHERS.iterdir()} == {"unknown_word"}
    assert engine.recognize(Audio(noisy(COMMANDS[0], -3))).reason == "too_noisy"
    expired = decide(manifest, replace(heard, problem="expired"), {}, VOTERS)
    assert (expired.reason, expired.best, expired.missing) == ("expired", None, ())


def test_voters_are_checked_by_name(case):
    manifest = case[0]
    assert choose_voters(manifest, ["hmm", "ccp", "hmm"]) == ("ccp", "hmm")
    assert refusal(choose_voters, manifest, ["hnm"]).code == "unknown_voter"
    assert refusal(choose_voters, replace(manifest, parts={}), ["hybrid"]).code == "not_trained"


def test_the_calibration_covers_every_voter():
    assert tuple(CALIBRATION) == VOTERS
