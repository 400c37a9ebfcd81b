"""Both ways of docs/home-assistant.md, from speech to a lamp, with Home Assistant's own code."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sayagain.audio.wav import to_pcm
from tests.support.cache import copy_of
from tests.support.pages import blocks
from tests.support.servers import await_port, mosquitto, running, worker
from tests.support.stack import SMALL, Stack, free_port
from tests.support.tools import BIN, require, user_env
from tests.support.voices import recording, teach_examples

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def house(tmp_path_factory):
    """The command that starts Home Assistant, which pins libraries that sayagain has too."""
    uv, venv = require("uv"), tmp_path_factory.mktemp("house") / "venv"
    subprocess.run([uv, "venv", "-q", "-p", sys.executable, venv], cwd=venv.parent, check=True)
    install = [uv, "pip", "install", "-q", "-p", venv, "-r", HERE / "requirements.txt"]
    subprocess.run(install, cwd=venv.parent, check=True)
    return venv / "bin" / "python", HERE / "house.py"


def test_a_profiles_command_is_a_trigger_that_turns_the_lamp_on(house, tmp_path):
    port, env = free_port(), user_env(copy_of(teach_examples, tmp_path / "home"))
    written = blocks("docs/home-assistant.md", "toml")[0].replace("homeassistant.local", f"127.0.0.1:{port}")
    (tmp_path / "home.toml").write_text(written.partition("[on]")[0])
    listen = (BIN / "sayagain", "run", tmp_path / "home.toml", "-", "--rate", 16_000, "--act")
    with (
        mosquitto(tmp_path, port),
        running(*listen, env=env, stdin=subprocess.PIPE) as sayagain,
        running(*house, tmp_path, "mqtt", port, "lights on", stdout=subprocess.PIPE) as assistant,
    ):
        assert assistant.stdout.readline() == b"ready\n"
        sayagain.communicate(to_pcm(recording("computer", "lights on")))
        assert assistant.stdout.readline() == b"on\n"


def test_assist_wakes_to_a_taught_word_and_turns_the_lamp_on(house, tmp_path):
    said = recording("computer", "turn on the lamp", pause_s=1.5)
    (tmp_path / "said.pcm").write_bytes(to_pcm(np.concatenate([said, recording(pause_s=30)])))
    port, settings = free_port(), {"wyoming_vocab": "home", "wyoming_wake": "computer"}
    with (
        Stack(copy_of(teach_examples, tmp_path / "home"), [*SMALL, "dtw"]) as stack,
        worker("wyoming", stack.env, wyoming_port=port, **settings) as server,
    ):
        await_port(port, server)
        command = [*house, tmp_path, "wyoming", str(port), tmp_path / "said.pcm"]
        assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout == b"on\n"
