import json
import random
from collections import Counter

import hassil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayagain.demo import SENTENCES
from sayagain.grammar import compile_grammar, script
from tests.support.takes import refusal

HEADING = (SENTENCES / "sentences.yaml").read_text()


def grammar(*sentences: str, language="en", **sections) -> str:
    intents = {"it": {"data": [{"sentences": sentences}]}}
    return json.dumps({"language": language, "intents": intents} | sections, indent=1, ensure_ascii=False)


def every_sentence(graph, node=0):
    if node in graph.finals:
        yield ()
    for word, target in graph.arcs[node].items():
        yield from ((word, *rest) for rest in every_sentence(graph, target))


def slots(text: str, said: str) -> dict[str, str]:
    return compile_grammar(text).parse(said.split()).slots


templates = st.recursive(
    st.sampled_from(["up", "down", "gear", "<rule>", "{side}"]),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} {}", "({}|{})", "[{}] {}", "{} [{}]", "({};{})"]), inner, inner
    ),
    max_leaves=5,
)


@settings(max_examples=60)
@given(templates)
def test_the_graph_holds_just_the_sentences_that_hassil_lists(template):
    text = grammar(
        template,
        expansion_rules={"rule": "[the] light[s]"},
        lists={"side": {"values": ["left", "far right"]}},
    )
    listed = {
        tuple(said.split()) for _, said in hassil.sample_intents(hassil.Intents.from_dict(json.loads(text)))
    }
    graph = compile_grammar(text)
    assert sorted(every_sentence(graph)) == sorted(listed)
    assert graph.n_sentences == len(listed)
    assert all(graph.parse(words).command == "it" for words in listed)
    assert set(graph.sample(5, random.Random(0), graph.words)) <= listed


def test_a_slot_that_is_filled_again_joins_its_values():
    meaning = compile_grammar(HEADING).parse(["heading", "zero", "seven", "zero"])
    assert (meaning.command, meaning.slots, meaning.text) == (
        "heading",
        {"degrees": "070"},
        "heading zero seven zero",
    )
    assert compile_grammar(HEADING).parse(["heading", "zero", "seven"]) is None


def test_ranges_are_spelled_in_the_grammars_language():
    numbers = {"n": {"range": {"from": 0, "to": 100}}}
    assert slots(grammar("set {n}", lists=numbers), "set forty two") == {"n": "42"}
    assert slots(grammar("auf {n}", language="de", lists=numbers), "auf zweiundvierzig") == {"n": "42"}
    assert slots(grammar("set {n}", language="EN-GB", lists=numbers), "set two") == {"n": "2"}
    assert slots(grammar("flaps {0..40,10:degrees}"), "flaps thirty") == {"degrees": "30"}


def test_values_stay_as_they_were_typed():
    text = "language: en\nintents: {it: {data: [{sentences: ['{a} {b}'], slots: {c: no}}]}}\n"
    text += "lists: {a: {values: [on, off]}, b: {values: [{in: bond, out: 007}]}}"
    assert slots(text, "on bond") == {"a": "on", "b": "007", "c": "no"}


@pytest.mark.parametrize("saved", ["\ufeff" + HEADING, HEADING.replace("\n", "\r\n"), HEADING.rstrip()])
def test_the_way_a_file_was_saved_changes_nothing(saved):
    assert compile_grammar(saved).arcs == compile_grammar(HEADING).arcs


def test_a_folders_name_is_split_into_words_or_stays_whole():
    graph = compile_grammar(HEADING)
    assert graph.split("Heading two-seven_zero.") == ("heading", "two", "seven", "zero")
    assert graph.split("heading north") is None
    unspaced = compile_grammar(grammar("(打开|关闭)灯", language="zh", settings={"ignore_whitespace": True}))
    assert unspaced.parse(unspaced.split("关闭灯")).text == "关闭灯"


@pytest.mark.parametrize(
    ("text", "code", "told"),
    [
        (
            grammar("play {song}", lists={"song": {"wildcard": True}}),
            "bad_sentences",
            "(lists.song): a wildcard",
        ),
        (
            grammar("go {side}"),
            "bad_sentences",
            "line 8 (intents.it.data[0].sentences[0]): there is no list {side}",
        ),
        (grammar("go <far>"), "bad_sentences", "no rule <far>"),
        (grammar("<a>", expansion_rules={"a": "x <b>", "b": "[<a>]"}), "bad_sentences", "<a> -> <b> -> <a>"),
        (grammar("go (up|down"), "bad_sentences", "has 1 of ( and 0 of )"),
        (grammar("{0..99999:n}"), "too_large", "digit by digit"),
        (grammar("go " * 41), "too_large", "limit of 40 words"),
        (grammar(f"({'|'.join(f'w{n}' for n in range(2001))})"), "too_large", "2,000 different words"),
        ("language: en\nintents:\n\tit: 1", "bad_sentences", "line 3 is not valid YAML"),
        ("", "bad_sentences", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_place(text, code, told):
    error = refusal(compile_grammar, text)
    assert error.code == code
    assert told in error.message


def test_a_million_sentences_are_never_listed():
    words = {"w": {"values": [f"w{number}" for number in range(1000)]}}
    graph = compile_grammar(grammar("{w:one} {w:other}", lists=words))
    assert (graph.n_sentences, len(graph.arcs)) == (10**6, 3)


def test_the_script_is_short_and_covers_every_word():
    graph = compile_grammar(HEADING)
    lines = [graph.split(line) for line in script(graph)]
    assert len(lines) == 17  # Fifty digits, three at a time.
    assert all(map(graph.parse, lines))
    assert min(Counter(word for line in lines for word in line)[word] for word in graph.words) >= 5
    have = dict.fromkeys(graph.words, 5)
    assert script(graph, have=have) == []
    assert [line.count("nine") > 0 for line in script(graph, have=have | {"nine": 4})] == [True]
