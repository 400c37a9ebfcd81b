"""`sayagain up` as a user runs it, and every command and example of the pages about it."""

import json
import os
import re
import shutil
import signal
import ssl
import subprocess
from types import SimpleNamespace
from urllib.request import urlopen

import httpx
import psutil
import pytest

from sayagain.audio.wav import to_pcm, to_wav
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.client import Client
from sayagain.queue.link import Link
from sayagain.queue.messages import Ticket, pack
from tests.support.pages import block, blocks, run_block
from tests.support.stack import Stack, wait_for
from tests.support.takes import FAST, quiet_home, spoken
from tests.support.tools import ROOT, missing, require, sayagain, user_env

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
    env = user_env(home, SAYAGAIN_LIVE_DEADLINE_S="60", SAYAGAIN_TOKEN="")
    with (
        (folder / "said").open("w") as said,
        start(block(PAGE, "sayagain up"), env, stdout=subprocess.PIPE, stderr=said) as process,
    ):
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


def test_the_printed_link_holds_the_token_and_nothing_is_served_without_it(up):
    found = wait_for(lambda: re.search(r"(http://\S+)/#token=(\w+)", (up.folder / "said").read_text()))
    link, url, token = found.group(0, 1, 2)
    with httpx.Client(base_url=url, trust_env=False) as gateway:
        assert gateway.get("/").status_code == 200
        for header, status in [("", 401), (f"Bearer {token}", 200)]:
            reply = gateway.get("/api/vocabularies/cockpit/archive", headers={"Authorization": header})
            assert reply.status_code == status
    assert run_block(block(PAGE, "sayagain token"), cwd=up.folder, env=up.env).split() == [token, link]


@pytest.mark.parametrize("command", ["up", "worker trainer"])
def test_another_home_folder_is_refused_on_the_same_redis(up, tmp_path, command):
    other = shutil.copytree(up.home, tmp_path / "copy", ignore=shutil.ignore_patterns("redis", "cockpit"))
    done = sayagain(*command.split(), env=user_env(other, SAYAGAIN_REDIS_URL=up.url))
    assert done.returncode != 0
    assert f"already serves the home folder {up.home}" in done.stderr
    assert Client(up.url).recognize("cockpit", up.folder / "take.wav").best == "gear up"


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux forks the workers")
def test_the_workers_share_their_memory_and_idle_voters_load_no_runtime(up):
    workers = [p for p in psutil.Process(up.process.pid).children() if "worker" in " ".join(p.cmdline())]
    assert len(workers) == len(keys.PIPELINE) + 1
    memory = [worker.memory_full_info() for worker in workers]
    assert sum(each.uss for each in memory) < 0.3 * sum(each.rss for each in memory)
    assert [m.path for worker in workers for m in worker.memory_maps() if "openvino" in m.path] == []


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


@pytest.mark.parametrize("room_kb", [4, 8, 32])
def test_up_on_a_full_disk_says_so(tmp_path, room_kb):
    """Each size runs out at another of the files that `up` writes."""
    mounted = [require("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size={room_kb}k none {tmp_path}"
    if subprocess.run([*mounted, mount]).returncode:
        missing("the right to mount a small disk")
    env = user_env(tmp_path / "home", SAYAGAIN_TOKEN="")
    script = f"{mount} && echo >{tmp_path}/other && exec sayagain up"
    done = subprocess.run([*mounted, script], env=env, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "No space left on device" in done.stderr


def test_certificates_made_as_the_page_says_pass_pythons_strict_checks(tmp_path):
    require("openssl")
    run_block(block(PAGE, "openssl"), cwd=tmp_path, env=os.environ)
    serving = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    serving.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    calling = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = calling.wrap_bio(back, there, server_hostname="broker.lan")
    for side in (client, serving.wrap_bio(there, back, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()
    assert client.getpeercert()["subjectAltName"] == (("DNS", "broker.lan"),)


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
