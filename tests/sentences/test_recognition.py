from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, STEP_S, Audio
from sayagain.demo import OTHERS
from sayagain.endpoint.clip import cut
from sayagain.endpoint.live import Segmenter
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.engine import Engine
from sayagain.evaluation.noise import engine_noise, in_noise, joined
from sayagain.features.frames import extract
from sayagain.grammar import compile_grammar
from sayagain.sentences.lexicon import word_class
from sayagain.settings import IGNORE
from sayagain.training import train
from sayagain.training.embedded import align_sentences
from sayagain.training.words import sequences
from tests.support.sentences import GRAMMAR, QUICK, WHOLE, heading, in_a_room, sentence_takes, takes_of
from tests.support.takes import take_files, try_file

# A name need not be what is spoken, so the demo's commands can stand for single words.
WORDS = {"a": "autopilot off", "b": "flaps down", "c": "gear up", "d": "landing lights"}
CODES = """
language: en
intents: {code: {data: [{sentences: ["{w:code} {w:code} [{w:code}]"]}]}}
lists: {w: {values: [a, b, c, d]}}
"""


@pytest.fixture(scope="module")
def codes() -> Engine:
    """Taught from single words."""
    takes = dict(zip(WORDS, takes_of(*WORDS.values()).values(), strict=True))
    return Engine(train("v", "", takes, QUICK, sentences=CODES, thorough=False))


def code(letters: str, pause_s: float = 0.0) -> np.ndarray:
    return joined([decode(try_file(WORDS[letter])).samples for letter in letters], pause_s)


def listen(engine: Engine, audio: Audio, chunk: int = 1600):
    segmenter = Segmenter(engine.manifest.endpoint)
    segmenter.patience = engine.patience
    chunks = (audio.part(slice(at, at + chunk)) for at in range(0, len(audio.samples), chunk))
    return [engine.judge(utterance) for one in chunks for utterance in segmenter.feed(one)]


@pytest.mark.parametrize(("digits", "degrees"), [("two seven zero", "270"), ("zero nine five", "095")])
def test_a_new_sentence_is_heard_in_noise_word_by_word(engine, digits, degrees):
    rng = np.random.default_rng(0)
    result = engine.recognize(Audio(in_noise(heading(digits), engine_noise(5, rng), 12, rng)))
    assert (result.command, result.slots, result.text) == (
        "heading",
        {"degrees": degrees},
        f"heading {digits}",
    )
    assert result.votes == dict.fromkeys(QUICK.voters, "heading")
    assert all(one.start_s < one.end_s <= other.start_s for one, other in pairwise(result.words))
    assert result.start_s == pytest.approx(0.6 + 0.25, abs=0.15)
    assert min(word.confidence for word in result.words) > 0.8


def test_a_sentence_that_breaks_off_is_never_completed(engine):
    result = engine.recognize(in_a_room(heading("two seven"), 0.5))
    assert (result.command, result.best, result.reason) == (None, "heading", "incomplete")


