import io
import json
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayagain.errors import SayagainError
from sayagain.vocabulary.archive import unpack
from sayagain.vocabulary.names import folder_name
from tests.support.takes import QUICK, VOCAB, contents, quiet_home, refusal, try_file


def archive_of(members: dict, compression=zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def one_take(command="gear up", choices=None, **fields) -> dict:
    take = {"id": "0" * 16, "extension": "flac", "name": "1.flac", "size_bytes": 1, "duration_s": 1, **fields}
    index = {
        "format": 1,
        "name": "../../elsewhere",
        "choices": QUICK | (choices or {}),
        "takes": {command: [take]},
    }
    return {
        "vocabulary.json": json.dumps(index),
        f"takes/{folder_name(command)}/{take['id']}.flac": try_file("gear up").read_bytes(),
    }


def test_a_vocabulary_moves_to_another_home_whole(quick_home, tmp_path):
    original = quick_home.configure(VOCAB, {"command_min_confidence": {"gear up": 0.9}})
    elsewhere = quiet_home(tmp_path / "elsewhere")
    copy = elsewhere.import_archive("Кабина", quick_home.export_archive(VOCAB)).vocabulary
    assert (copy.name, copy.commands, copy.settings) == ("Кабина", original.commands, original.settings)
    assert elsewhere.recognize("Кабина", try_file("gear up")).best == "gear up"


def test_an_import_never_loosens_what_the_user_has_set(quick_home):
    quick_home.configure(VOCAB, {"min_confidence": 0.1})
    archive = quick_home.export_archive(VOCAB)
    quick_home.configure(VOCAB, {"min_confidence": 0.9})
    enrollment = quick_home.import_archive(VOCAB, archive)
    assert (enrollment.added, enrollment.duplicates, enrollment.vocabulary.settings.min_confidence) == (
        (),
        9,
        0.9,
    )


def test_an_archive_lowers_no_threshold_that_was_left_at_its_default(quick_home):
    thresholds = {"gear up": 0, "eject": 0.99, "misspelt": 0.99}
    archive = archive_of(
        one_take("eject", choices={"min_confidence": 0, "command_min_confidence": thresholds})
    )
    enrollment = quick_home.import_archive(VOCAB, archive, wait=False)
    settings = enrollment.vocabulary.settings
    assert (settings.min_confidence, settings.command_min_confidence) == (0.8, {"eject": 0.99})
    assert ['"misspelt"' in note for note in enrollment.notes] == [True, False]


def test_replacing_says_what_it_lowered_and_can_be_undone(quick_home):
    before, archive = (
        quick_home.describe(VOCAB),
        archive_of(one_take("eject", choices={"min_confidence": 0.5})),
    )
    enrollment = quick_home.import_archive(VOCAB, archive, replace=True, wait=False)
    assert list(enrollment.vocabulary.commands) == ["eject"]
    assert enrollment.notes == ("The archive lowered the threshold from 80% to 50%.",)
    after = quick_home.restore(VOCAB)
    assert (after.commands, after.settings) == (before.commands, before.settings)


def test_an_archive_with_an_emptied_take_gives_the_rest(quick_home):
    with zipfile.ZipFile(io.BytesIO(quick_home.export_archive(VOCAB))) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    enrollment = quick_home.import_archive("copy", archive_of(members | {min(members): b""}), wait=False)
    assert (len(enrollment.added), "left out" in enrollment.notes[0]) == (8, True)


def test_an_archive_writes_only_inside_its_vocabulary(tmp_path):
    home = quiet_home(tmp_path / "a" / "b" / "home")
    members = one_take("../../../up", name="../../name.flac") | {"../../x": "x", str(tmp_path / "y"): "y"}
    assert list(home.import_archive("v", archive_of(members)).vocabulary.commands) == ["../../../up"]
    inside = home.store.folder("v"), home.store.path / "state"
    assert all(any(map(path.is_relative_to, inside)) for path in contents(tmp_path))


@pytest.mark.parametrize(
    ("archive", "code"),
    [
        (b"not a zip", "bad_archive"),
        (archive_of({"notes.txt": "x"}), "bad_archive"),
        (archive_of({"vocabulary.json": one_take()["vocabulary.json"]}), "bad_archive"),
        (archive_of(one_take(), zipfile.ZIP_BZIP2), "bad_archive"),
        (archive_of(one_take(id="../../../../../x")), "damaged_vocabulary"),
        (archive_of({"vocabulary.json": '{"format": 3}'}), "unknown_format"),
    ],
    ids=["no zip", "no index", "no take", "bzip2", "path as id", "newer"],
)
def test_a_bad_archive_leaves_nothing_behind(tmp_path, archive, code):
    assert refusal(quiet_home(tmp_path).import_archive, "v", archive).code == code
    assert contents(tmp_path) == {}


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.dictionaries(st.integers(-300, 300), st.integers(0, 255), min_size=1, max_size=4))
def test_a_damaged_archive_gives_its_take_or_a_refusal(damage):
    data = bytearray(archive_of(one_take()))
    for place, byte in damage.items():
        data[place] = byte
    try:
        takes = list(unpack(bytes(data))[1])
    except SayagainError:
        return
    assert [take.audio for take in takes] == [try_file("gear up").read_bytes()]
