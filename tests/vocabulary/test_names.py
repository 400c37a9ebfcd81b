import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.errors import SayagainError
from sayagain.vocabulary.names import clean_name, folder_name


@pytest.mark.parametrize("name", ["gear up", "свой", "إلغاء", "می‌خواهم", "정지", "on/off", "<b>=1+1", "🛑"])
def test_a_name_in_any_script_and_either_normal_form_is_kept(name):
    assert clean_name(f" {unicodedata.normalize('NFD', name)} ") == name


@pytest.mark.parametrize(
    "name", ["", "  ", "..", "a\nb", "a\0", "\x1b[2J", "caf\udce9", "x" * 101, " " * 900 + "x"]
)
def test_what_is_not_a_line_of_text_is_refused(name):
    with pytest.raises(SayagainError) as raised:
        clean_name(name)
    assert raised.value.code == "bad_name"
    assert raised.value.message.isascii()


def test_a_vocabulary_has_no_slash_in_its_name():
    with pytest.raises(SayagainError):
        clean_name("a/b", "vocabulary")


def test_plain_names_are_their_own_folders():
    assert [folder_name(name) for name in ("gear up", "шасси")] == ["gear up", "шасси"]


def test_names_that_a_file_system_would_confuse_get_different_folders():
    names = ["stop", "Stop", "STOP", "a/b", "a_b", "a:b", "x" * 50, "x" * 51, "ß", "ss"]
    assert len({folder_name(name).casefold() for name in names}) == len(names)
    assert folder_name("nul") != "nul"


@given(st.text(min_size=1, max_size=100) | st.text("./\\:~ a", min_size=1))
def test_a_folder_name_is_one_harmless_part_of_a_path(name):
    folder = folder_name(name)
    assert not set(folder) & set('/\\:*?"<>|.\0')
    assert 0 < len(folder.encode()) < 240