def test_a_sound_too_short_for_any_sentence_still_has_a_best(codes):
    result = codes.recognize(Audio(code("a")[RATE_HZ // 3 :][: RATE_HZ // 5]))
    assert (result.command, result.best) == (None, "code")


def test_a_word_too_many_rejects_the_sentence(codes):
    assert codes.recognize(in_a_room(code("abcd"))).reason == "extra_speech"


@pytest.mark.parametrize("other", sorted(OTHERS.iterdir()), ids=lambda path: path.stem)
def test_an_unknown_word_is_not_taken_for_a_slots_value(codes, other):
    parts = [decode(path).samples for path in (try_file("gear up"), other, try_file("flaps down"))]
    assert codes.recognize(in_a_room(joined(parts))).command is None


def test_whole_commands_are_judged_as_they_are_without_sentences(engine):
    plain = Engine(train("v", "", takes_of(*WHOLE), QUICK, thorough=False))
    for command in WHOLE:
        mixed, alone = (one.recognize(decode(try_file(command))) for one in (engine, plain))
        assert (mixed.command, mixed.slots) == (alone.command, alone.slots) == (command, {})
    assert engine.manifest.commands == (*WHOLE, "heading")


@settings(max_examples=12)
@given(st.text("abcd", min_size=2, max_size=3), st.sampled_from([0.0, 0.3, 1.0]))
def test_words_taught_alone_are_heard_with_or_without_pauses(codes, letters, pause_s):
    result = codes.recognize(in_a_room(code(letters, pause_s)))
    assert (result.command, result.slots) == ("code", {"code": letters})


def test_a_faint_last_word_is_not_lost(codes):
    assert codes.recognize(in_a_room(code("ab"), 0.3, 0.3 * code("c"))).text == "a b c"


@pytest.mark.parametrize("voter", QUICK.voters)
def test_every_voter_reads_sentences_alone(codes, voter):
    assert codes.recognize(in_a_room(code("dab")), [voter]).text == "d a b"


def test_words_are_found_where_they_were_joined():
    rng, said, lengths = np.random.default_rng(0), [], {word: [] for word in WORDS}
    for _ in range(10):
        words = list(rng.permutation(list(WORDS))[:3])
        parts = [joined([decode(rng.choice(take_files(WORDS[word]))).samples])[4800:-4800] for word in words]
        ends_s = 0.5 + np.cumsum([len(part) for part in parts]) / RATE_HZ
        for word, part, end_s in zip(words, parts, ends_s, strict=True):
            lengths[word].append((end_s - len(part) / RATE_HZ, end_s))
        said.append((words, extract(cut(in_a_room(0.5, *parts, 0.5), EndpointConfig(connected=True)))))
    for word, takes in align_sentences(said).items():
        offsets = [[take.frames.utterance.heard.offset_s] for take in takes]
        found = np.array([(take.word.start, take.word.stop) for take in takes]) * STEP_S + offsets
        np.testing.assert_allclose(found, lengths[word], atol=0.12)
        assert all(take.embedded and take.states[-1] == takes[0].states[-1] for take in takes)


def test_a_take_too_short_for_its_words_spoils_nothing():
    takes = sentence_takes() | {"one two three four five six seven eight": takes_of("gear up")["gear up"][:1]}
    model = train("v", "", takes, replace(QUICK, voters=("hmm",)), sentences=GRAMMAR, thorough=False)
    assert Engine(model).recognize(in_a_room(heading("two seven zero"))).slots == {"degrees": "270"}


def test_training_joins_only_words_that_may_follow_one_another():
    graph = compile_grammar(GRAMMAR)
    drawn = sequences(graph, [word_class(word) for word in graph.words])
    assert {number for words in drawn for number in words} == set(range(len(graph.words)))
    assert not any(graph.words.index("heading") in words[1:] for words in drawn)


def test_a_sound_to_ignore_needs_no_whole_command_beside_it():
    takes = sentence_takes() | {IGNORE: takes_of("gear up")["gear up"]}
    model = train("v", "", takes, replace(QUICK, voters=("dtw",)), sentences=GRAMMAR, thorough=False)
    result = Engine(model).recognize(decode(try_file("gear up")))
    assert (result.command, result.reason) == (None, "ignored")


def test_no_digit_is_to_be_reworded(engine):
    assert engine.manifest.advice == ()


@pytest.mark.parametrize(("letters", "waits_s"), [("abc", (0, 0.5)), ("ab", (0.7, 0.9)), ("a", (1.4, 1.6))])
def test_a_live_stream_waits_only_while_the_sentence_may_go_on(codes, letters, waits_s):
    (result,) = listen(codes, in_a_room(1.0, code(letters), 2.5))
    assert result.command == ("code" if len(letters) > 1 else None)
    assert waits_s[0] < result.emitted_s - (1.0 + len(code(letters)) / RATE_HZ - 0.34) < waits_s[1]


def test_live_sentences_are_joined_across_pauses_and_kept_apart_after_their_ends(codes):
    audio = in_a_room(1.0, code("a"), 0.5, code("bc"), code("dab"), 2.0)  # Each has 0.3 s at either end.
    results = listen(codes, audio)
    assert [result.slots for result in results if result.command] == [{"code": "abc"}, {"code": "dab"}]
    assert listen(codes, audio, chunk=7777) == results
