import json
import re
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from sayagain_services.cli import app
from sayagain_services.cli.vocab import parse_changes
from tests.support.pages import blocks
from tests.support.takes import COMMANDS, VOCAB, refusal, try_file
from tests.support.tools import sayagain, user_env


@pytest.mark.parametrize(
    ("changes", "patch"),
    [
        (["min_confidence=0.8", "language=no"], {"min_confidence": 0.8, "language": "no"}),
        (["min_confidence=.8"], {"min_confidence": 0.8}),
        (["min_confidence=99.9 %"], {"min_confidence": 0.999}),
        (["voters=hmm, dtw"], {"voters": ["hmm", "dtw"]}),
        (["voters=hmm", "hybrid.effort="], {"voters": ["hmm"], "hybrid": {"effort": None}}),
        (["command_min_confidence.v1.5 = on=0.9"], {"command_min_confidence": {"v1.5 = on": 0.9}}),
    ],
)
def test_settings_are_read_as_people_type_them(changes, patch):
    assert parse_changes(changes) == patch


@pytest.mark.parametrize("changes", [["min_confidence"], ["hybrid=", "hybrid.effort=1"]])
def test_what_is_no_setting_is_refused(changes):
    assert refusal(parse_changes, changes).code == "bad_setting"


def test_show_gives_the_same_through_either_backend(either_env):
    info = json.loads(sayagain("vocab", "show", VOCAB, "--json", env=either_env).stdout)
    assert {command: len(takes) for command, takes in info["commands"].items()} == dict.fromkeys(COMMANDS, 5)


@pytest.fixture
def run(quick_home, tmp_path, monkeypatch):
    """Gives a command line's standard output. It runs in this process, and trains nothing behind it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SAYAGAIN_HOME", str(quick_home.store.path))
    monkeypatch.setattr("sayagain.vocabulary.background.start", lambda *_, **__: None)
    shutil.copy(try_file("gear up"), "gear-up.wav")
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).stdout


def test_the_manuals_sessions_print_what_they_show(run, tmp_path):
    def masked(text):
        return re.sub(r"\d{16}-\w{4}|\d+-\d+-\d+ \d+:\d+|\d+%", "#", text).split()

    for session in blocks("docs/teaching.md", "console"):
        for line, shown in re.findall(r"^\$ sayagain (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
            assert masked(run(line)) == masked(shown), line
    assert (tmp_path / "cockpit.zip").stat().st_mode & 0o077 == 0


def test_a_misheard_utterance_is_played_corrected_and_moved(run, quick_home, tmp_path):
    run("vocab set cockpit history.keep=1 history.audio=true min_confidence=85%")
    run("recognize gear-up.wav --vocab cockpit")
    entry = json.loads(run("vocab history cockpit --json"))["id"]
    run(f"vocab audio cockpit {entry} heard.wav")
    run(f"vocab correct cockpit {entry} 'flaps down' --speaker copilot")
    take = quick_home.describe(VOCAB).commands["flaps down"][-1]
    run(f"vocab move cockpit 'flaps down' {take.id} 'gear up' --no-wait")
    assert quick_home.take_audio(VOCAB, "gear up", take.id) == (tmp_path / "heard.wav").read_bytes()
    shown = run("vocab show cockpit")
    assert re.search(rf"gear up +{take.id} .* history +copilot", shown)
    assert re.search(r"min_confidence +85%", shown)


def test_no_slip_of_the_hand_loses_anything(home, tmp_path):
    env, backup = user_env(home.store.path), tmp_path / "backup.zip"
    backup.write_text("last week's")
    assert sayagain("vocab", "remove", VOCAB, env=env).returncode == 1
    assert sayagain("vocab", "export", VOCAB, backup, env=env).returncode == 1
    assert sayagain("vocab", "set", "cokpit", "min_confidence=0.9", env=env).returncode == 1
    assert (home.store.names(), backup.read_text()) == ([VOCAB], "last week's")
