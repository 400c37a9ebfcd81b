import json
import os
import signal
import subprocess

import psutil
import pytest

from sayagain_services import nursery

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="only Linux forks the workers")

REPORT = """
import json, os, sys
import psutil
me = psutil.Process()
print(json.dumps({
    "note": os.environ.get("NOTE"), "parent": os.getppid(), "leads_group": os.getpgrp() == os.getpid(),
    "preloaded": "numba" in sys.modules, "sockets": len(me.net_connections("all")), "input": sys.stdin.read(),
}))
sys.exit(3)
"""


def spawn(code, log=None, **env):
    return nursery.spawn(nursery.worker_command("vote", code), os.environ | env, log)


def report(tmp_path, **env):
    with (tmp_path / "log").open("wb") as log:
        assert spawn(REPORT, log, **env).wait(120) == 3
    return json.loads((tmp_path / "log").read_text())


def the_nursery():
    (found,) = [child for child in psutil.Process().children() if "nursery" in " ".join(child.cmdline())]
    return found


def test_a_forked_worker_is_an_ordinary_child_with_its_own_environment(tmp_path):
    usual = {"parent": os.getpid(), "leads_group": True, "preloaded": True, "sockets": 0, "input": ""}
    assert report(tmp_path, NOTE="привет") == usual | {"note": "привет"}
    assert report(tmp_path) == usual | {"note": None}


def test_the_nursery_has_no_thread_whose_locks_a_worker_would_inherit(stack):
    assert the_nursery().num_threads() == 1


def test_workers_outlive_the_nursery_and_it_comes_back(tmp_path):
    worker = spawn("import time; time.sleep(300)")
    try:
        the_nursery().kill()
        assert report(tmp_path)["parent"] == os.getpid()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(0.05)
    finally:
        worker.kill()
    assert worker.wait() == -signal.SIGKILL
    assert report(tmp_path)["preloaded"]
