"""The example profiles, run as a user would: spoken into a sound server, with a real screen and broker."""

import json
import queue
import re
import signal
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from paho.mqtt import publish

from tests.support.desktop import Room, virtual_screen
from tests.support.servers import mosquitto, running, subscriber
from tests.support.stack import free_port, wait_for
from tests.support.tools import BIN, ROOT, sayagain
from tests.support.voices import voice


class Speaker:
    """Talks to a `sayagain run` that listens in the room."""

    def __init__(self, process, room, log):
        self.process, self._room, self._log = process, room, log
        self._results = queue.Queue()
        threading.Thread(
            target=lambda: [self._results.put(json.loads(line)) for line in process.stdout]
        ).start()

    def await_note(self, text):
        wait_for(lambda: text in self._log.read_text() or self.process.poll() is not None, text)
        assert text in self._log.read_text()

    def await_result(self, best):
        """Tones give results too, and those are passed over."""
        seen = []
        while not (seen and seen[-1]["best"] == best and seen[-1]["confidence"] > 0.5):
            try:
                seen.append(self._results.get(timeout=20))
            except queue.Empty:
                pytest.fail(f"{best} was not heard, only {seen}\n{self._log.read_text()}")
        return seen[-1]

    def say(self, text, best=None):
        """The reason for its refusal, or None. What a busy machine let expire is said again."""
        for _ in range(5):
            self._room.play(np.pad(voice(text), (12_000, 0)))
            if (reason := self.await_result(best or text)["reason"]) != "expired":
                return reason
        return reason


@pytest.fixture
def room(tmp_path_factory):
    with Room(tmp_path_factory.mktemp("room")) as room:
        yield room


@pytest.fixture
def example(examples_env, room, tmp_path):
    @contextmanager
    def start(name, port=1883, **env):
        text = (ROOT / "docs" / "examples" / f"{name}.toml").read_text()
        (path := tmp_path / f"{name}.toml").write_text(text.replace("1883", str(port)))
        with (
            (log := tmp_path / "notes.log").open("w") as notes,
            running(
                *(BIN / "sayagain", "run", path, "--json"),
                env=examples_env | room.env | env,
                stdout=subprocess.PIPE,
                stderr=notes,
            ) as process,
        ):
            speaker = Speaker(process, room, log)
            speaker.await_note("Listening")
            yield speaker
            process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 0
        # Unplugging the room takes its loudspeaker away too.
        may_fail = {"tone"} if "plugged in again" in log.read_text() else set()
        assert set(re.findall(r"(\w+) failed: ", log.read_text())) <= may_fail

    return start


def test_the_simulator(example, tmp_path):
    def keys():
        return [key for key in screen.key_events() if "Scroll" not in key]

    with virtual_screen(tmp_path) as screen:
        with example("simulator", **screen.env) as pilot:
            assert pilot.say("gear down") == "not_pressed"
            screen.xdotool("keydown", "Scroll_Lock")
            said = [pilot.say(text) for text in ("raise the gear", "eject", "confirm")]
            assert said == [None, "unconfirmed", None]
            assert pilot.say("heading two seven zero", "heading") is None
            assert pilot.say("brakes on") is None
            screen.xdotool("keyup", "Scroll_Lock")
            assert pilot.say("brakes off") == "not_pressed"
            assert keys()[-1] == "+b"
        wait_for(lambda: keys()[-1] == "-b", "the held key's release", 30)
        assert keys()[:4] == ["+Shift_L", "+G", "-G", "-Shift_L"]
        pressed = [key[1:] for key in keys()[4:] if key.startswith("+")]
        assert pressed == ["Control_L", "e", "Control_L", "h", "2", "7", "0", "Return", "b"]


def test_the_robot(example, examples_env, tmp_path):
    def steer(request, **state):
        publish.single("robot/voice", request, qos=1, hostname="127.0.0.1", port=port)

        def is_so():
            told = sayagain("tell", tmp_path / "robot.toml", "status", env=examples_env)
            return state.items() <= json.loads(told.stdout).items()

        wait_for(is_so, request, 60)

    port = free_port()
    with mosquitto(tmp_path, port), subscriber(port) as messages, example("robot", port) as worker:
        said = [worker.say(text) for text in ("stop", "let go", "use the arm", "let go")]
        assert said == [None, "out_of_mode", None, "unconfirmed"]
        assert worker.await_result("confirm")["reason"] == "own_sound"
        assert worker.say("confirm") is None
        steer("mute", muted=True)
        assert worker.say("stop") == "while_muted"
        steer("unmute", muted=False)
        steer("mode drive", mode="drive")
        assert worker.say("forward") is None
        wait_for(lambda: b"0.3" in messages[-1].payload, "the last command", 30)
    assert [(each.topic, each.payload) for each in messages if each.topic != "robot/voice"][:3] == [
        ("robot/speed", b'{"metres_a_second":0}'),
        ("robot/gripper", b"open"),
        ("robot/speed", b'{"metres_a_second":0.3}'),
    ]


def test_the_home_whose_microphone_is_unplugged(example, room, tmp_path):
    def published(prefix):
        return [each for each in messages if each.topic.startswith(prefix)]

    port = free_port()
    with mosquitto(tmp_path, port), subscriber(port) as messages, example("home", port) as resident:
        said = [
            resident.say(text) for text in ("lights on", "help me", "computer", "lights on", "never mind")
        ]
        assert said == ["asleep", None, None, None, None]
        room.unplug()
        resident.await_note("waiting for it to be plugged in")
        room.plug_in()
        resident.await_note("the microphone is back")
        assert [resident.say(text) for text in ("turn on the lamp", "help me")] == ["asleep", None]
        wait_for(lambda: len(published("sayagain/")) == 3, "the commands", 30)
    assert [each.topic for each in published("sayagain/")] == [
        f"sayagain/home/{command}" for command in ("help me", "lights on", "help me")
    ]
    triggers = {json.loads(each.payload)["subtype"] for each in published("homeassistant/")}
    assert triggers == {"lights on", "turn on the lamp", "help me"}
