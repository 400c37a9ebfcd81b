"""`sayagain run` on recordings, and `sayagain service`."""

import json
import re
import subprocess

import pytest

from sayagain.audio.wav import to_wav
from tests.support.pages import block, blocks, run_block
from tests.support.takes import spoken
from tests.support.tools import require, sayagain, user_env
from tests.support.voices import recording

PROFILE = """\
vocab = "cockpit"
wake = { command = "landing lights", for_s = 4 }
commands."gear up".run = ["./note", "up"]
"""


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "note").write_text('#!/bin/sh\necho "$1" | tee -a log\n')
    (tmp_path / "note").chmod(0o755)
    (tmp_path / "profile.toml").write_text(PROFILE)
    (tmp_path / "said.wav").write_bytes(to_wav(spoken(["gear up", "landing lights", *["gear up"] * 3])))
    return tmp_path / "profile.toml"


def reasons(done):
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    return [each["reason"] for each in results if each["confidence"] > 0.5]


def test_a_file_or_pipe_acts_only_when_asked(profile, trained_home):
    env, said = user_env(trained_home.store.path), profile.with_name("said.wav")
    shown = sayagain("run", profile, "-", env=env, stdin=said.read_bytes())
    assert (shown.returncode, shown.stdout.count("asleep")) == (0, 2)
    assert not profile.with_name("log").exists()
    assert reasons(sayagain("run", profile, said, "--act", "--json", env=env)) == [
        "asleep",
        *[None] * 3,
        "asleep",
    ]
    assert profile.with_name("log").read_text() == "up\nup\n"


def test_through_the_workers_nothing_gets_past_the_profile_to_the_outlets(profile, stack):
    mark = stack.mark()
    done = sayagain("run", profile, profile.with_name("said.wav"), "--act", "--json", env=stack.env)
    assert reasons(done) == ["asleep", None, None, None, "asleep"]
    assert (profile.with_name("log").read_text(), stack.results(mark)) == ("up\nup\n", [])


def test_a_mistake_stops_it_before_it_listens(profile, trained_home):
    profile.write_text(PROFILE.replace("gear up", "gear upp"))
    done = sayagain("run", profile, "--device", "none such", env=user_env(trained_home.store.path))
    assert (done.returncode, done.stdout) == (1, "")
    assert (
        done.stderr
        == f'sayagain: {profile}, line 3: "cockpit" has no command "gear upp": did you mean "gear up"?\n'
    )


def test_the_first_example_of_the_manual(examples_env, tmp_path):
    (tmp_path / "cockpit.toml").write_text(blocks("docs/acting.md", "toml")[0])
    (tmp_path / "flight.wav").write_bytes(to_wav(recording("gear up", "eject", "confirm")))
    shown = run_block(block("docs/acting.md", "flight.wav"), cwd=tmp_path, env=examples_env)

    def without_figures(text):
        return re.sub(r"[\d.]+", "", text).split()

    assert without_figures(shown) == without_figures(blocks("docs/acting.md", "text")[0])


@pytest.mark.parametrize("action", ['key = "g"', 'run = ["true"]'])
def test_a_service_passes_systemds_own_check(trained_home, tmp_path, action):
    (folder := tmp_path / 'a "b" 100%h $HOME\\\nc').mkdir()
    (path := folder / "кабіна 1.toml").write_text(f'vocab = "cockpit"\ncommands."gear up".{action}')
    env = user_env(trained_home.store.path, XDG_CONFIG_HOME=str(tmp_path), XDG_RUNTIME_DIR=str(tmp_path))
    installed = sayagain("service", "install", path, env=env)
    (unit,) = tmp_path.glob("systemd/user/*")
    assert f"systemctl --user enable --now {unit.name}\n" in installed.stdout
    assert unit.stat().st_mode & 0o777 == 0o600
    verify = [require("systemd-analyze"), "--user", "verify", unit]
    verified = subprocess.run(verify, env=env, capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False), verified.stderr

    parsed = subprocess.run(
        verify, env=env | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True
    ).stdout
    assert f"Environment: SAYAGAIN_HOME={trained_home.store.path}\n" in parsed
    assert r"a \"b\" 100%h \$\$HOME\\\nc/" in parsed  # As systemd shows it: $$ becomes $ when it runs.
    assert ("WantedBy=graphical-session.target" in unit.read_text()) == ("key" in action)

    (namesake := tmp_path / path.name).write_text('vocab = "cockpit"')
    assert "another profile" in sayagain("service", "install", namesake, env=env).stderr
    assert sayagain("service", "remove", path, env=env).returncode == 0
    assert not unit.exists()
