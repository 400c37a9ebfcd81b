"""Every command in docs/integrations.md, as it stands but for its ports."""

import re
import shlex
import subprocess
from contextlib import ExitStack

from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from sayagain_services.stages import wanted_stages
from tests.support.pages import blocks, run_block
from tests.support.servers import await_outlets, await_port, mosquitto, running, worker
from tests.support.stack import free_port
from tests.support.takes import QUICK, new_takes, spoken, try_file
from tests.support.tools import ROOT


def test_the_integrations_page(stack, tmp_path, monkeypatch):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "take.wav").write_bytes(to_wav(spoken(["gear up"])))
    ports = {port: free_port() for port in ("1883", "8751", "10300")}
    mqtt_up, robot, webhook_up, webhook, wyoming_up, transcribe = (
        re.sub(r"\b\d{4,5}\b", lambda port: str(ports[port[0]]), body)
        for body in blocks("docs/integrations.md")
    )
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
        started.enter_context(mosquitto(tmp_path, ports["1883"]))
        added = {stage: started.enter_context(worker(stage, env)) for stage in set(wanted_stages()) - usual}
        robot, webhook = (
            started.enter_context(
                running(*shlex.split(line), cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True)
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
        assert run_block(transcribe, cwd=tmp_path, env=env) == "gear up\n"
