"""Typed commands with the real models, on synthetic speech."""

import json
import subprocess
import sys

import numpy as np
import pytest

from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_wav
from sayagain.demo import OTHERS
from sayagain.pretrained import shelf
from tests.support.pages import block, run_block
from tests.support.pretrained import said
from tests.support.stack import Stack
from tests.support.takes import new_takes, noisy, quiet_home, refusal, spoken, try_file
from tests.support.tools import user_env

TYPED = ["gear up", "flaps down", "Autopilot: OFF!", "landing lights"]
PAGE = "docs/typed.md"


@pytest.fixture(scope="module")
def typed_home(pretrained, tmp_path_factory):
    pretrained("english")
    home = quiet_home(tmp_path_factory.mktemp("typed"))
    home.add_commands("typed", TYPED)
    home.set_sentences("house", block(PAGE, "intents", "yaml"))
    return home


def test_typed_commands_are_recognized_with_no_takes(typed_home):
    files = [try_file(name) for name in ("gear up", "flaps down", "autopilot off", "landing lights")]
    assert [result.command for result in typed_home.recognize_all("typed", files)] == TYPED


def test_speech_outside_the_grammar_is_rejected(typed_home):
    others = [*sorted(OTHERS.iterdir()), try_file("gear down"), try_file("flaps up")]
    two = to_wav(spoken(["gear up", "flaps down"], pause_s=0.1))
    sounds = [*others, two, said("do not use the landing lights"), said("landing lights, no, wait")]
    assert [result.command for result in typed_home.recognize_all("typed", sounds)] == [None] * len(sounds)


def test_a_sentence_fills_a_range_and_times_its_words(typed_home):
    result = typed_home.recognize("house", said("set the volume to forty five percent"))
    assert (result.command, result.slots) == ("volume", {"level": "45"})
    assert [word.text for word in result.words] == result.text.split()
    assert all(0.02 <= word.end_s - word.start_s < 1 for word in result.words)


def test_a_sentence_that_breaks_off_is_incomplete(typed_home):
    result = typed_home.recognize("house", said("turn on the kitchen"))
    assert (result.command, result.reason) == (None, "incomplete")


def test_a_result_does_not_depend_on_earlier_ones(typed_home):
    first, _, again = typed_home.recognize_all(
        "typed", [try_file("gear up"), said("hm"), try_file("gear up")]
    )
    assert first == again


def test_a_stream_gives_each_typed_command(typed_home):
    pcm = (spoken(["gear up", "landing lights"]) * 32767).astype("<i2").tobytes()
    results = typed_home.listen("typed", [pcm], PcmFormat(RATE_HZ), live=False)
    assert [result.command for result in results] == ["gear up", "landing lights"]


def test_takes_help_a_typed_command_in_noise_and_cost_nobody_else(typed_home):
    clips = [to_wav(noisy("flaps down", 0, seed)) for seed in range(4)]
    others = [said("flaps down", "en-gb"), try_file("landing lights")]

    def confidences():
        results = list(typed_home.recognize_all("mixed", clips + others))
        assert [result.command for result in results[-2:]] == ["flaps down", "landing lights"]
        return np.array([result.confidence * (result.best == "flaps down") for result in results[:-2]])

    typed_home.configure("mixed", {"voters": ["dtw", "hmm", "text"]})
    typed_home.add_commands("mixed", TYPED)
    before = confidences()
    typed_home.enroll("mixed", new_takes(["flaps down", "gear up"], 3))
    after = confidences()
    assert (after >= before).all()
    assert after.mean() > before.mean()


def test_the_takes_of_one_command_do_not_claim_a_typed_one_that_sounds_like_it(typed_home):
    typed_home.configure("alike", {"voters": ["dtw", "hmm", "text"]})
    typed_home.add_commands("alike", ["flaps up", "flaps down", "gear up"])
    typed_home.enroll("alike", new_takes(["flaps down", "gear up"], 3))
    assert typed_home.recognize("alike", try_file("flaps up")).command == "flaps up"


def test_the_readme_and_the_page_give_a_vocabulary_with_no_takes(pretrained, tmp_path):
    pretrained("english")
    (tmp_path / "lights-on.wav").write_bytes(said("lights on"))
    env = user_env(tmp_path / "home")
    assert block("README.md", "lights-on.wav") == block(PAGE, "lights-on.wav")
    assert "lights-on.wav: lights on" in run_block(block(PAGE, "lights-on.wav"), cwd=tmp_path, env=env)


def test_another_language_uses_the_multilingual_model(pretrained, typed_home):
    pretrained("multilingual")
    commands = ["abre la puerta", "enciende la luz", "buenos días"]
    typed_home.configure("casa", {"language": "es-MX"})
    typed_home.add_commands("casa", commands)
    results = list(
        typed_home.recognize_all("casa", [said(text, "es") for text in [*commands, "no tengo dinero"]])
    )
    assert [result.best for result in results[:-1]] == commands
    assert results[-1].command is None


@pytest.mark.parametrize(
    ("language", "command", "advice"), [("yo", "tan ina", "sayagain record"), ("en", "свет", "`language`")]
)
def test_words_that_no_model_can_hear_get_advice(tmp_path, language, command, advice):
    home = quiet_home(tmp_path)
    home.configure("v", {"language": language})
    assert advice in refusal(home.add_commands, "v", [command]).message


def test_a_worker_needs_no_disk_and_agrees_with_the_process(pretrained, typed_home, tmp_path):
    (models := tmp_path / "models").mkdir()
    (link := models / pretrained("english").name).symlink_to(pretrained("english"))
    stages = "capture", "endpoint", "features", "vote", "trainer"
    with Stack(tmp_path / "home", stages, {"SAYAGAIN_MODELS": str(models)}) as stack:
        stack.client.add_commands("typed", TYPED)
        stack.remove("trainer")
        link.unlink()
        stack.add("text")
        there = stack.client.recognize("typed", try_file("gear up"))
    here = typed_home.recognize("typed", try_file("gear up"))
    assert (there.command, there.words) == ("gear up", here.words)


def test_a_model_that_is_not_needed_is_not_loaded(quick_home):
    code = (
        "import json, sys, sayagain, sayagain.voters.text, sayagain.voters.encoder\n"
        "sayagain.Home(sys.argv[1]).recognize('cockpit', sys.argv[2])\n"
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, quick_home.store.path, try_file("gear up")])
    assert not {"openvino", "huggingface_hub"} & set(json.loads(output))


def test_a_damaged_model_says_how_to_mend_it(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYAGAIN_MODELS", str(tmp_path))
    assert refusal(shelf.load, "english-0").code == "model_missing"
    shelf.path("english-0").write_bytes(b"PK\3\4 cut short")
    assert "sayagain models fetch english" in refusal(shelf.load, "english-0").message
