import json

import pytest

from sayagain_services.cli.vocab import parse_changes
from tests.support.takes import COMMANDS, VOCAB, refusal
from tests.support.tools import sayagain, user_env


@pytest.mark.parametrize(
    ("changes", "patch"),
    [
        (["min_confidence=0.8", "language=no"], {"min_confidence": 0.8, "language": "no"}),
        (["min_confidence=.8"], {"min_confidence": 0.8}),
        (["voters=hmm, dtw"], {"voters": ["hmm", "dtw"]}),
        (["voters=hmm", "hybrid.effort="], {"voters": ["hmm"], "hybrid": {"effort": None}}),
        (["command_min_confidence.v1.5 = on=0.9"], {"command_min_confidence": {"v1.5 = on": 0.9}}),
    ],
)
def test_settings_are_read_as_people_type_them(changes, patch):
    assert parse_changes(changes) == patch


@pytest.mark.parametrize("changes", [["min_confidence"], ["hybrid=", "hybrid.effort=1"]])
def test_what_is_no_setting_is_refused(changes):
    assert refusal(parse_changes, changes).code == "bad_setting"


def test_show_gives_the_same_through_either_backend(either_env):
    info = json.loads(sayagain("vocab", "show", VOCAB, "--json", env=either_env).stdout)
    assert {command: len(takes) for command, takes in info["commands"].items()} == dict.fromkeys(COMMANDS, 5)


def test_no_slip_of_the_hand_loses_anything(home, tmp_path):
    env, backup = user_env(home.store.path), tmp_path / "backup.zip"
    backup.write_text("last week's")
    assert sayagain("vocab", "remove", VOCAB, env=env).returncode == 1
    assert sayagain("vocab", "export", VOCAB, backup, env=env).returncode == 1
    assert sayagain("vocab", "set", "cokpit", "min_confidence=0.9", env=env).returncode == 1
    assert (home.store.names(), backup.read_text()) == ([VOCAB], "last week's")
