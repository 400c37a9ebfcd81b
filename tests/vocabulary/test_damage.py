"""What people, editors and crashes do to a home folder loses nothing, and is reported."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.takes import COMMANDS, QUICK, VOCAB, contents, new_takes, quiet_home, refusal, try_file


def edit_index(folder, edit):
    index = json.loads((folder / "vocabulary.json").read_text())
    edit(index)
    (folder / "vocabulary.json").write_text(json.dumps(index))


def counts(home, vocab=VOCAB):
    return {c: sum(not take.missing for take in takes) for c, takes in home.describe(vocab).commands.items()}


def best(home, command, vocab=VOCAB):
    return home.recognize(vocab, try_file(command)).best


def test_takes_that_were_away_during_a_change_are_reported_and_come_back(quick_home, tmp_path):
    takes = quick_home.store.folder(VOCAB) / "takes" / "gear up"
    takes.rename(tmp_path / "away")
    assert best(quick_home, "gear up") == "gear up"  # The model that learned them still serves.
    info = quick_home.enroll(VOCAB, new_takes(["gear down"], 2)).vocabulary
    assert [take.missing for take in info.commands["gear up"]] == [True] * 3
    assert '3 takes of "gear up"' in info.problems[0]
    assert best(quick_home, "gear down") == "gear down"
    (tmp_path / "away").rename(takes)
    assert (best(quick_home, "gear up"), quick_home.describe(VOCAB).problems) == ("gear up", ())


def test_a_vocabulary_whose_takes_are_all_away_says_so(quick_home, tmp_path):
    (quick_home.store.folder(VOCAB) / "takes").rename(tmp_path / "away")
    quick_home.remove(VOCAB, "gear up")
    quick_home.configure(VOCAB, {"voters": ["hmm"]})
    assert quick_home.recognize(VOCAB, try_file("gear up")).error.code == "missing_takes"


def test_a_folder_or_a_key_renamed_by_hand_keeps_its_takes(quick_home):
    folder = quick_home.store.folder(VOCAB)
    (folder / "takes" / "flaps down").rename(folder / "takes" / "flaps")
    edit_index(folder, lambda index: index["takes"].update(raise_it=index["takes"].pop("gear up")))
    quick_home.configure(VOCAB, {"min_confidence": 0.9})
    assert counts(quick_home) == {"flaps down": 3, "landing lights": 3, "raise_it": 3}
    assert (best(quick_home, "gear up"), quick_home.describe(VOCAB).problems) == ("raise_it", ())


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: bytes(len(data))], ids=["empty", "zeros"])
def test_a_damaged_take_is_not_exported_unnoticed_and_enrolling_it_again_mends_it(quick_home, damage):
    file = next((quick_home.store.folder(VOCAB) / "takes" / "gear up").iterdir())
    file.write_bytes(damage(file.read_bytes()))
    assert refusal(quick_home.export_archive, VOCAB).code == "missing_takes"
    rest = quick_home.import_archive("rest", quick_home.export_archive(VOCAB, skip_missing=True), wait=False)
    assert len(rest.added) == 8
    enrollment = quick_home.enroll(VOCAB, new_takes(["gear up"], 3))
    assert (len(enrollment.notes), enrollment.vocabulary.problems) == (1, ())
    assert file.read_bytes() in [take.audio for take in new_takes(["gear up"], 3)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_saved_by_a_windows_editor_is_read(quick_home, encoding):
    before, file = quick_home.describe(VOCAB), quick_home.store.folder(VOCAB) / "vocabulary.json"
    file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    assert quick_home.describe(VOCAB) == before


@pytest.mark.parametrize(
    ("bad", "mend"),
    [
        ({"min_confidence": 90}, {"min_confidence": 0.9}),
        ({"strictness": 1}, {"strictness": None}),
        ({"history": "yes"}, {"history": None}),
    ],
)
def test_a_bad_setting_names_its_file_stops_only_its_vocabulary_and_can_be_mended(quick_home, bad, mend):
    quick_home.create("other")
    edit_index(quick_home.store.folder(VOCAB), lambda index: index["choices"].update(bad))
    broken, other = quick_home.vocabularies()
    assert (broken.usable, len(broken.commands), other.problems) == (False, 3, ())
    assert "cockpit/vocabulary.json" in broken.problems[0]
    assert quick_home.recognize(VOCAB, try_file("gear up")).error.code == "bad_setting"
    assert quick_home.configure(VOCAB, mend).trained


def test_a_threshold_that_matches_no_command_is_reported(quick_home):
    idle = {"command_min_confidence": {"Gear up": 0.99}}
    edit_index(quick_home.store.folder(VOCAB), lambda index: index["choices"].update(idle))
    assert '"Gear up" guards nothing' in quick_home.describe(VOCAB).problems[0]
    assert not quick_home.configure(VOCAB, {"command_min_confidence": {"Gear up": None}}).problems


def test_a_stray_folder_among_the_models_is_left_alone(quick_home):
    (stray := quick_home.store.folder(VOCAB) / "models" / "backup").mkdir()
    assert quick_home.enroll(VOCAB, new_takes(["gear down"], 1)).vocabulary.trained
    assert stray.exists()


@pytest.mark.parametrize("name", ["simulator", "Cockpit (copy)"])
def test_a_copied_folder_is_a_vocabulary_of_its_own_name(quick_home, name):
    copy = shutil.copytree(quick_home.store.folder(VOCAB), quick_home.store.path / "vocabularies" / name)
    edit_index(copy, lambda index: index.update(name=name))
    assert set(quick_home.names()) == {VOCAB, name}
    assert quick_home.recognize(name, try_file("gear up")).vocab == name


def test_a_killed_first_enrollment_leaves_no_recording(tmp_path):
    script = (
        "import os, sys; from tests.support.takes import *\n"
        "def takes(): yield from new_takes(count=1); os._exit(9)\n"
        "quiet_home(sys.argv[1]).enroll(VOCAB, takes())"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert len(contents(tmp_path)) == 3
    assert (quiet_home(tmp_path).vocabularies(), contents(tmp_path)) == ([], {})


def test_a_change_that_was_killed_once_its_index_was_written_is_whole(quick_home, monkeypatch):
    with monkeypatch.context() as killed:
        killed.setattr(quick_home.store, "settle", lambda *_: None)
        quick_home.enroll(VOCAB, new_takes(["gear down"], 2), wait=False)
        quick_home.rename_command(VOCAB, "gear up", "raise", wait=False)
    assert counts(quick_home) == {"flaps down": 3, "gear down": 2, "landing lights": 3, "raise": 3}
    quick_home.tidy()
    assert sorted(os.listdir(quick_home.store.folder(VOCAB) / "takes")) == sorted(counts(quick_home))  # noqa: PTH208


def test_recordings_that_lost_their_index_are_listed_and_can_be_enrolled(quick_home):
    (quick_home.store.folder(VOCAB) / "vocabulary.json").unlink()
    (info,) = quick_home.vocabularies()
    assert "not enrolled" in info.problems[0]
    quick_home.configure(VOCAB, QUICK)
    assert not quick_home.enroll(VOCAB, new_takes(count=3), wait=False).vocabulary.problems
    assert counts(quick_home) == dict.fromkeys(COMMANDS, 3)


def test_other_users_cannot_reach_the_takes_in_a_home_folder_that_was_there(tmp_path):
    for folder in (tmp_path / "home", tmp_path / "home" / "vocabularies"):
        folder.mkdir()
        folder.chmod(0o755)
    home = quiet_home(tmp_path / "home")
    home.configure(VOCAB, QUICK)
    home.enroll(VOCAB, new_takes(count=1), wait=False)
    private = [*home.store.path.iterdir(), *contents(home.store.path)]
    assert [path for path in private if path.stat().st_mode & 0o077] == []
