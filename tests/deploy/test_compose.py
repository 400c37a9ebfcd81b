"""All of the deployment that can run with no container engine."""

import itertools
import json
import os
import shutil
import site
import subprocess
import sys
import venv
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
import yaml

from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError
from sayagain.queue.client import Client
from sayagain_services import children
from sayagain_services.private_redis import SETTINGS
from sayagain_services.stages import STAGES
from tests.support.pages import block, run_block
from tests.support.stack import free_port, wait_for
from tests.support.takes import COMMANDS, FAST, VOCAB, new_takes, spoken, try_file
from tests.support.tools import ROOT, require

# Below those that the system hands out, one of which a connection could take before its server has started.
PORTS = itertools.count(21_000)
PROMETHEUS = ROOT / "deploy" / "prometheus"
SECRETS = ("SAYAGAIN_REDIS_PASSWORD", "SAYAGAIN_TOKEN", "GRAFANA_PASSWORD")


def compose(folder, *arguments):
    command = [require("docker-compose"), *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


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
    done = compose(project, "--profile", "*", "config", "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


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
    assert len({services[stage]["image"] for stage in STAGES}) == 1
    for service in services.values():
        assert service["image"].split(":")[1].count(".") == 2
        assert (service["restart"], service["cap_drop"]) == ("unless-stopped", ["ALL"])
        assert service["healthcheck"]["test"]
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
    assert "\nUSER 10001\n" in (ROOT / "deploy" / "Dockerfile").read_text()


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
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    for compiled in (ROOT / "shared").rglob("*.nb[ci]"):  # Compiling it all again would take a minute.
        copy = packages / compiled.relative_to(ROOT / "shared")
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(compiled, copy)
    where = subprocess.check_output(
        [python, "-P", "-c", "import sayagain; print(sayagain.__file__)"], text=True, env={}
    )
    assert where.startswith(str(packages))
    return python.parent


def on_this_machine(environment: dict[str, str], redis_port: int, home: Path) -> dict[str, str]:
    """What a container has to itself (an address, its ports, a volume) is given another way."""
    local = {}
    for name, value in environment.items():
        value = value.replace("@redis:6379", f"@127.0.0.1:{redis_port}").replace("0.0.0.0", "127.0.0.1")
        local[name] = (
            str(free_port(next(PORTS)))
            if name.endswith("_PORT")
            else str(home)
            if name.endswith("_HOME")
            else value
        )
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


def test_the_services_run_as_compose_starts_them_and_every_panel_has_data(services, trained_home, tmp_path):
    path, redis_port, web = (
        f"{install_wheel(tmp_path)}:/usr/bin:/bin",
        free_port(next(PORTS)),
        f"127.0.0.1:{free_port(next(PORTS))}",
    )
    envs = {
        stage: on_this_machine(services[stage]["environment"], redis_port, tmp_path / "home") | {"PATH": path}
        for stage in STAGES
    }
    envs["outlets"]["SAYAGAIN_WEBHOOK_URL"] = (
        f"http://127.0.0.1:{free_port(next(PORTS))}/"  # As a user would in .env.
    )
    config = prometheus_config(tmp_path, {stage: env["SAYAGAIN_METRICS_PORT"] for stage, env in envs.items()})
    own_flags = [
        f for f in services["prometheus"]["command"] if not f.split("=")[0].endswith((".file", ".path"))
    ]
    commands = [
        (
            [
                require("redis-server"),
                *services["redis"]["command"][1:],
                "--bind",
                "127.0.0.1",
                "--port",
                str(redis_port),
            ],
            None,
        ),
        ([require("prometheus"), *own_flags, f"--config.file={config}", f"--web.listen-address={web}"], None),
        *((services[stage]["command"], env) for stage, env in envs.items()),
    ]
    client = Client(envs["vote"]["SAYAGAIN_REDIS_URL"], timeout_s=120)

    def is_ready():
        assert [process.args for process in processes if process.poll() is not None] == []
        with suppress(SayagainError):
            return {worker.stage for worker in client.status().workers} == set(STAGES)

    def has_data(query):
        with suppress(httpx.TransportError, json.JSONDecodeError):
            reply = httpx.get(f"http://{web}/api/v1/query", params={"query": query}, trust_env=False).json()
            assert reply["status"] == "success", reply
            return any(series["value"][1] != "NaN" for series in reply["data"]["result"])

    with ExitStack() as cleanup:
        processes = []
        cleanup.callback(children.stop, processes)
        for command, env in commands:
            processes.append(children.spawn(command, env=env, cwd=tmp_path))
        wait_for(is_ready, "every service")
        health = services["vote"]["healthcheck"]["test"][1:]
        assert subprocess.run(health, env=envs["vote"]).returncode == 0
        with pytest.raises(SayagainError, match=r"(?i)auth"):
            Client(f"redis://127.0.0.1:{urlsplit(client.link.url).port}").ping()
        gateway = f"http://127.0.0.1:{envs['gateway']['SAYAGAIN_PORT']}"
        client.configure(VOCAB, FAST)
        assert client.enroll(VOCAB, new_takes(count=3)).vocabulary.trained
        assert httpx.get(f"{gateway}/readyz", trust_env=False).status_code == 200
        assert "gear up" in [
            r.best for r in client.listen(VOCAB, [to_pcm(spoken(["gear up"]))], PcmFormat(16_000), live=False)
        ]

        dashboards = [json.loads(file.read_text()) for file in (ROOT / "deploy/grafana/dashboards").iterdir()]
        queries = {t["expr"] for board in dashboards for panel in board["panels"] for t in panel["targets"]}
        empty = {query.replace("$__rate_interval", "1m") for query in queries}
        empty.add(f'count(up{{service!=""}} == 1) == {len(STAGES)}')
        assert len(dashboards) == 2

        def all_have_data():
            results = client.recognize_all(VOCAB, map(try_file, COMMANDS))
            assert [result.best for result in results] == list(COMMANDS)
            empty.difference_update([query for query in empty if has_data(query)])
            return not empty

        with suppress(AssertionError):
            wait_for(all_have_data, timeout_s=60)
        assert empty == set()


def test_grafana_is_provisioned_with_the_data_source_that_the_panels_name(services):
    grafana = ROOT / "deploy" / "grafana"
    (source,) = yaml.safe_load((grafana / "provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    (provider,) = yaml.safe_load((grafana / "provisioning/dashboards/sayagain.yml").read_text())["providers"]
    assert urlsplit(source["url"]).hostname in services
    assert provider["options"]["path"] in [volume["target"] for volume in services["grafana"]["volumes"]]
    for file in (grafana / "dashboards").iterdir():
        assert {panel["datasource"]["uid"] for panel in json.loads(file.read_text())["panels"]} == {
            source["uid"]
        }
