"""Real actions, on results that the test gives."""

import json
import time
from itertools import repeat

import pytest

from sayagain import expiry
from sayagain.acting import actor, control
from sayagain.acting.runner import Runner
from sayagain.audio.signal import PcmFormat
from tests.support.scripted import Scripted, heard
from tests.support.servers import Receiver, mosquitto, subscriber
from tests.support.stack import free_port, wait_for
from tests.support.takes import refusal

PCM = PcmFormat(16_000)
UNTIL_GO = '["sh", "-c", "until [ -e go ]; do sleep 0.02; done; echo slow >> log"]'


class Run:
    """`script(run, feed)` yields what is heard."""

    def __init__(self, profile, script, *, act=True, live=True):
        self.problems, self._log = [], profile.path.with_name("log")
        self.backend = Scripted(lambda feed: script(self, feed) if callable(script) else script)
        with Runner(profile, self.backend, act=act, report=self.problems.append) as self.runner:
            self.outcomes = list(self.runner.listen(repeat(bytes(640)), PCM, live=live))

    @property
    def log(self):
        return self._log.read_text().splitlines() if self._log.exists() else []

    @property
    def reasons(self):
        return [outcome.result.reason for outcome in self.outcomes]


def logs(*words):
    return json.dumps(["sh", "-c", 'for word; do echo "$word" >> log; done', "sh", *words])


def test_a_program_gets_each_slot_as_one_argument_and_only_when_asked_to_act(load):
    profile = load(f"""vocab = "cockpit"
        [commands.heading]
        run = {logs("{degrees}", "{side}")}
        defaults.side = "ahead" """)
    said = [heard("heading", slots={"degrees": "2 7; $(touch x)"})]
    shown = Run(profile, said, act=False)
    (line,) = [json.loads(outcome.to_json()) for outcome in shown.outcomes]
    assert (line["command"], line["acted"], shown.log) == ("heading", False, [])
    assert line["actions"][0]["run"][-2:] == Run(profile, said).log == ["2 7; $(touch x)", "ahead"]
    assert shown.backend.options == {"live": True, "name": "profile", "private": True}


def test_a_recordings_commands_keep_their_order(load):
    profile = load(f'vocab = "cockpit"\n[commands.heading]\nrun = {logs("{degrees}")}')
    said = [heard("heading", n, slots={"degrees": str(n)}) for n in range(20)]
    assert Run(profile, said, live=False).log == [str(n) for n in range(20)]


def test_a_slow_action_is_reported_and_delays_only_its_own_sequence(load, monkeypatch, tmp_path):
    monkeypatch.setattr(actor, "SLOW_S", 0.3)
    profile = load(f"""vocab = "cockpit"
        commands.eject = {{ run = {UNTIL_GO}, then = [{{ run = {logs("after")} }}] }}
        commands.stop.run = {logs("stop")}""")

    def script(run, feed):
        yield from (heard("eject"), heard("stop"))
        wait_for(lambda: run.log and run.problems, "the later command", 30)
        (tmp_path / "go").touch()

    run = Run(profile, script)
    assert (run.log, run.problems[0]) == (["stop", "slow", "after"], "sh is still running after 0.3 s")


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        ('run = ["false"]', "run failed: false exited with status 1"),
        ('run = ["./gone"]', "No such file"),
        ('run = ["sleep", "60"], timeout_s = 0.05', "sleep was stopped after 0.05 s"),
        ('run = ["echo", "{side}"]', 'the sentence gave no "side"'),
        ('url = "http://127.0.0.1:CLOSED/secret"', "url failed: ConnectError"),
    ],
)
def test_a_failure_is_reported_and_ends_only_its_own_sequence(load, action, problem):
    action = action.replace("CLOSED", str(free_port()))
    profile = load(f"""vocab = "cockpit"
        commands.heading = {{ {action}, then = [{{ run = {logs("never")} }}] }}
        commands.stop.run = {logs("stop")}
        on.failure.run = {logs("failed")}""")
    run = Run(profile, [heard("heading"), heard("stop")])
    assert sorted(run.log) == ["failed", "stop"]
    (reported,) = run.problems
    assert problem in reported
    assert "secret" not in reported + str(run.outcomes)


