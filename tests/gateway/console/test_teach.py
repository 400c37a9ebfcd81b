"""Recording takes, and putting mistakes right without losing any."""

import numpy as np
import pytest
from playwright.sync_api import expect

from sayagain.audio.decode import decode
from sayagain.backend import NewTake
from tests.support.browser import INKED, encoded, said, take_counts
from tests.support.corpus import load
from tests.support.takes import VOCAB, new_takes, take_files, try_file

DROP = """async (card, wav) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.fromBase64(wav)], "dropped.wav"));
    card.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_newcomer_teaches_two_commands_and_each_is_recognized(stack, visit, vocab):
    names = {"افتح": "gear up", "стоп": "flaps down"}
    console = visit("teach", vocab=vocab)
    for name, words in names.items():
        console.name_command(name)
        for path in take_files(words)[:3]:
            assert console.record(decode(path).samples).startswith("Saved")
        expect(console.takes).to_have_count(3)
    expect(console.page.locator("#readiness")).to_contain_text("Ready")
    console.go("Try")
    for name, words in names.items():
        console.say(said(words))
        expect(console.verdict.locator("strong")).to_have_text(name)


def test_bad_takes_are_named_at_once_and_a_take_can_be_played(stack, visit, taught):
    console = visit("teach", vocab=taught, command="gear up")
    assert console.record(np.zeros(18_000)).startswith("Not saved")
    assert "clipped" in console.record(20 * said("gear up"))
    expect(console.takes).to_have_count(4)
    expect(console.takes.last).to_contain_text("clipped")
    console.page.wait_for_function(INKED, arg=console.takes.last.locator("canvas").element_handle())
    played_s = console.played_s(console.button("Play take 1"))
    assert played_s == pytest.approx(len(decode(take_files("gear up")[0]).samples) / 16_000, abs=0.01)


def test_space_after_a_deletion_records_and_the_deletion_can_be_undone(stack, visit, taught):
    console = visit("teach", vocab=taught, command="gear up")
    before = stack.client.describe(taught).commands["gear up"]
    console.button("Delete take 1").press("Enter")
    expect(console.takes).to_have_count(2)
    console.button("Undo").click()
    expect(console.takes).to_have_count(3)
    restored = stack.client.describe(taught).commands["gear up"]
    assert set(restored) == set(before)

    console.button("Delete take 3").press("Enter")
    expect(console.takes).to_have_count(2)
    console.record(said("gear up"))
    console.button("Play take 1").click()
    console.record(said("gear up", 2))
    after = stack.client.describe(taught).commands["gear up"]
    assert [take.id for take in after[:2]] == [take.id for take in restored[:2]]
    assert [take.source for take in after[2:]] == ["microphone"] * 2


def test_what_has_no_takes_stays_and_gets_the_next_recording(stack, visit, vocab):
    stack.client.enroll(vocab, new_takes(["flaps down", "gear up"], 1), wait=False)
    console = visit("teach", vocab=vocab, command="gear up")
    console.button("Delete take 1").click()
    expect(console.takes).to_have_count(0)
    console.name_command("constructor")
    console.choose("gear up")
    console.page.reload()
    console.record(said("gear up"))
    assert take_counts(stack.client, vocab) == {"flaps down": 1, "gear up": 1, "constructor": 0}


def test_a_new_vocabulary_is_named_at_once_and_outlasts_a_reload(stack, visit):
    console = visit("teach", vocab=VOCAB)
    console.button("New vocabulary").click()
    console.dialog.get_by_label("Name").fill("home/kitchen")
    console.button("Create").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text('leave out the "/"')
    console.dialog.get_by_label("Name").fill("kitchen #1?")
    console.confirm("Create")
    console.page.reload()
    expect(console.page.locator("#vocab")).to_have_value("kitchen #1?")
    expect(console.page.get_by_text("Teach it your own words")).to_be_visible()
    stack.client.remove("kitchen #1?", purge=True)


def test_a_take_goes_where_it_was_begun(stack, visit, taught):
    console = visit("teach", vocab=taught, command="gear up")
    page, held = console.page, []
    with console.holding_space():
        console.choose("flaps down")
        expect(page.locator("#lesson")).to_contain_text("still for")
        console.speak(said("gear up"))
    expect(console.notice).to_contain_text("gear up")

    page.route("**/takes?*", lambda route: held.append(route))
    console.say(said("flaps down"))
    expect(page.locator("#guidance")).to_have_text("Saving…")
    page.locator("#vocab").select_option(VOCAB)
    expect(console.takes).to_have_count(5)
    held[0].continue_()
    expect(console.notice).to_contain_text("Saved")
    assert take_counts(stack.client, taught) == {"flaps down": 4, "gear up": 4}
    assert set(take_counts(stack.client, VOCAB).values()) == {5}


def test_a_take_that_did_not_reach_the_gateway_can_be_saved_again(stack, visit, taught):
    console = visit("teach", vocab=taught, command="gear up")
    console.page.route("**/takes?*", lambda route: route.abort(), times=1)
    assert console.record(said("gear up")).startswith("Not saved")
    console.choose("flaps down")
    console.button("Save again").click()
    expect(console.notice).to_contain_text("Saved")
    expect(console.page.locator("#unsaved")).to_have_count(0)
    assert take_counts(stack.client, taught) == {"flaps down": 3, "gear up": 4}


def marked(console):
    return [
        "odd" in badges
        for badges in console.takes.evaluate_all("all => all.map(t => t.firstChild.innerText)")
    ]


def test_the_odd_take_is_marked_and_not_the_good_ones_after_it(corpus, stack, visit, vocab):
    takes = corpus.speaker(1).takes
    console = visit("teach", vocab=vocab)
    console.name_command("left")
    for path in (takes["left"][0], takes["up"][0], takes["left"][1], takes["left"][2]):
        console.record(load(path))
    console.page.reload()
    expect(console.takes).to_have_count(4)
    assert marked(console) == [False, True, False, False]


def test_a_misplaced_take_is_marked_and_moved_and_a_command_renamed(stack, visit, taught):
    stack.client.enroll(taught, [NewTake("gear up", try_file("flaps down").read_bytes())], wait=False)
    stack.client.configure(taught, {"command_min_confidence": {"flaps down": 0.9}}, wait=False)
    console = visit("teach", vocab=taught, command="gear up")
    expect(console.takes).to_have_count(4)
    assert marked(console) == [False, False, False, True]
    console.button("Move take 4").click()
    console.dialog.get_by_label("Move it to").select_option("flaps down")
    console.confirm("Move")
    console.choose("flaps down")
    console.button("Rename").click()
    console.dialog.get_by_label("New name").fill("gear up")
    console.button("Rename").click()
    expect(console.dialog.get_by_role("alert")).to_be_visible()
    console.dialog.get_by_label("New name").fill("flaps")
    console.confirm("Rename")
    expect(console.page.locator("#lesson h2")).to_have_text("flaps")
    expect(console.button("Strictness 90%")).to_be_visible()
    assert take_counts(stack.client, taught) == {"flaps": 4, "gear up": 3}


def test_files_are_picked_or_dropped_and_show_their_source_speaker_and_date(stack, visit, vocab):
    console = visit("teach", vocab=vocab, options={"locale": "en-GB"})
    console.name_command("gear up")
    console.page.get_by_label("Speaker").fill("pilot")
    picker = console.page.get_by_label("Add audio files")
    picker.set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"no sound"})
    expect(console.notice).to_contain_text("Not saved: notes.txt")
    picker.set_input_files(take_files("gear up")[:2])
    expect(console.takes).to_have_count(2)
    console.page.locator("#lesson").evaluate(DROP, encoded(said("gear up")))
    expect(console.takes).to_have_count(3)
    added_at = stack.client.describe(vocab).commands["gear up"][2].added_at
    day = console.page.evaluate(
        "(t) => new Date(t * 1000).toLocaleDateString([], { dateStyle: 'medium' })", added_at
    )
    expect(console.takes.last).to_contain_text(f"From dropped.wav by pilot, {day}")


def test_a_second_tab_follows_and_deletes_no_more_than_it_said(stack, visit, taught):
    console = visit("teach", vocab=taught, command="gear up")
    console.button("Delete command").click()
    expect(console.dialog).to_contain_text("3 takes")
    stack.client.enroll(taught, [NewTake("gear up", try_file("gear up").read_bytes())], wait=False)
    expect(console.takes).to_have_count(4)
    console.button("Delete").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("4")
    console.confirm("Cancel")
    assert take_counts(stack.client, taught)["gear up"] == 4

    console.record_button.focus()
    console.record(said("gear up", 2))
    stack.client.remove(taught, "gear up")
    expect(console.page.get_by_role("heading", name="There is no command")).to_be_visible()
    expect(console.record_button).to_have_count(0)
    assert not console.has_microphone()
    console.choose("flaps down")
    console.button("Delete command").click()
    console.confirm("Delete")
    assert take_counts(stack.client, taught) == {}
