"""Each page's examples, in its own order. Unpacking them fails when a page gains one that is not run."""

import json
import re
import typing

import msgspec
import pytest

from sayagain.result import Reason, Result, Warning
from sayagain.settings import Settings
from tests.support.pages import blocks
from tests.support.reader import Reader
from tests.support.takes import COMMANDS, VOCAB
from tests.support.tools import ROOT, require

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])


def test_the_readme(quick_home, tmp_path):
    # The others are run by test_demo.py, typed/test_typed.py and sentences/test_everywhere.py.
    _, _, use, _ = blocks("README.md")
    output = Reader.at(tmp_path, quick_home).run(use)
    assert "gear-up.wav: gear up" in output
    assert all(f"s: {command} (" in output for command in COMMANDS)


def test_teaching(quick_home, tmp_path):
    reader = Reader.at(tmp_path, quick_home, says="gear down")
    record, enroll, evaluate, configure, two_microphones = blocks("docs/teaching.md")
    assert "Added 5 takes" in reader.run(record)
    assert "Added 6 takes" in reader.run(enroll)
    assert re.search(r"^vote +\d+\.\d +\d+\.\d +\d+\.\d +\d+\.\d$", reader.run(evaluate), re.MULTILINE)
    assert "engine.wav" in (tmp_path / "sayagain-report.html").read_text()
    assert "gear up" in reader.run(two_microphones)
    reader.run(configure)
    assert quick_home.describe(VOCAB).settings.command_min_confidence == {"gear up": 0.95}


def test_recognizing_at_the_command_line(trained_home, tmp_path):
    require("ffmpeg")
    reader = Reader.at(tmp_path, trained_home)
    recognize, microphone, listen, _ = blocks("docs/cli.md")
    text, line = reader.run(recognize).splitlines()
    assert (text.startswith("gear-up.wav: gear up"), json.loads(line)["best"]) == (True, "gear up")
    assert "Listening" in reader.run_until("s: gear up", microphone)
    heard = reader.run(listen)
    assert all(f"s: {command} (" in heard and f'"best":"{command}"' in heard for command in COMMANDS)


def test_vocabularies_at_the_command_line(quick_home, tmp_path):
    output = Reader.at(tmp_path, quick_home).run(blocks("docs/cli.md")[-1])
    assert re.search(r"^cockpit +trained +3 +9 +\d+$", output, re.MULTILINE)
    assert 'Added 9 takes to "simulator"' in output
    assert quick_home.store.names() == [VOCAB]


def test_python(home, tmp_path):
    reader = Reader.at(tmp_path, home)
    first, microphone, file, error = (
        reader.run(body, "python") for body in blocks("docs/python.md", "python")
    )
    assert first.startswith("gear up ")
    assert microphone.endswith("gear up\n")
    assert all(command in file for command in COMMANDS)
    assert error.startswith("empty_audio take3.wav")


def test_every_field_and_code_of_a_result_is_explained():
    page = (ROOT / "docs" / "cli.md").read_text()
    words = [*Result.__struct_fields__, *typing.get_args(Reason), *typing.get_args(Warning)]
    assert [word for word in words if f"`{word}`" not in page] == []


def test_the_stated_defaults_hold():
    page, defaults = (ROOT / "docs" / "teaching.md").read_text(), msgspec.to_builtins(Settings())
    assert f"| `min_confidence` | {defaults['min_confidence']:g} |" in page
    assert f"| `hybrid.effort` | {defaults['hybrid']['effort']:g} |" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        headings = (
            re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        )
        anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    assert broken == []
