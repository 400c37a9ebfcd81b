"""A home folder and an archive as release 0.1.0 wrote them, from the demo's takes.

The command "eject" was removed from them, which left its threshold behind.
"""

import shutil
from pathlib import Path

from sayagain.settings import IGNORE
from tests.support.takes import new_takes, quiet_home, try_file

RELEASED = Path(__file__).parent / "format-1"
SAID = {"gear up": "gear up", "Закрылки": "flaps down"}


def assert_whole(home, vocab):
    info = home.describe(vocab)
    assert set(info.commands) == {*SAID, IGNORE}
    for command, said in SAID.items():
        stored = [home.take_audio(vocab, command, take.id) for take in info.commands[command]]
        assert stored == [take.audio for take in new_takes([said], 2)]
        assert home.recognize(vocab, try_file(said)).best == command
    settings = info.settings
    assert (settings.language, settings.min_confidence, settings.voters) == ("uk", 0.85, ("hmm",))
    assert settings.command_min_confidence["gear up"] == 0.9


def test_the_home_folder_opens_whole_and_its_model_is_rebuilt(tmp_path):
    shutil.unpack_archive(RELEASED / "home.zip", tmp_path)
    home = quiet_home(tmp_path)
    index = (home.store.folder("Cockpit") / "vocabulary.json").read_bytes()
    assert home.names() == ["Cockpit"]
    assert_whole(home, "Cockpit")
    info = home.describe("Cockpit")
    assert (info.trained, info.version > 5) == (True, True)
    assert ['"eject" guards nothing' in problem for problem in info.problems] == [True]
    assert (home.store.folder("Cockpit") / "vocabulary.json").read_bytes() == index


def test_the_archive_opens_whole(tmp_path):
    home = quiet_home(tmp_path)
    enrollment = home.import_archive("copy", (RELEASED / "archive.zip").read_bytes())
    assert_whole(home, "copy")
    assert ['"eject"' in note for note in enrollment.notes] == [True]
