import unicodedata

import pytest

from sayagain.errors import SayagainError
from sayagain.vocabulary.folder import scan_folder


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
