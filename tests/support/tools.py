"""What a test needs from the machine. A developer may lack it, but CI may not."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent  # holds `sayagain`
TOKEN = "a-token-for-tests"  # of every gateway that is started with `user_env` or by a `Stack`


def missing(what: str) -> NoReturn:
    """Skip the test and say why or, with CI=true, fail it."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI lacks {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def require(*names: str) -> str:
    """The path of the first of these programs that is on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or missing(" or ".join(names))


def user_env(home: Path, **more: str) -> dict[str, str]:
    """The environment of a user with `sayagain` on PATH and a home folder of their own."""
    inherited = {
        name: value for name, value in os.environ.items() if not re.match("SAYAGAIN_(?!MODELS)", name)
    }
    own = {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "SAYAGAIN_HOME": str(home),
        "SAYAGAIN_TOKEN": TOKEN,
    }
    return inherited | own | more


def sayagain(*args: object, env: dict[str, str], stdin: bytes = b"", cwd: Path | None = None):
    """Run the real command line to its end. Its output comes back as text."""
    done = subprocess.run(
        [BIN / "sayagain", *map(str, args)], env=env, cwd=cwd, input=stdin, capture_output=True
    )
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())
