"""All of the deployment that can run with no container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import redis
import yaml

from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError
from sayagain.queue.client import Client
from sayagain_services import children
from sayagain_services.private_redis import SETTINGS
from sayagain_services.stages import STAGES
from tests.support.pages import block, run_block
from tests.support.servers import await_port
from tests.support.stack import free_port, wait_for
from tests.support.takes import COMMANDS, QUICK, VOCAB, new_takes, spoken, try_file
from tests.support.tools import ROOT, missing, require

PROMETHEUS = ROOT / "deploy" / "prometheus"
BOARDS = [json.loads(file.read_text()) for file in (ROOT / "deploy/grafana/dashboards").iterdir()]
PANELS = [panel for board in BOARDS for panel in board["panels"]]
STATS = [panel for panel in PANELS if panel["type"] == "stat"]
SECRETS = ("SAYAGAIN_REDIS_PASSWORD", "SAYAGAIN_TOKEN", "GRAFANA_PASSWORD")


def compose(folder, *arguments, **settings):
    command, env = [require("docker-compose"), *arguments], {"HOME": str(folder), **settings}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def resolved(folder, **settings):
    done = compose(folder, "--profile", "*", "config", "--format", "json", **settings)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def redis_8():
    """Compose's Redis is given a setting that the older one, which other tests may use, does not know."""
    for program in filter(None, (shutil.which("redis-server", path=path) for path in os.get_exec_path())):
        version = re.search(r"v=(\d+)\.(\d+)", subprocess.check_output([program, "--version"], text=True))
        if tuple(map(int, version.groups())) >= (8, 8):
            return program
    missing("redis-server 8.8 or later")


def start_redis(services, folder, port):
    _, *arguments = services["redis"]["command"]
    return children.spawn([redis_8(), *arguments, "--bind", "127.0.0.1", "--port", str(port)], cwd=folder)


def checkout(folder):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = checkout(tmp_path_factory.mktemp("compose"))
    make_env, start = block("docs/deployment.md", "docker compose up").splitlines()
    run_block(make_env, cwd=folder, env=os.environ)
    assert compose(folder, *start.split()[2:], "--help").returncode == 0  # It knows these options.
    return folder


@pytest.fixture(scope="module")
def services(project):
    return resolved(project)


def test_there_is_no_default_secret(tmp_path, project):
    refused = compose(checkout(tmp_path), "config")
    assert refused.returncode != 0
    assert "run deploy/make-env.sh" in refused.stderr
    (tmp_path / ".env").write_text("SAYAGAIN_TOKEN=mine")
    run_block("deploy/make-env.sh", cwd=tmp_path, env=os.environ)
    own, other = (
        dict(line.split("=") for line in (f / ".env").read_text().split()) for f in (tmp_path, project)
    )
    assert (set(own), own["SAYAGAIN_TOKEN"]) == (set(SECRETS), "mine")
    assert all(own[name] != other[name] and len(other[name]) == 32 for name in SECRETS)
    assert (project / ".env").stat().st_mode & 0o077 == 0


def test_every_service_is_pinned_checked_restarted_and_on_loopback(services):
    assert set(services) == {*STAGES, "redis", "prometheus", "grafana"}
    for service in services.values():
        assert "build" in service or service["image"].split(":")[1].count(".") == 2
        assert (service["restart"], service["cap_drop"]) == ("unless-stopped", ["ALL"])
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
    assert "\nUSER 10001\n" in (ROOT / "deploy" / "Dockerfile").read_text()


def test_any_worker_that_is_started_is_built_from_the_checkout_as_it_is_now(services):
    for stage in STAGES:
        service = services[stage]
        assert (service["build"]["dockerfile"], service["pull_policy"]) == ("deploy/Dockerfile", "build")
        assert "image" not in service  # Builds that run at once cannot share a tag.


def test_the_image_has_the_python_of_the_checkout_and_a_compiler_only_while_it_is_built():
    build, final = (ROOT / "deploy" / "Dockerfile").read_text().split("FROM python:")[1:]
    version = (ROOT / ".python-version").read_text().strip()
    assert all(stage.startswith(f"{version}.") for stage in (build, final))
    assert build.index("g++") < build.index("uv sync")
    assert "g++" not in final


def test_the_usual_port_of_redis_is_left_to_the_machine(services):
    assert "6379" not in [port["published"] for s in services.values() for port in s.get("ports", ())]


@pytest.mark.parametrize(
    ("setting", "opened"), [("SAYAGAIN_WYOMING_HOST", "wyoming"), ("SAYAGAIN_HOST", "gateway")]
)
def test_one_server_can_be_opened_to_other_machines(project, setting, opened):
    services = resolved(project, **{setting: "0.0.0.0"})
    hosts = {(name, port["host_ip"]) for name, each in services.items() for port in each.get("ports", ())}
    assert [name for name, host in hosts if host != "127.0.0.1"] == [opened]


