"""What a model may write for a grammar, and what its writing means. No model is needed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.grammar import compile_grammar
from sayagain.typed.lexicon import Lexicon, Spellings, Tokens
from sayagain.typed.spelling import token_text

BYTES = Tokens({byte: bytes([byte]) for byte in range(256)})


def grammar(*sentences, language="en", **more):
    intents = {"it": {"data": [{"sentences": list(sentences)}]}}
    return compile_grammar(json.dumps({"language": language, "intents": intents, **more}, ensure_ascii=False))


def lexicon_of(graph, tokens=BYTES):
    return Lexicon(Spellings.of(graph, graph.language), tokens)


def read(lexicon, written):
    """The sentences that the writing spells. The automaton and the parser must agree on whether it is one."""
    text, state = token_text(written.encode()), lexicon.START
    for byte in text:
        tokens, states = lexicon.following(state)
        state = dict(zip(tokens.tolist(), states, strict=True)).get(byte, frozenset())
    sentences = [" ".join(parse.words) for parse in lexicon.parses(text)]
    assert lexicon.is_final(state) == bool(sentences)
    return sentences


@pytest.mark.parametrize(
    ("typed", "written", "language"),
    [
        ("lights on", " Lights, on!", "en"),
        ("autopilot off", "Auto-pilot off.", "en"),
        ("turn on wi-fi", "Turn on WiFi", "en"),
        ("i'd like tea", "I’d like tea", "en"),
        ("channel 5", "Channel five", "en"),
        ("channel five", "channel 5", "en"),
        ("runway 27", "runway two seven", "en"),
        ("runway 27", "Runway twenty-seven", "en"),
        ("heading two seven zero", "Heading 270.", "en"),
        ("climb one thousand five hundred", "Climb 1,500", "en"),
        ("climb 1,500", "climb one thousand five hundred", "en"),
        ("load a320", "Load A three hundred twenty", "en"),
        ("fifty percent", "50%", "en"),
        ("3rd floor", "Third floor", "en"),
        ("turn right", "Turn, write", "en"),
        ("iced tea", "ice tea", "en"),
        ("café crème", "Cafe creme", "fr"),
        ("stufe einundzwanzig", "Stufe 21", "de"),
        ("إلغاء", "اَلغاء.", "ar"),
        ("включи свет", "Включи свет!", "ru"),
    ],
)
def test_what_sounds_the_same_is_the_same(typed, written, language):
    assert read(lexicon_of(grammar(typed, "stop", language=language)), written) == [typed]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("eject", "No, eject"),
        ("eject", "Eject. No."),
        ("lights on", "lights"),
        ("set twenty five", "set 2.5"),
        ("set 25", "set 2 5"),
        ("set 2.5", "set 25"),
    ],
)
def test_what_sounds_different_is_no_sentence(typed, written):
    assert read(lexicon_of(grammar(typed)), written) == []


def test_the_plainest_reading_wins_and_a_tie_is_kept():
    assert read(lexicon_of(grammar("go to", "go two")), "go to") == ["go to"]
    assert read(lexicon_of(grammar("twenty", "two zero")), "20") == ["twenty"]
    pairs = lexicon_of(grammar("(one|eleven) (five|fifteen)"))
    assert sorted(read(pairs, "115")) == ["eleven five", "one fifteen"]
    assert read(pairs, "11, 5") == ["eleven five"]


def test_a_token_may_span_words_of_a_script_without_spaces():
    graph = grammar("打开 灯", language="zh", settings={"ignore_whitespace": True})
    lexicon = lexicon_of(graph, Tokens({0: "打开灯".encode(), 1: "关".encode(), 2: "打".encode()[:2]}))
    tokens, states = lexicon.following(lexicon.START)
    assert dict(zip(tokens.tolist(), map(lexicon.is_final, states), strict=True)) == {0: True, 2: False}


RANGE = grammar("set {n}", lists={"n": {"range": {"from": 0, "to": 2500}}})
RANGE_LEXICON = lexicon_of(RANGE)


@given(st.integers(0, 2600))
def test_a_numeral_fills_its_range_with_its_own_value(number):
    values = [RANGE.parse(sentence.split()).slots["n"] for sentence in read(RANGE_LEXICON, f"Set {number}.")]
    assert values == ([str(number)] if number <= 2500 else [])


@given(st.text(min_size=1, max_size=12).filter(str.strip))
def test_any_typed_word_can_be_spelled_or_is_left_out(name):
    lexicon = lexicon_of(compile_grammar(None, ("stop", f"go {name}")))
    assert read(lexicon, "stop") == ["stop"]
    read(lexicon, f"go {name}")
