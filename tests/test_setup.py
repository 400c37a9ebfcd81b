"""The set-up script and the make targets, on a pretend machine whose package managers only take notes."""

import re
import shutil
import subprocess

import pytest

from tests.support.tools import ROOT, require

REDIS_7, REDIS_6 = (f"echo Redis server v={version} sha=0" for version in ("7.0.15", "6.0.16"))
APT_7, APT_6 = (f"echo '  Candidate: 5:{version}-1'" for version in ("7.0.15", "6.0.16"))
UV = '[ "$1" != python ]'  # It finds no Python, and so would download one.
VENV = 'case "$2" in find) exit 1;; venv) mkdir -p $4/bin; cp "$0" $4/bin/python; cp "$0" $4/bin/uv;; esac'


def set_up(tmp_path, **programs: str) -> tuple[str, str]:
    """What the script said, and what it ran."""
    machine, notes = tmp_path / "bin", tmp_path / "notes"
    for folder in (machine, tmp_path / "scripts", tmp_path / ".venv" / "bin"):
        folder.mkdir(parents=True)
    for name in ("cp", "dirname", "env", "grep", "ln", "mkdir", "sed"):
        (machine / name).symlink_to(require(name))
    for name, body in {"id": "echo 0", "c++": "", **programs}.items():
        program = machine / name.replace("_", "-")
        program.write_text(f'#!/bin/sh\necho "${{0##*/}} $*" >> "{notes}"\n{body}\n')
        program.chmod(0o755)
    script = shutil.copy(ROOT / "scripts" / "setup.sh", tmp_path / "scripts")
    done = subprocess.run([script], env={"PATH": str(machine)}, capture_output=True, text=True, check=True)
    return done.stderr, notes.read_text()


def test_a_machine_that_has_everything_gets_only_the_locked_packages(tmp_path):
    said, ran = set_up(tmp_path, uv=UV, redis_server=REDIS_7, apt_get="", brew="")
    assert (said, "uv sync --frozen" in ran, "install" in ran) == ("", True, False)


def test_uv_is_installed_into_the_checkout(tmp_path):
    said, ran = set_up(tmp_path, python3=VENV, valkey_server=REDIS_7)
    assert "installing uv" in said
    assert re.search(r"python -m pip install .* uv\n(.*\n)*uv sync", ran)


@pytest.mark.parametrize(
    "lack",
    [{"c++": "exit 127", "uv": UV}, {"uv": "echo python3", "python3": "exit 1"}],
    ids=["no compiler", "no headers"],
)
def test_what_builds_hmmlearn_is_installed_before_the_packages(tmp_path, lack):
    said, ran = set_up(tmp_path, redis_server=REDIS_7, apt_get="", **lack)
    assert "to build hmmlearn" in said
    assert re.search(r"apt-get install .* g\+\+ python3-dev\nuv sync", ran)


def test_with_no_way_to_install_a_compiler_it_says_how(tmp_path):
    said, _ = set_up(tmp_path, uv=UV, redis_server=REDIS_7, **{"c++": "exit 127"})
    assert "xcode-select --install" in said


@pytest.mark.parametrize(
    ("programs", "announcement", "command"),
    [
        ({"brew": ""}, "with Homebrew", "brew install redis"),
        (
            {"apt_get": "", "apt_cache": APT_7, "redis_server": REDIS_6},
            "with apt",
            "apt-get install .* redis-server",
        ),
        (
            {"apt_get": "", "apt_cache": APT_6, "conda": ""},
            "from conda-forge",
            "conda create .* redis-server",
        ),
        ({"apt_get": "exit 100", "micromamba": ""}, "from conda-forge", "micromamba create .* redis-server"),
        ({}, "runs in process without it", "uv sync"),
    ],
    ids=["Homebrew", "apt over an old Redis", "apt too old", "no root", "nothing"],
)
def test_redis_comes_from_whichever_package_manager_can_give_it(tmp_path, programs, announcement, command):
    said, ran = set_up(tmp_path, uv=UV, **programs)
    assert announcement in said.splitlines()[-1]
    assert re.match(command, ran.splitlines()[-1])


def test_every_make_target_in_the_manual_exists_and_sets_up_first():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    targets = {
        t
        for page in pages
        for t in re.findall(r"(?:^|`)make (\w+)(?=[` \n])(?! [a-z])", page.read_text(), re.MULTILINE)
    }
    assert targets >= {"demo", "test", "soak", "bench"}
    for target in targets:
        plan = subprocess.run(
            [require("make"), "-sn", target], cwd=ROOT, capture_output=True, text=True, check=True
        )
        assert plan.stdout.startswith("scripts/setup.sh\n")