def test_a_command_that_expires_while_it_waits_its_turn_is_not_carried_out(load, tmp_path):
    profile = load(f'vocab = "cockpit"\ncommands.eject.run = {UNTIL_GO}\ncommands.stop.run = {logs("stop")}')

    def script(run, feed):
        yield heard("eject")
        yield expiry.stamped(heard("stop"), time.time(), 0.1)
        wait_for(lambda: run.problems, "the failure", 30)
        (tmp_path / "go").touch()

    assert Run(profile, script).log == ["slow"]


def test_cancel_drops_what_earlier_commands_have_yet_to_do(load):
    profile = load(f"""vocab = "cockpit"
        commands.eject.then = [{{ wait_s = 600 }}, {{ run = {logs("never")} }}]
        commands.stop = {{ cancel = true, run = {logs("stop")} }}""")
    assert Run(profile, [heard("eject"), heard("stop")]).log == ["stop"]


def test_a_url_gets_the_result_or_a_payload_of_its_own(load):
    with Receiver() as receiver:
        profile = load(f"""vocab = "cockpit"
            [commands.heading]
            url = "{receiver.url}"
            [[commands.heading.then]]
            url = "{receiver.url}"
            payload = {{ to = "{{degrees}}" }}
            headers.Authorization = "Bearer key" """)
        assert Run(profile, [heard("heading", slots={"degrees": '2"'})]).problems == []
    assert (receiver.taken[0]["slots"], receiver.taken[1]) == ({"degrees": '2"'}, {"to": '2"'})
    assert (receiver.headers["Authorization"], receiver.headers["Content-Type"]) == (
        "Bearer key",
        "application/json",
    )


def test_only_what_counts_is_published_and_under_its_main_name(load, tmp_path):
    port = free_port()
    profile = load(f"""vocab = "cockpit"
        wake = {{ command = "computer", for_s = 60 }}
        mqtt = {{ url = "mqtt://127.0.0.1:{port}", publish_commands = true, discovery = "off" }}
        commands."gear up".also = ["raise the gear"]
        commands.heading.confirm.command = "confirm" """)
    words = ["stop", "computer", "raise the gear", "heading", "confirm"]
    with mosquitto(tmp_path, port), subscriber(port) as messages:
        run = Run(profile, [heard(word, n, slots={"degrees": word}) for n, word in enumerate(words)])
        wait_for(lambda: len(messages) == 2, "two commands", 30)
    assert [each.topic for each in messages] == ["sayagain/cockpit/gear up", "sayagain/cockpit/heading"]
    assert json.loads(messages[1].payload)["slots"] == {"degrees": "heading"}
    assert [outcome.confirms for outcome in run.outcomes] == [None] * 4 + ["heading"]


def test_nothing_counts_while_its_own_prompt_plays(load, tmp_path):
    profile = load(f'vocab = "cockpit"\ncommands.eject = {{ run = {UNTIL_GO}, mute = true }}')

    def script(run, feed):
        feed(1)
        yield heard("eject")
        wait_for(lambda: run.runner._gate.sounds.is_open, "the prompt")
        feed(60)
        yield heard("stop", 59)
        (tmp_path / "go").touch()
        wait_for(lambda: not run.runner._gate.sounds.is_open, "its end")
        yield heard("stop", 60.9)
        assert b"" in feed(60), "what follows the prompt is not parted from it"
        yield heard("stop", 120)

    assert Run(profile, script).reasons == [None, "own_sound", "own_sound", None]


def test_another_program_steers_it_and_cannot_start_it_twice(load):
    profile = load(f"""vocab = "cockpit"
        wake = {{ command = "computer", for_s = 100 }}
        modes = {{ ground = [], air = ["eject"] }}
        on.sleep.run = {logs("asleep")}""")

    def script(run, feed):
        assert refusal(Run, profile, []).code == "already_running"
        assert control.tell(profile.path, "wake") == control.State(awake=True, muted=False, mode="ground")
        yield heard("eject", 1)
        assert 'did you mean "air"?' in refusal(control.tell, profile.path, "mode aer").message
        assert 'did you mean "mute"?' in refusal(control.tell, profile.path, "muet").message
        control.tell(profile.path, "mode air")
        assert control.tell(profile.path, "mute").muted
        feed(3)
        control.tell(profile.path, "unmute")
        yield heard("eject", 2)
        yield heard("eject", 50)
        feed(100)

    run = Run(profile, script)
    assert (run.reasons, run.log) == (["out_of_mode", "while_muted", None], ["asleep"])
    assert refusal(control.tell, profile.path, "status").code == "not_running"
