"""`sayagain up` as a user runs it, and every command and example of the pages about it."""

import json
import os
import re
import shutil
import signal
import subprocess
from types import SimpleNamespace
from urllib.request import urlopen

import psutil
import pytest

from sayagain.audio.wav import to_pcm, to_wav
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.client import Client
from sayagain.queue.link import Link
from sayagain.queue.messages import Ticket, pack
from sayagain_services.ports import claimed_port
from tests.support.pages import block, blocks, run_block
from tests.support.stack import Stack, wait_for
from tests.support.takes import FAST, quiet_home, spoken
from tests.support.tools import ROOT, require, sayagain, user_env

PAGE = "docs/deployment.md"


def start(body, env, **options):
    return subprocess.Popen(["bash", "-c", f"exec {body}"], env=env, text=True, **options)


@pytest.fixture(scope="module")
def up(trained_home, tmp_path_factory):
    require("redis-cli")
    folder = tmp_path_factory.mktemp("up")
    home = shutil.copytree(trained_home.store.path, folder / "home")
    quiet_home(home).configure("galley", {**FAST, "voters": ["hmm"]})
    (folder / "take.wav").write_bytes(to_wav(spoken(["gear up"]), 16_000))
    (folder / "take.pcm").write_bytes(to_pcm(spoken(["gear up"])))
    env = user_env(home, SAYAGAIN_LIVE_DEADLINE_S="60")
    with start(block(PAGE, "sayagain up"), env, stdout=subprocess.PIPE) as process:
        try:
            url = re.fullmatch(r"export SAYAGAIN_REDIS_URL=(\S+)\n", process.stdout.readline())[1]
            yield SimpleNamespace(
                process=process, home=home, folder=folder, url=url, env=env | {"SAYAGAIN_REDIS_URL": url}
            )
        finally:
            process.terminate()


def test_any_redis_client_can_push_a_file_and_a_stream(up):
    for body, label in zip(blocks("docs/queue.md"), ({"id": "a1"}, {"stream": "cabin"}), strict=True):
        printed = run_block(body, cwd=up.folder, env=up.env).splitlines()
        result = json.loads(next(line for line in printed if line.startswith("{")))
        assert result.items() >= {"best": "gear up", "vocab": "cockpit", **label}.items()


def test_the_python_examples(up):
    sync, asynchronous = (
        run_block(body, "python", cwd=up.folder, env=up.env) for body in blocks("docs/queue.md", "python")
    )
    assert re.fullmatch(r"gear up\ngear up [\d.]+\na2\n", sync)
    assert asynchronous == "gear up\ngear up\n"


def test_status_shows_the_pipeline_and_the_results(up):
    Client(up.url).recognize("cockpit", up.folder / "take.wav")
    *table, last = run_block(
        block("docs/monitoring.md", "status"), cwd=up.folder, env=user_env(up.home)
    ).splitlines()
    assert {*keys.PIPELINE, "gateway"} <= {line.split()[0] for line in table if line}
    assert any(line.startswith('Vocabulary "cockpit": version') for line in table)
    status = json.loads(last)
    assert status["ready"]
    assert status["recent"]["agreement"]["hmm"] == 1
    assert sayagain("health", env=up.env).returncode == 0


def test_every_worker_serves_metrics_whose_labels_no_client_chooses(up):
    assert Client(up.url).recognize("made-up-name", b"junk", id="made-up-id").error
    file = up.home / "run" / "targets.json"
    wait_for(lambda: len(json.loads(file.read_text())[0]["targets"]) == len(keys.PIPELINE) + 1)

    def scrape():
        (group,) = json.loads(file.read_text())
        return [urlopen(f"http://{target}/metrics").read().decode() for target in group["targets"]]

    wait_for(lambda: any('reason="unknown_vocabulary"' in page for page in scrape()))
    assert all("process_resident_memory_bytes" in page and "made-up" not in page for page in scrape())
    for name in re.findall(r"`(sayagain_\w+)`", (ROOT / "docs/monitoring.md").read_text()):
        assert any(f"\n{name}" in page for page in scrape()), name


def test_a_worker_joins_and_leaves(up):
    client = Client(up.url)
    with start(block(PAGE, "sayagain worker"), up.env) as worker:
        try:
            wait_for(lambda: client.status().stages["hybrid"].workers == 2)
        finally:
            worker.terminate()
    assert (worker.returncode, client.status().stages["hybrid"].workers) == (0, 1)


def test_dead_letters_are_listed_replayed_and_dropped(up):
    link, client = Link(up.url), Client(up.url)
    link("XADD", keys.BALLOTS, "*", "ticket", pack(Ticket(id="from-the-future", format=99)))
    wait_for(lambda: client.status().dead_letters)
    assert "format 99" in run_block(block(PAGE, "dead list"), cwd=up.folder, env=up.env)
    wait_for(lambda: not client.status().stages["vote"].waiting)
    sayagain("dead", "drop", "all", env=up.env)
    assert client.status().dead_letters == 0
    assert "no dead letter 'x'" in sayagain("dead", "replay", "x", env=up.env).stderr


def test_two_copies_that_start_at_once_choose_different_ports():
    with claimed_port() as usual:
        pass
    with claimed_port(usual) as first, claimed_port(usual) as second:
        assert first == usual != second


def test_a_second_up_on_one_home_is_refused(up):
    assert "already running" in sayagain("up", env=up.env).stderr


def test_ctrl_c_leaves_nothing_running_and_no_audio_on_the_disk(up):
    started = psutil.Process(up.process.pid).children(recursive=True)
    assert len(started) >= len(keys.PIPELINE) + 2
    up.process.send_signal(signal.SIGINT)
    assert up.process.wait() == 0
    assert not psutil.wait_procs(started, timeout=1)[1]
    speech = (up.folder / "take.pcm").read_bytes()[50_000:50_200]
    assert not any(speech in file.read_bytes() for file in (up.home / "run").rglob("*") if file.is_file())
    assert sayagain("status", env=up.env).returncode == 1


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux ties a child to its parent")
def test_killing_up_leaves_nothing_running(tmp_path):
    with start("sayagain up", user_env(tmp_path)) as process:
        wait_for(lambda: len(psutil.Process(process.pid).children()) > 3)
        started = psutil.Process(process.pid).children()
        process.kill()

    def running(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(running, started)), "the orphans to end")


def test_a_worker_that_cannot_start_stops_everything(tmp_path):
    class Broken(Stack):
        def command(self, stage):
            return ["false"]

    with (
        pytest.raises(SayagainError, match="the vote worker cannot start"),
        (stack := Broken(tmp_path, ["vote"])),
    ):
        pass
    assert stack.redis.process.poll() is not None


def test_with_no_redis_up_says_how_to_get_one(tmp_path):
    (tmp_path / "bin").mkdir()
    done = sayagain("up", env=user_env(tmp_path) | {"PATH": str(tmp_path / "bin")})
    assert (done.returncode, done.stdout) == (1, "")
    assert "apt install redis-server" in done.stderr


@pytest.mark.parametrize(
    ("stage", "env", "cause"),
    [
        ("oracle", {}, 'no stage "oracle"'),
        ("vote", {}, "set SAYAGAIN_REDIS_URL"),
        ("vote", {"SAYAGAIN_WINDOW": "wide"}, "SAYAGAIN_WINDOW"),
    ],
)
def test_a_worker_names_a_bad_setting(tmp_path, stage, env, cause):
    done = sayagain("worker", stage, env=user_env(tmp_path, **env))
    assert done.returncode == os.EX_CONFIG
    assert cause in done.stderr
