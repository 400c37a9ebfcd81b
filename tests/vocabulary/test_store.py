import errno
import itertools
import os
import shutil
import subprocess
import sys
from operator import attrgetter

import pytest

from sayagain.vocabulary import store
from sayagain.vocabulary.store import Store
from tests.support.takes import QUICK, VOCAB, contents, new_takes, quiet_home, refusal, try_file


def test_recordings_lie_in_the_home_folder_as_they_were_given(quick_home):
    stored = (quick_home.store.path / "vocabularies" / VOCAB / "takes" / "gear up").glob("*.flac")
    assert {path.read_bytes() for path in stored} == {take.audio for take in new_takes(["gear up"], 3)}
    assert quick_home.store.path.stat().st_mode & 0o077 == 0


def test_the_home_folder_comes_from_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("SAYAGAIN_HOME", str(tmp_path))
    assert Store().path == tmp_path


def test_no_model_of_a_purged_command_outlasts_the_next_training(quick_home):
    models = quick_home.store.folder(VOCAB) / "models"
    old = set(models.iterdir())
    quick_home.remove(VOCAB, "gear up", purge=True)
    quick_home.keeper.finish(VOCAB)
    assert old
    assert not old & set(models.iterdir())


@pytest.mark.parametrize("after", ["_versions", "Store.manifest"])
def test_a_reader_gets_the_model_that_replaces_the_one_it_was_reading(quick_home, monkeypatch, after):
    read = attrgetter(after)(store)

    def overtaken(*args):
        found = read(*args)
        monkeypatch.undo()
        quick_home.remove(VOCAB, "gear up")
        quick_home.keeper.finish(VOCAB)
        return found

    monkeypatch.setattr(f"{store.__name__}.{after}", overtaken)
    assert "gear up" not in quick_home.store.model(VOCAB).manifest.commands


def test_a_version_number_is_never_given_twice(quick_home):
    versions = [quick_home.describe(VOCAB).version]
    shutil.rmtree(quick_home.store.folder(VOCAB) / "models")
    versions.append(quick_home.recognize(VOCAB, try_file("gear up")).version)
    quick_home.remove(VOCAB)
    quick_home.configure(VOCAB, QUICK)
    versions.append(quick_home.enroll(VOCAB, new_takes(count=1), wait=False).vocabulary.version)
    quick_home.store.reserve_versions(VOCAB, 500)
    versions.append(quick_home.configure(VOCAB, {"min_confidence": 0.6}, wait=False).version)
    assert versions == sorted(set(versions))
    assert versions[-1] == 501


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.npz", lambda data: data[: len(data) // 2]),
        ("*.npz", lambda data: b""),
        ("*.json", lambda data: data[:-5]),
        ("*.json", lambda data: data.replace(b'"format":', b'"format":9', 1)),
    ],
    ids=["half the arrays", "no arrays", "half a manifest", "another format"],
)
def test_a_damaged_model_is_rebuilt_to_give_the_same_result(quick_home, pattern, damage):
    before = quick_home.recognize(VOCAB, try_file("gear up"))
    for file in (quick_home.store.folder(VOCAB) / "models").glob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    after = quiet_home(quick_home.store.path).recognize(VOCAB, try_file("gear up"))
    assert (after.best, after.confidence) == (before.best, pytest.approx(before.confidence))
    assert after.version > before.version
    assert quick_home.store.model(VOCAB) is not None


def test_old_models_do_not_pile_up(quick_home):
    for take in new_takes(["gear down"]):
        quick_home.enroll(VOCAB, [take], wait=False)
    assert len(list((quick_home.store.folder(VOCAB) / "models").iterdir())) <= 3 * (1 + len(QUICK["voters"]))


def test_one_damaged_vocabulary_hides_no_other(quick_home):
    quick_home.configure("broken", {})
    (quick_home.store.folder("broken") / "vocabulary.json").write_text("{")
    broken, whole = quick_home.vocabularies()
    assert ("broken/vocabulary.json is damaged" in broken.problems[0], whole.trained) == (True, True)
    assert refusal(quick_home.enroll, "broken", new_takes(count=1)).code == "damaged_vocabulary"
    assert "--purge" in refusal(quick_home.remove, "broken").message
    quick_home.remove("broken", purge=True)
    assert quick_home.names() == [VOCAB]


def test_a_disk_that_fills_at_any_write_changes_nothing(quick_home, monkeypatch):
    before, fsync = contents(quick_home.store.path), os.fsync
    for room in itertools.count():
        writes = itertools.count()

        def fill(descriptor, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fill)
        if room == 7:  # two takes, two voters, the counter, the index and the manifest
            break
        assert refusal(quick_home.enroll, VOCAB, new_takes(["gear down"], 2), wait=False).code == "disk_full"
        assert contents(quick_home.store.path) == before
    assert len(quick_home.enroll(VOCAB, new_takes(["gear down"], 2), wait=False).added) == 2


def test_processes_that_enroll_at_once_lose_no_take(quick_home):
    script = (
        "import sys; from tests.support.takes import *\n"
        "for take in new_takes([sys.argv[2]], 3): quiet_home(sys.argv[1]).enroll(VOCAB, [take])"
    )
    others = ["gear down", "flaps up"]
    processes = [subprocess.Popen([sys.executable, "-c", script, quick_home.store.path, c]) for c in others]
    assert [process.wait() for process in processes] == [0, 0]
    info = quick_home.describe(VOCAB)
    assert [len(info.commands[command]) for command in others] == [3, 3]
    assert info.trained
