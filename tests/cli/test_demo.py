"""First contact: the demo, from this checkout and from each kind of install."""

import re
import subprocess
import zipfile
from pathlib import Path

import psutil
import pytest

from sayagain import demo
from tests.support.pages import block, run_block
from tests.support.tools import BIN, ROOT, require, sayagain, user_env


def check_table(output: str) -> None:
    commands = re.findall(r"^\d (\S.*?)  +(\S.*?)  +\d+ +\d+%(?: +\d){6}$", output, re.MULTILINE)
    others = re.findall(r"^\? \S.*?  +(\S.*?)  ", output, re.MULTILINE)
    assert len(commands) == 18, output
    assert sum(said == result for said, result in commands) >= 15, output
    assert all(result in (said, "say again") for said, result in commands), output
    assert others == ["say again"] * 3, output
    assert re.search(r"^heading two seven zero +heading, degrees=270 ", output, re.MULTILINE), output
    assert re.search(r"^heading two seven +say again: incomplete ", output, re.MULTILINE), output
    assert "synthetic" in output


@pytest.fixture(scope="module")
def wheel(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([require("uv"), "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_the_demo_goes_through_real_workers_and_leaves_nothing_behind(tmp_path):
    require("redis-server", "valkey-server")
    done = sayagain("demo", env=user_env(tmp_path / "home", TMPDIR=str(tmp_path)), cwd=tmp_path)
    assert "private Redis" in done.stderr
    check_table(done.stdout)
    assert list(tmp_path.iterdir()) == []
    assert [p for p in psutil.process_iter(["cwd"]) if str(p.info["cwd"]).startswith(str(tmp_path))] == []


def test_the_wheel_carries_the_demo_in_under_2_mb(wheel):
    with zipfile.ZipFile(wheel) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    audio = [size for name, size in sizes.items() if name.endswith(".flac")]
    assert len(audio) == len(list(demo.TAKES.parent.rglob("*.flac"))) > 0
    assert sum(audio) < 2e6
    assert "sayagain/evaluation/report.html" in sizes


@pytest.mark.soak
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_install_with_and_without_redis(source, wheel, tmp_path):
    """No lock file is involved, so this also tries the newest releases that the requirements allow."""
    require("redis-server", "valkey-server")
    installed = tmp_path / "venv" / "bin"
    package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run(
        [require("uv"), "venv", "--quiet", "--python", BIN / "python", installed.parent],
        check=True,
        cwd=tmp_path,
    )
    subprocess.run(
        [require("uv"), "pip", "install", "--quiet", "--python", installed / "python", package],
        check=True,
        cwd=tmp_path,
    )
    with_redis = user_env(tmp_path / "home")
    for env, way in ((with_redis | {"PATH": str(installed)}, "in process"), (with_redis, "private Redis")):
        done = subprocess.run(
            [installed / "sayagain", "demo"], env=env, cwd=tmp_path, capture_output=True, text=True
        )
        assert way in done.stderr
        check_table(done.stdout)


@pytest.mark.soak
def test_the_readme_sets_up_a_fresh_clone_and_runs_the_demo(tmp_path):
    """Its other command, `make test`, is what CI runs."""
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    (command,) = re.findall(r"^make demo\b.*", block("README.md", "make demo"), re.MULTILINE)
    check_table(run_block(command, cwd=tmp_path / "clone", env=user_env(tmp_path / "home")))
