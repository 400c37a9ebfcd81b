from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.calibration.weights import fitted
from sayagain.demo import OTHERS
from sayagain.endpoint.clip import cut
from sayagain.engine import Engine
from sayagain.vote import choose_voters, decide
from sayagain.voters.base import Scores
from sayagain.voters.table import CORE_VOTERS as VOTERS
from tests.support.conditions import joined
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


def with_hybrid(manifest, **changes):
    return replace(manifest, parts=manifest.parts | {"hybrid": replace(manifest.parts["hybrid"], **changes)})


def leading(manifest, scores, **leads):
    """The scores with each voter's values set, in its units."""
    units = {voter: own.unit for voter, own in manifest.calibration.voters.items()}
    return {v: replace(scores[v], values=np.float32(leads.get(v, leads["rest"])) * units[v]) for v in VOTERS}


def test_in_quiet_no_voter_overrules_the_others(case):
    manifest, heard, scores = case
    manifest, heard = with_hybrid(manifest, trust=1.0), replace(heard, snr_db=30.0)
    scores = leading(manifest, scores, hybrid=[1, 0, 0], gmm=[1, 0, 0], rest=[0, 1, 0])
    assert decide(manifest, heard, scores, VOTERS).command in ("gear up", None)


def test_a_stale_voter_counts_until_a_command_that_it_never_learned_is_said(case):
    manifest, heard, scores = case
    manifest = with_hybrid(manifest, trust=1.0)
    fresh, stale = (
        decide(own, heard, scores, VOTERS) for own in (manifest, with_hybrid(manifest, stale=True))
    )
    assert stale == fresh

    before = with_hybrid(manifest, stale=True, classes=("flaps down", "landing lights"))
    scores = scores | {"hybrid": replace(scores["hybrid"], values=np.float32([1e9, 0]))}
    result = decide(before, heard, scores, VOTERS)
    assert (result.command, result.votes["hybrid"]) == ("gear up", "flaps down")


def test_a_briefly_trained_network_is_not_trusted(case):
    manifest, heard, scores = case
    scores = leading(manifest, scores, hybrid=[2, 0, 0], rest=[0, 0.3, 0])
    assert manifest.parts["hybrid"].trust < 0.1
    bests = [decide(own, heard, scores, VOTERS).best for own in (manifest, with_hybrid(manifest, trust=1.0))]
    assert bests == ["gear up", "flaps down"]


def test_the_templates_count_for_less_when_several_people_taught_them():
    def share(multi_speaker):
        naming = fitted(multi_speaker=multi_speaker).panels["network+templates"].naming
        return 1 - sum(naming["hybrid"]) / sum(map(sum, naming.values()))

    assert share(True) < share(False)


def test_a_removed_command_is_neither_returned_nor_taken_for_another(case):
    manifest, heard, scores = case
    result = decide(replace(manifest, commands=("flaps down", "landing lights")), heard, scores, VOTERS)
    assert "gear up" not in {result.best, result.runner_up, *result.votes.values()}
    assert result.command is None


def test_one_setting_guards_the_vocabulary_or_one_command(case):
    manifest, heard, scores = case
    heard = replace(heard, snr_db=30.0)
    scores = {"hmm": Scores(np.float32([0, 60, 0]), scores["hmm"].fit | {"explained": 0.5})}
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
    strict = replace(manifest, settings=replace(manifest.settings, command_min_confidence={"gear up": 1}))
    assert decide(strict, heard, scores, VOTERS).reason == "below_threshold"
    phrase = engine.recognize(
        Audio(np.pad(joined(*(decode(try_file(c)).samples for c in COMMANDS[:2]), 0.1), 8000))
    )
    assert phrase.reason in ("extra_speech", "too_long")
    assert engine.recognize(Audio(noisy(COMMANDS[2], -4))).reason == "too_noisy"
    expired = decide(manifest, replace(heard, problem="expired"), {}, VOTERS)
    assert (expired.reason, expired.best, expired.missing) == ("expired", None, ())


def test_voters_are_checked_by_name(case):
    manifest = case[0]
    assert choose_voters(manifest, ["hmm", "ccp", "hmm"]) == ("ccp", "hmm")
    assert refusal(choose_voters, manifest, ["hnm"]).code == "unknown_voter"
    assert refusal(choose_voters, replace(manifest, parts={}), ["hybrid"]).code == "not_trained"


def test_a_doubtful_command_asks_to_be_said_again_and_other_words_do_not(engine, case):
    manifest, heard, scores = case
    tied = {voter: replace(own, values=own.values[[1, 1, 2]]) for voter, own in scores.items()}
    assert [decide(manifest, heard, own, VOTERS).say_again for own in (tied, scores)] == [True, False]
    assert not any(engine.recognize(decode(path)).say_again for path in OTHERS.iterdir())


def test_a_whole_command_is_a_sentence_of_one_word(case):
    result = decide(*case, VOTERS)
    (word,) = result.words
    assert (result.text, word.text, word.start_s, word.end_s) == (
        "gear up",
        "gear up",
        result.start_s,
        result.end_s,
    )
