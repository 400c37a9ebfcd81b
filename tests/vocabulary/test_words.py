"""How sentences and typed commands are stored. Recognizing them is tested with the code that does it."""

import shutil

import pytest

from sayagain.demo import HEADINGS, SENTENCES
from sayagain.vocabulary.folder import scan_folder
from sayagain.vocabulary.words import script_for
from tests.support.takes import QUICK, VOCAB, contents, new_takes, quiet_home, refusal

HEADING = (SENTENCES / "sentences.yaml").read_text()
GEAR = "language: en\nintents: {gear: {data: [{sentences: ['gear (up|down)']}]}}\n"


def test_sentences_go_with_their_vocabulary_into_another_home(tmp_path):
    home, elsewhere = quiet_home(tmp_path / "a"), quiet_home(tmp_path / "b")
    home.configure(VOCAB, QUICK)
    home.enroll(VOCAB, scan_folder(SENTENCES), wait=False)
    home.configure(VOCAB, {"command_min_confidence": {"heading": 0.9}}, wait=False)
    info = elsewhere.import_archive("copy", home.export_archive(VOCAB), wait=False).vocabulary
    assert (elsewhere.sentences("copy"), info.intents) == (HEADING, ("heading",))
    assert (info.settings.command_min_confidence, info.problems) == ({"heading": 0.9}, ())
    assert elsewhere.recognize("copy", HEADINGS / "heading two seven zero.flac").slots == {"degrees": "270"}


def test_enrolling_says_which_folders_now_teach_words_and_which_words_need_takes(quick_home):
    enrollment = quick_home.enroll(VOCAB, new_takes(["gear down"], 1), sentences=GEAR, wait=False)
    info = enrollment.vocabulary
    assert info.word_folders == ("gear down", "gear up")
    assert '"gear down", "gear up"' in enrollment.notes[0]
    assert info.advice[-1].endswith('record more: "down".')
    assert '"left"' in quick_home.add_commands(VOCAB, ["left"], wait=False).advice[-1]
    assert script_for(info, GEAR, takes=3) == ["gear down"] * 2
    assert sorted(script_for(info, GEAR, takes=1, speaker="new")) == ["gear down", "gear up"]


def test_replaced_sentences_can_be_restored_and_bad_ones_change_nothing(quick_home):
    quick_home.enroll(VOCAB, new_takes(["gear down"], 1), sentences=GEAR, wait=False)
    before = contents(quick_home.store.path)
    assert (
        refusal(quick_home.set_sentences, VOCAB, GEAR.replace("(up|down)", "{way}")).code == "bad_sentences"
    )
    assert contents(quick_home.store.path) == before
    assert quick_home.set_sentences(VOCAB, None, wait=False).word_folders == ()
    assert quick_home.restore(VOCAB).intents == ("gear",)


def test_sentences_that_nothing_can_hear_yet_are_stored_to_be_recorded(tmp_path):
    (tmp_path / "folder").mkdir()
    shutil.copy(SENTENCES / "sentences.yaml", tmp_path / "folder")
    home = quiet_home(tmp_path / "home")
    home.configure(VOCAB, QUICK)  # Neither of these voters reads text.
    assert "sayagain record" in refusal(home.enroll, VOCAB, scan_folder(tmp_path / "folder")).message
    info = home.describe(VOCAB)
    assert (home.sentences(VOCAB), info.usable, len(info.problems)) == (HEADING, False, 1)


def test_a_typed_command_that_cannot_be_heard_is_not_added(tmp_path):
    home = quiet_home(tmp_path)
    home.configure(VOCAB, QUICK)
    assert refusal(home.add_commands, VOCAB, ["lights on"]).code == "model_unavailable"
    assert home.describe(VOCAB).commands == {}


def test_a_typed_command_stays_typed_through_takes_a_rename_and_an_archive(quick_home):
    quick_home.add_commands(VOCAB, ["gear up"], wait=False)
    quick_home.rename_command(VOCAB, "gear up", "wheels up", wait=False)
    copy = quick_home.import_archive("copy", quick_home.export_archive(VOCAB), wait=False).vocabulary
    assert (copy.typed, len(copy.commands["wheels up"])) == (("wheels up",), 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_sentences_are_read_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "Sentences.yml").write_text(GEAR, encoding=encoding, newline="\r\n")
    assert scan_folder(tmp_path).sentences == GEAR
