import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sayagain import limits
from sayagain.vocabulary import removals
from sayagain.vocabulary.index import Take, Vocabulary
from tests.support.takes import QUICK, VOCAB, contents, new_takes, refusal, try_file

GEAR_UP = [take.audio for take in new_takes(["gear up"], 3)]


def kept(home):
    """How many of the takes of "gear up" are on the disk."""
    return sum(audio in contents(home.store.path).values() for audio in GEAR_UP)


@pytest.mark.parametrize("names", [["gear up"], []], ids=["command", "vocabulary"])
def test_a_removal_can_be_undone_with_its_threshold(quick_home, names):
    before = quick_home.configure(VOCAB, {"command_min_confidence": {"gear up": 0.9}})
    removal = quick_home.remove(VOCAB, *names)
    assert quick_home.recognize(VOCAB, try_file("gear up")).best != "gear up"
    assert not any(info.problems for info in quick_home.vocabularies())
    assert quick_home.removals() == [removal]
    after = quick_home.restore(VOCAB)
    assert (after.commands, after.settings, quick_home.removals()) == (before.commands, before.settings, [])
    assert quick_home.recognize(VOCAB, try_file("gear up")).best == "gear up"


@pytest.mark.parametrize("names", [["gear up"], []], ids=["command", "vocabulary"])
@pytest.mark.parametrize("by", ["time", "purge", "removing with purge"])
def test_what_was_removed_is_erased(quick_home, monkeypatch, names, by):
    quick_home.remove(VOCAB, *names, purge=by == "removing with purge")
    if by == "time":
        later = time.time() + limits.UNDO_S
        monkeypatch.setattr(time, "time", lambda: later)
        assert kept(quick_home) == 3
        quick_home.vocabularies()
    elif by == "purge":
        assert quick_home.purge(VOCAB) == 1
    assert kept(quick_home) == 0
    assert refusal(quick_home.restore, VOCAB).code == "unknown_removal"


def test_purging_a_speaker_reaches_their_takes_that_were_removed_before(quick_home):
    enrollment = quick_home.enroll(VOCAB, [replace(t, speaker="pilot") for t in new_takes(["gear up"], 2)])
    first, _, other = enrollment.vocabulary.commands["gear up"]
    quick_home.remove(VOCAB, "gear up", first.id)
    assert refusal(quick_home.remove, VOCAB, speaker="nobody").code == "unknown_speaker"
    assert quick_home.remove(VOCAB, speaker="pilot", purge=True).n_takes == 1
    assert [take.id for take in quick_home.describe(VOCAB).commands["gear up"]] == [other.id]
    assert (kept(quick_home), quick_home.removals()) == (1, [])


def test_nothing_goes_if_more_would_than_the_user_agreed_to(quick_home):
    before = contents(quick_home.store.path)
    assert refusal(quick_home.remove, VOCAB, "gear up", n_takes=2).code == "changed"
    assert refusal(quick_home.remove, VOCAB, n_takes=8).code == "changed"
    assert contents(quick_home.store.path) == before


def test_an_empty_vocabulary_and_an_empty_command_last(quick_home):
    quick_home.create("new")
    quick_home.add_commands("new", ["stop"], typed=False)
    quick_home.configure("new", QUICK)
    (take,) = quick_home.enroll("new", new_takes(["gear up"], 1), wait=False).added
    quick_home.remove("new", "gear up", take.id)
    info = quick_home.describe("new")
    assert (info.commands, info.problems) == ({"gear up": (), "stop": ()}, ())
    assert quick_home.training("new") is None


def test_a_take_comes_back_to_its_command_after_both_were_renamed(quick_home):
    takes = quick_home.configure(VOCAB, {"command_min_confidence": {"gear up": 0.9}}).commands["gear up"]
    quick_home.remove(VOCAB, "gear up", takes[2].id)
    assert refusal(quick_home.rename_command, VOCAB, "gear up", "flaps down").code == "name_taken"
    quick_home.rename_command(VOCAB, "gear up", "Шасси", wait=False)
    quick_home.rename(VOCAB, "Кабина")
    info = quick_home.restore("Кабина")
    assert [take.id for take in info.commands["Шасси"]] == [take.id for take in takes]
    assert ("gear up" in info.commands, info.settings.command_min_confidence) == (False, {"Шасси": 0.9})
    result = quick_home.recognize("Кабина", try_file("gear up"))
    assert (result.vocab, result.best, quick_home.names()) == ("Кабина", "Шасси", ["Кабина"])


def test_a_vocabulary_can_take_the_name_of_a_removed_one_which_can_still_be_restored(quick_home):
    quick_home.add_commands("draft", ["stop"], typed=False)
    assert refusal(quick_home.rename, "draft", VOCAB).code == "name_taken"
    quick_home.remove(VOCAB)
    assert list(quick_home.rename("draft", VOCAB).commands) == ["stop"]
    restored = quick_home.restore(VOCAB)
    assert (len(restored.commands), restored.problems) == (3, ())
    assert list(quick_home.restore(VOCAB).commands) == ["stop"]


def test_a_recording_that_two_commands_share_outlives_one_of_them(quick_home):
    quick_home.enroll(VOCAB, [replace(t, command="twin") for t in new_takes(["gear up"], 3)], wait=False)
    quick_home.remove(VOCAB, "gear up", purge=True)
    assert (kept(quick_home), quick_home.describe(VOCAB).problems) == (3, ())


_TAKES = st.builds(
    lambda number, speaker: Take(f"{number:016x}", "wav", "", 1, 1.0, speaker=speaker),
    st.integers(0, 5),
    st.sampled_from(["x", "y"]),
)


@given(
    st.dictionaries(st.sampled_from("abc"), st.lists(_TAKES, unique_by=lambda t: t.id), min_size=1), st.data()
)
def test_any_removals_undone_in_any_order_give_the_same_takes(takes, data):
    start = Vocabulary(name="v").with_takes({command: tuple(own) for command, own in takes.items()})
    vocabulary = start
    while vocabulary.takes and data.draw(st.booleans()):
        choices = [removals.Selection(command) for command in vocabulary.takes]
        for command, take in vocabulary.all_takes():
            choices += [removals.Selection(command, take.id), removals.Selection(speaker=take.speaker)]
        vocabulary, _ = removals.remove(vocabulary, data.draw(st.sampled_from(choices)), purge=False)
    for removed in data.draw(st.permutations(vocabulary.removed)):
        vocabulary = removals.restore(vocabulary, removed.id)
    assert {c: set(own) for c, own in vocabulary.takes.items()} == {c: set(own) for c, own in takes.items()}
