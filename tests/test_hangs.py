"""`make test` ends, however it was started."""

import subprocess
import sys

from tests.support.tools import ROOT

TESTS = """
import signal, subprocess, time

def test_ctrl_c_reaches_a_child():
    with subprocess.Popen(["sleep", "30"]) as child:
        child.send_signal(signal.SIGINT)

def test_waits_again_after_its_timeout():
    try:
        time.sleep(300)
    finally:
        time.sleep(300)
"""


def test_a_run_with_sigint_ignored_ends_and_so_does_a_test_that_hangs_twice(tmp_path):
    (tmp_path / "test_them.py").write_text(TESTS)
    ignoring_sigint = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    plugins = ["--disable-plugin-autoload", "-p", "pytest_timeout", "-p", "tests.support.hangs"]
    done = subprocess.run(
        [*ignoring_sigint, sys.executable, "-m", "pytest", *plugins, "--timeout", "1", "-rA", tmp_path],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert "1 failed, 1 passed" in done.stdout, done.stdout