def test_loopback_is_this_machine_to_the_outlets_and_they_open_nothing_on_it(project):
    services = resolved(project, SAYAGAIN_REDIS_PORT="7000")
    outlets, (published,) = services["outlets"], services["redis"]["ports"]
    assert outlets["network_mode"] == "host"
    assert outlets["environment"]["SAYAGAIN_REDIS_URL"].endswith("@{host_ip}:{published}".format(**published))
    assert outlets["environment"]["SAYAGAIN_METRICS_HOST"] == "127.0.0.1"


def test_the_trainer_keeps_the_models_that_it_downloads_or_reads_them_from_a_folder(project, services):
    def mount_of(trainer, setting):
        path = Path(trainer["environment"][setting])
        (mount,) = [volume for volume in trainer["volumes"] if path.is_relative_to(volume["target"])]
        return mount

    assert services["trainer"]["environment"]["SAYAGAIN_MODELS_FROM"] == ""
    for setting in ("SAYAGAIN_MODELS", "HF_HOME"):
        mount = mount_of(services["trainer"], setting)
        assert not mount.get("read_only")
        assert f" {mount['target']} " in (ROOT / "deploy" / "Dockerfile").read_text()  # Or root would own it.
    mount = mount_of(
        resolved(project, SAYAGAIN_MODELS_FROM="/media/stick")["trainer"], "SAYAGAIN_MODELS_FROM"
    )
    assert (mount["source"], mount["read_only"]) == ("/media/stick", True)


def test_composes_redis_starts_after_a_power_cut(services, tmp_path):
    port, password = free_port(), services["redis"]["environment"]["REDISCLI_AUTH"]
    for expected in (1, 2):
        with start_redis(services, tmp_path, port) as server, ExitStack() as cleanup:
            cleanup.callback(server.terminate)
            await_port(port, server)
            assert redis.Redis("127.0.0.1", port, password=password).incr("starts") == expected
        (file,) = tmp_path.glob("appendonlydir/*.incr.aof")
        file.write_bytes(file.read_bytes() + bytes(100_000))


def test_composes_redis_is_set_up_like_that_of_up(services):
    _, *arguments = services["redis"]["command"]
    given = dict(zip(arguments[::2], arguments[1::2], strict=True))
    assert given.items() >= {f"--{name}": value.strip('"') for name, value in SETTINGS.items()}.items()


@pytest.mark.parametrize(
    "check", [("check", "config", "prometheus.yml"), ("test", "rules", "alerts_test.yml")]
)
def test_promtool_passes(check):
    done = subprocess.run([require("promtool"), *check], cwd=PROMETHEUS, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install_wheel(folder: Path) -> Path:
    """An environment with the built wheel, and this one's dependencies. Returns its bin folder."""
    uv = require("uv")
    subprocess.run(
        [uv, "build", "--quiet", "--wheel", "--python", sys.executable, "-o", folder, ROOT], check=True
    )
    venv.create(folder / "env", symlinks=True)
    python, (wheel,) = folder / "env" / "bin" / "python", folder.glob("*.whl")
    subprocess.run([uv, "pip", "install", "--quiet", "--no-deps", "--python", python, wheel], check=True)
    (packages,) = folder.glob("env/lib/*/site-packages")
    (packages / "dependencies.pth").write_text("\n".join(p for p in sys.path if p.endswith("site-packages")))
    for compiled in (ROOT / "shared").rglob("*.nb[ci]"):  # Compiling it all again would take a minute.
        copy = packages / compiled.relative_to(ROOT / "shared")
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, copy)
    where = subprocess.check_output(
        [python, "-P", "-c", "import sayagain; print(sayagain.__file__)"], text=True, env={}
    )
    assert where.startswith(str(packages))
    return python.parent


def on_this_machine(environment: dict[str, str | None], redis_port: int, folder: Path) -> dict[str, str]:
    """What a container has to itself (an address, its ports, a volume) is given another way."""
    local = {}
    for name, value in environment.items():
        value = re.sub(r"@[\w.]+:\d+$", f"@127.0.0.1:{redis_port}", value or "")
        value = value.replace("0.0.0.0", "127.0.0.1").replace("/var/lib/", f"{folder}/")
        local[name] = str(free_port()) if name.endswith("_PORT") else value
    return local


def prometheus_config(folder: Path, ports: dict[str, str]) -> Path:
    """The deployed one, with each name's DNS answer written out, and scraping faster."""
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    (discovery,) = job.pop("dns_sd_configs")
    assert set(discovery["names"]) == set(ports)
    job["static_configs"] = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"__meta_dns_name": name}}
        for name, port in ports.items()
    ]
    config |= {"global": {"scrape_interval": "1s"}, "rule_files": [str(PROMETHEUS / "alerts.yml")]}
    (file := folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return file


def queries(panels) -> set[str]:
    return {t["expr"].replace("$__rate_interval", "1m") for panel in panels for t in panel["targets"]}


def test_the_services_run_as_compose_starts_them_and_the_panels_follow_them(services, trained_home, tmp_path):
    path, redis_port, web = (
        f"{install_wheel(tmp_path)}:/usr/bin:/bin",
        free_port(),
        f"127.0.0.1:{free_port()}",
    )
    envs = {
        stage: on_this_machine(services[stage]["environment"], redis_port, tmp_path) | {"PATH": path}
        for stage in STAGES
    }
    envs["outlets"]["SAYAGAIN_WEBHOOK_URL"] = f"http://127.0.0.1:{free_port()}/"  # As a user would in .env.
    scraped = [stage for stage in STAGES if "network_mode" not in services[stage]]
    config = prometheus_config(tmp_path, {stage: envs[stage]["SAYAGAIN_METRICS_PORT"] for stage in scraped})
    own_flags = [
        f for f in services["prometheus"]["command"] if not f.split("=")[0].endswith((".file", ".path"))
    ]
    commands = [
        ([require("prometheus"), *own_flags, f"--config.file={config}", f"--web.listen-address={web}"], None),
        *((services[stage]["command"], env) for stage, env in envs.items()),
    ]
    client = Client(envs["vote"]["SAYAGAIN_REDIS_URL"], timeout_s=120)

    def is_ready():
        assert [process.args for process in processes if process.poll() is not None] == []
        with suppress(SayagainError):
            return {worker.stage for worker in client.status().workers} == set(STAGES)

    def values(query):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            reply = httpx.get(f"http://{web}/api/v1/query", params={"query": query}, trust_env=False).json()
            assert reply["status"] == "success", reply
            return [series["value"][1] for series in reply["data"]["result"]]

    with ExitStack() as cleanup:
        processes = [start_redis(services, tmp_path, redis_port)]
        cleanup.callback(children.stop, processes)
        for command, env in commands:
            processes.append(children.spawn(command, env=env, cwd=tmp_path))
        wait_for(is_ready, "every service")
        health = services["vote"]["healthcheck"]["test"][1:]
        assert subprocess.run(health, env=envs["vote"]).returncode == 0
        with pytest.raises(SayagainError, match=r"(?i)auth"):
            Client(f"redis://127.0.0.1:{urlsplit(client.link.url).port}").ping()
        gateway = f"http://127.0.0.1:{envs['gateway']['SAYAGAIN_PORT']}"
        client.configure(VOCAB, QUICK)
        assert client.enroll(VOCAB, new_takes(count=3)).vocabulary.trained
        assert httpx.get(f"{gateway}/readyz", trust_env=False).status_code == 200
        assert "gear up" in [
            r.best for r in client.listen(VOCAB, [to_pcm(spoken(["gear up"]))], PcmFormat(16_000), live=False)
        ]

        empty = queries(PANELS)
        empty.add(f'count(up{{service!=""}} == 1) == {len(scraped)}')

        def all_have_data():
            results = client.recognize_all(VOCAB, map(try_file, COMMANDS))
            assert [result.best for result in results] == list(COMMANDS)
            empty.difference_update([query for query in empty if set(values(query) or ()) - {"NaN"}])
            return not empty

        with suppress(AssertionError):
            wait_for(all_have_data, timeout_s=60)
        assert empty == set()

        processes[0].kill()
        wait_for(lambda: all(values(query) == [] for query in queries(STATS)), "the stats to have no value")


def test_a_stat_with_no_value_is_red_and_shows_no_older_one():
    assert STATS
    for panel in STATS:
        assert all(target["instant"] for target in panel["targets"])
        mappings = [mapping["options"] for mapping in panel["fieldConfig"]["defaults"]["mappings"]]
        assert [each["result"]["color"] for each in mappings if each["match"] == "null"] == ["red"]


def test_grafana_downloads_nothing(services):
    settings = services["grafana"]["environment"]
    assert settings["GF_PLUGINS_PREINSTALL_DISABLED"] == "true"
    assert settings["GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED"] == "true"
    assert settings["GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES"] == "false"


def test_grafana_is_provisioned_with_the_data_source_that_the_panels_name(services):
    grafana = ROOT / "deploy" / "grafana"
    (source,) = yaml.safe_load((grafana / "provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    (provider,) = yaml.safe_load((grafana / "provisioning/dashboards/sayagain.yml").read_text())["providers"]
    assert urlsplit(source["url"]).hostname in services
    assert provider["options"]["path"] in [volume["target"] for volume in services["grafana"]["volumes"]]
    assert {panel["datasource"]["uid"] for panel in PANELS} == {source["uid"]}
