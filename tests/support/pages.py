"""Commands and examples are read from the pages that show them, so that a page cannot go stale."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

from tests.support.tools import ROOT

_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)
_INTERPRETERS = {"sh": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def blocks(page: str, language: str = "sh") -> list[str]:
    """The fenced blocks of one language in a page, such as "docs/cli.md", in order."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = [textwrap.dedent(body) for _, tag, body in _FENCE.findall(text) if tag == language]
    assert found, f"{page} has no {language} block"
    return found


def block(page: str, containing: str, language: str = "sh") -> str:
    """The one block that holds this text."""
    (found,) = [body for body in blocks(page, language) if containing in body]
    return found


def run_block(body: str, language: str = "sh", *, cwd: Path, env: dict[str, str]) -> str:
    """Run a block as it stands, insist that all of it succeeds, and return its standard output."""
    done = subprocess.run(
        [*_INTERPRETERS[language], body],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{body}\nexited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout
