import json
import subprocess
import sys

import pytest

from tests.support.tools import ROOT, require


@pytest.mark.soak
def test_nothing_is_lost_or_doubled_when_one_of_two_hosts_loses_its_link(quick_home):
    require("unshare")
    require("ip")
    isolated = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    command = [*isolated, sys.executable, "-m", "tests.workers.partition", quick_home.store.path]
    seen = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    print({name: value for name, value in seen.items() if name not in ("answers", "heard")})
    assert seen["answers"] == dict.fromkeys(map(str, range(seen["pushed"])), 1)
    assert seen["wrong"] == []
    assert seen["calm"]
    assert all(heard == seen["calm"] for heard in seen["heard"])
    assert seen["entries taken over"] > 0
    assert seen["streams taken over"] > 0
    assert 0 < seen["handled"][0] < seen["handled"][1] < seen["handled"][2]  # It works again after each cut.
