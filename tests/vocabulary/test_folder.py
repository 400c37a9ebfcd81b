import shutil
import unicodedata

import pytest

from sayagain.errors import SayagainError
from sayagain.vocabulary.folder import scan_folder, scan_path
from tests.support.takes import refusal, try_file


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(name.encode())


def test_takes_are_found_among_the_litter(tmp_path):
    decomposed = unicodedata.normalize("NFD", "свой")
    takes = ["gear up/1.WAV", "gear up/2.m4a", f"{decomposed}/1.Flac"]
    hidden = [".DS_Store", "gear up/._1.WAV", "gear up/Thumbs.db", "__MACOSX/gear up/._1.WAV", ".git/config"]
    visible = ["README.txt", "stray.wav", "gear up/notes.txt", "gear up/old/1.wav"]
    make(tmp_path, *takes, *hidden, *visible)
    found = scan_folder(tmp_path, noise_channel=1)
    assert [(t.command, t.audio.decode(), t.noise_channel) for t in found] == [
        ("gear up", takes[0], 1),
        ("gear up", takes[1], 1),
        ("свой", takes[2], 1),
    ]
    assert [path.name for path in found.skipped] == ["README.txt", "notes.txt", "old", "stray.wav"]


@pytest.mark.parametrize(
    ("files", "code", "named"),
    [
        (["up/1.wav", "down/notes.txt"], "empty_command", '"down"'),
        (["1.wav"], "no_takes", "a folder of audio files"),
        ([], "unreadable_file", "No such file"),
    ],
)
def test_a_folder_that_cannot_be_enrolled_says_why(tmp_path, files, code, named):
    make(tmp_path / "takes", *files)
    with pytest.raises(SayagainError, match=named) as raised:
        scan_folder(tmp_path / "takes")
    assert raised.value.code == code


def test_audio_is_a_take_whatever_it_is_called(tmp_path):
    make(tmp_path, "up/notes")
    for name in ("take2", "3.qta", "monday 10.30"):
        shutil.copy(try_file("gear up"), tmp_path / "up" / name)
    found = scan_folder(tmp_path)
    assert (len(found), [path.name for path in found.skipped]) == (3, ["notes"])


def test_a_folder_of_commands_folders_is_a_speaker(tmp_path):
    make(tmp_path, "copilot/up/1.wav", "copilot/down/1.wav", "up/2.wav")
    assert [(take.speaker, take.command) for take in scan_folder(tmp_path, speaker="pilot")] == [
        ("copilot", "down"),
        ("copilot", "up"),
        ("pilot", "up"),
    ]


def test_one_file_needs_its_command(tmp_path):
    make(tmp_path, "1.wav")
    assert "--command" in refusal(scan_path, tmp_path / "1.wav").message
    assert [take.command for take in scan_path(tmp_path / "1.wav", "up")] == ["up"]
