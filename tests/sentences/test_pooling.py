"""Fusion and trust, on readings that are written by hand."""

import json
import math

import numpy as np
import pytest
from msgspec.structs import replace

from sayagain.endpoint.utterance import EndpointConfig, Heard
from sayagain.grammar import compile_grammar
from sayagain.model import Manifest, Part
from sayagain.sentences.lexicon import word_class
from sayagain.sentences.pooling import Judge, choices
from sayagain.sentences.reading import Hypothesis, Reading
from sayagain.settings import Settings
from sayagain.vote import decide
from sayagain.voters.base import Scores

TEXT = json.dumps(
    {
        "language": "en",
        "intents": {
            "go": {"data": [{"sentences": ["(go|move) {n:to} {n:to} [{n:to}]"]}]},
            "call": {"data": [{"sentences": ["call {who} {n}"]}]},
        },
        "lists": {"n": {"values": ["a", "b", "c"]}, "who": {"values": ["ann", "bob"]}},
    }
)
GRAPH = compile_grammar(TEXT)
RECORDED = Part("", tuple(word_class(word) for word in GRAPH.words if word not in ("ann", "bob")))
MANIFEST = Manifest(
    vocab="v",
    source="",
    complete=True,
    commands=GRAPH.intents,
    settings=Settings(),
    endpoint=EndpointConfig(),
    parts={"hmm": RECORDED, "hybrid": RECORDED, "text": Part("", ())},
    sentences=TEXT,
)


def reading(scores: dict[str, float], fit=9.0, **fields) -> Reading:
    def hypothesis(words):
        spans = tuple((10 * place, 10 * place + 10) for place in range(len(words)))
        return Hypothesis(words, scores[" ".join(words)], spans, (9.0,) * (len(words) - 1) + (fit,))

    usual = {"broken": -50.0, "free": max(scores.values()), "free_words": 3}
    return Reading(tuple(hypothesis(tuple(said.split())) for said in scores), **usual | fields)


def spelled(said: str, probability: float) -> Reading:
    return reading({said: math.log(probability)}, odds=math.log(probability / (1 - probability)))


def result(manifest=MANIFEST, **readings):
    scores = {voter: Scores(np.zeros(0), {}, reading=own) for voter, own in readings.items()}
    return decide(manifest, Heard(offset_s=1.0, snr_db=20.0), scores, list(scores))


def test_a_sentence_that_is_not_listed_is_pieced_together_from_those_that_are():
    judge = Judge(reading({"go a a": 9, "go b a": 7, "go a b": 4, "go a a c": 1}), 1, GRAPH)
    scores = [judge.score(choices(GRAPH, tuple(said.split()))) for said in ("go a a c", "go b b", "go c a")]
    assert scores == [1, 9 - 2 - 5, 1]


def test_a_sure_voter_outweighs_one_that_is_in_two_minds():
    heard = result(hybrid=reading({"go a a": 1, "go a b": 0}), hmm=reading({"go a b": 30, "go a a": 0}))
    assert (heard.command, heard.slots, heard.text) == ("go", {"to": "ab"}, "go a b")
    assert [(word.text, word.start_s, word.end_s) for word in heard.words][1:] == [
        ("a", 1.2, 1.4),
        ("b", 1.4, 1.6),
    ]


def test_a_doubtful_slot_rejects_the_sentence_and_marks_its_word():
    heard = result(hybrid=reading({"go a b": 0.5, "go c b": 0, "go a a": -30}))
    assert (heard.command, heard.best, heard.reason, heard.slots) == (None, "go", "ambiguous", {"to": "ab"})
    assert [word.confidence > 0.9 for word in heard.words] == [True, False, True]


def test_doubt_between_words_that_mean_the_same_rejects_nothing():
    assert result(hybrid=reading({"go a b": 0.1, "move a b": 0, "go a a": -30})).command == "go"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"broken": 9.0}, "incomplete"),
        ({"free": 60.0}, "unknown_word"),
        ({"free": 60.0, "free_words": 4}, "extra_speech"),
        ({"fit": -4.0}, "unknown_word"),
    ],
)
def test_each_fault_has_its_reason(fault, reason):
    heard = result(hybrid=reading({"go a b": 0, "go a a": -30}, **fault))
    assert (heard.command, heard.reason, heard.text) == (None, reason, "go a b")


@pytest.mark.parametrize(("new_word", "expected"), [("c", "go a a"), ("b", "go a b")])
def test_a_stale_voter_counts_unless_a_word_that_it_never_learned_may_have_been_said(new_word, expected):
    learned = tuple(name for name in RECORDED.classes if name != word_class(new_word))
    manifest = replace(MANIFEST, parts=MANIFEST.parts | {"hybrid": Part("", learned, stale=True)})
    readings = {"hybrid": reading({"go a a": 90, "go a b": 0}), "hmm": reading({"go a b": 20, "go a a": 0})}
    assert result(manifest, **readings).text == expected


def test_a_sentence_that_misses_only_its_own_stricter_threshold_says_so():
    strict = replace(MANIFEST, settings=Settings(command_min_confidence={"go": 0.999}))
    said = reading({"go a b": 4, "go a a": 0})
    heard = result(strict, hybrid=said)
    assert result(hybrid=said).command == "go"
    assert (heard.command, heard.reason, heard.say_again) == (None, "below_threshold", True)


def test_an_intent_that_was_removed_meanwhile_is_never_returned():
    assert result(replace(MANIFEST, commands=("call",)), hmm=reading({"go a b": 0})).command is None


def test_with_no_takes_the_confidence_is_the_text_voters():
    heard = result(text=spelled("call ann a", 0.9))
    assert (heard.command, heard.confidence, heard.votes) == ("call", 0.9, {"text": "call"})


def test_a_recorded_words_text_never_counts_against_its_takes():
    takes = reading({"go a b": 30, "go c c": 0})
    assert result(hmm=takes, text=spelled("go c c", 0.9999)).slots == {"to": "ab"}
    assert result(hmm=takes, text=spelled("go c c", 0.9999)).confidence == result(hmm=takes).confidence


def test_in_a_mixed_sentence_the_text_chooses_typed_words_and_the_takes_recorded_ones():
    takes = reading({"call bob c": 60, "call bob a": 30, "go a a": 0})
    heard = result(hmm=takes, text=spelled("call ann a", 0.95))
    assert (heard.command, heard.slots) == ("call", {"who": "ann", "n": "c"})
    assert result(hmm=takes).command is None


def test_takes_and_text_that_are_both_sure_of_different_sentences_cancel():
    heard = result(hmm=reading({"go a b": 30, "go a a": 0}), text=spelled("call ann a", 0.99))
    assert (heard.command, heard.reason) == (None, "ambiguous")
