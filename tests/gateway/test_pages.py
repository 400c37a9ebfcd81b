"""Every command in docs/http.md and docs/integrations.md, as it stands but for its ports."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from sayagain_services.stages import wanted_stages
from tests.support.pages import blocks, run_block
from tests.support.servers import await_outlets, await_port, mosquitto, running, serve_gateway, worker
from tests.support.stack import free_port
from tests.support.takes import QUICK, new_takes, spoken, take_files, try_file
from tests.support.tools import ROOT, require


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "take.wav").write_bytes(to_wav(spoken(["gear up"])))
    for number, path in enumerate(take_files("gear up"), 1):
        (tmp_path / f"up{number}.wav").write_bytes(to_wav(decode(path).samples))
    return tmp_path


def commands(page, ports):
    return [re.sub(r"\b\d{4,5}\b", lambda port: str(ports[port[0]]), body) for body in blocks(page)]


def test_the_http_page(stack, folder):
    require("curl")
    stack.client.configure("cabin", QUICK)
    with ExitStack() as cleanup, serve_gateway(stack.env) as gateway:
        cleanup.callback(stack.client.remove, "cabin")
        added, training, result, streamed, status = (
            run_block(body, cwd=folder, env=stack.env | {"SAYAGAIN_TOKEN": "unused"})
            for body in commands("docs/http.md", {"8750": gateway.port})
        )
    assert len(json.loads(added)["added"]) == 3
    assert '"trained":true' in training
    assert json.loads(result)["command"] == streamed.strip() == "gear up"
    assert json.loads(status)["ready"]


def test_the_integrations_page(stack, folder, monkeypatch):
    ports = {port: free_port() for port in ("1883", "8751", "10300")}
    mqtt_up, robot, webhook_up, webhook, wyoming_up, transcribe = commands("docs/integrations.md", ports)
    env = stack.env
    # The rest of `up` is running already, so start just the stages that these settings add to it.
    usual = set(wanted_stages())
    for command in (mqtt_up, webhook_up, wyoming_up):
        name, value = re.fullmatch(r"(\w+)=(\S+) sayagain up\n", command).groups()
        env[name] = value
        monkeypatch.setenv(name, value)
    said = {"forward": "gear up", "right": "flaps down"}
    stack.client.configure("robot", QUICK)
    stack.client.enroll(
        "robot", [NewTake(name, take.audio) for name in said for take in new_takes([said[name]])]
    )

    with ExitStack() as started:
        started.callback(stack.client.remove, "robot")
        started.enter_context(mosquitto(folder, ports["1883"]))
        added = {stage: started.enter_context(worker(stage, env)) for stage in set(wanted_stages()) - usual}
        robot, webhook = (
            started.enter_context(
                running(*shlex.split(line), cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
            )
            for line in (robot, webhook)
        )
        ready = robot.stdout.readline()
        assert webhook.stdout.readline() == "ready\n"
        await_outlets(stack.db, 2)
        for command in ("forward", "right", "forward"):
            assert stack.client.recognize("robot", try_file(said[command]), live=True).command == command
            assert webhook.stdout.readline() == f"robot: {command}\n"
        assert [ready + "".join(robot.stdout.readline() for _ in range(3))] == blocks(
            "docs/integrations.md", "text"
        )

        await_port(ports["10300"], added["wyoming"])
        assert run_block(transcribe, cwd=folder, env=env) == "gear up\n"
