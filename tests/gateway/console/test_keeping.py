"""Keeping a vocabulary for months: settings, archives, history, evaluation and sentences."""

from msgspec.structs import replace
from playwright.sync_api import expect

from sayagain.backend import NewTake
from tests.support.browser import SENTENCES, said, take_counts
from tests.support.takes import new_takes, try_file


def test_strictness_is_set_in_percent_overall_and_for_a_command(stack, visit, taught):
    console = visit("settings", vocab=taught)
    overall = console.page.get_by_label("Overall, in percent")
    expect(overall).to_have_value(f"{100 * stack.client.describe(taught).settings.min_confidence:g}")
    overall.fill("57")
    overall.press("Enter")
    expect(console.notice).to_contain_text("57%")
    for shown, typed, stored in [("57%, as overall", "99.5", {"gear up": 0.995}), ("99.5%", "", {})]:
        console.button(f"Strictness of gear up: {shown}").click()
        console.dialog.get_by_label("Lowest confidence").fill(typed)
        console.confirm("Save")
        settings = stack.client.describe(taught).settings
        assert (settings.min_confidence, settings.command_min_confidence) == (0.57, stored)


def test_one_speaker_is_deleted_and_restored(stack, visit, taught):
    stack.client.enroll(
        taught, [replace(take, speaker="guest") for take in new_takes(["gear up"])[3:]], wait=False
    )
    console = visit("settings", vocab=taught)
    console.button("Delete the takes of guest").click()
    expect(console.dialog).to_contain_text("2 takes")
    console.confirm("Delete")
    assert take_counts(stack.client, taught) == {"flaps down": 3, "gear up": 3}
    console.page.reload()
    console.page.locator("#removals li", has_text=taught).get_by_role("button").click()
    expect(console.page.locator("#speakers")).to_contain_text("2 takes")


def test_a_vocabulary_is_exported_imported_renamed_and_deleted(stack, visit, taught, tmp_path):
    console, client, archive = visit("settings", vocab=taught), stack.client, tmp_path / "backup.zip"
    with console.page.expect_download() as download:
        console.button("Export").click()
    assert download.value.suggested_filename == f"{taught}.zip"
    download.value.save_as(archive)
    client.remove(taught, "gear up")
    client.add_commands(taught, ["extra"], typed=False, wait=False)
    for replacing, more in [(False, {"extra": 0}), (True, {})]:
        console.button("Import").click()
        console.dialog.get_by_label("Archive").set_input_files(archive)
        console.dialog.get_by_label("Replace").set_checked(replacing)
        console.confirm("Import")
        assert take_counts(client, taught) == {"flaps down": 3, "gear up": 3} | more

    console.button("Rename").click()
    console.dialog.get_by_label("New name").fill("renamed")
    console.confirm("Rename")
    expect(console.page.locator("#vocab")).to_have_value("renamed")
    console.button("Delete vocabulary").click()
    console.confirm("Delete")
    assert {taught, "renamed"}.isdisjoint(client.names())
    console.button("Undo").click()
    expect(console.page.locator("#vocab")).to_have_value("renamed")
    assert take_counts(client, "renamed") == {"flaps down": 3, "gear up": 3}

    client.remove("renamed")
    expect(console.page.locator("#removals")).to_contain_text("renamed")
    console.button("Erase all now").click()
    console.confirm("Erase")
    assert client.removals("renamed") == []


def test_the_history_is_off_until_asked_for_and_then_corrects_a_miss(stack, visit, taught):
    console = visit("history", vocab=taught)
    page, entries = console.page, console.page.locator("#history li")
    stack.client.recognize(taught, try_file("flaps down"))
    expect(page.get_by_text("The history is off")).to_be_visible()
    page.get_by_label("Utterances to keep").fill("5")
    page.get_by_label("Keep their sound").check()
    console.button("Save").click()
    expect(console.notice).to_contain_text("is on")
    stack.client.recognize(taught, try_file("gear up"))
    expect(entries).to_have_count(1)
    assert console.played_s(console.button("Play")) > 0.3
    console.button("Correct").click()
    console.dialog.get_by_label("What was said").select_option("gear up")
    console.confirm("Save")
    expect(entries).to_contain_text("saved as gear up")
    assert stack.client.describe(taught).commands["gear up"][3].source == "history"
    console.button("Erase").click()
    expect(entries).to_have_count(0)


def test_an_evaluation_flags_a_weak_command_and_leads_to_a_doubtful_take(stack, visit, taught):
    muddle = [NewTake("muddle", try_file(words).read_bytes()) for words in ("gear up", "flaps down")]
    (doubtful, _) = stack.client.enroll(taught, muddle, wait=False).added
    console = visit("evaluate", vocab=taught)
    console.button("Evaluate").click()
    expect(console.page.locator("#weak")).to_contain_text("muddle")
    expect(
        console.page.get_by_role("table", name="Commands").get_by_role("row", name="muddle")
    ).to_contain_text("weak")
    assert console.violations() == []
    assert console.played_s(console.button("Play take 1 of muddle")) > 0.3
    console.page.get_by_role("link", name="Replace take 1 of muddle").click()
    expect(console.record_button).to_have_text("Hold to replace take 1")
    console.record(said("landing lights"))
    expect(console.record_button).to_have_text("Hold to record")
    takes = stack.client.describe(taught).commands["muddle"]
    assert len(takes) == 2
    assert doubtful.id not in [take.id for take in takes]
    console.go("Evaluate")
    expect(console.page.locator("#evaluation")).to_contain_text("Evaluate again")


def test_sentences_are_edited_recorded_from_a_script_and_show_their_slots(stack, visit, vocab):
    phrases = ["flaps down", "flaps up", "gear down", "gear up"]
    stack.client.enroll(vocab, new_takes(phrases, 2), wait=False)
    console = visit("sentences", vocab=vocab)
    page, editor = console.page, console.page.get_by_role("textbox", name="Sentences")
    editor.fill(SENTENCES.replace("{way}", "{wey}"))
    console.button("Go to line 5").click()
    assert "{wey}" in editor.evaluate("(area) => area.value.slice(area.selectionStart, area.selectionEnd)")
    expect(console.button("Save")).to_be_disabled()
    assert console.violations() == []

    editor.fill(SENTENCES)
    console.go("Teach")
    console.go("Sentences")
    expect(page.locator("#check")).to_have_text("1 intent, 4 words and 4 sentences.")
    console.button("Save").click()
    for left in ("2 sentences", "1 sentence"):
        expect(page.get_by_text(f"{left} to go")).to_be_visible()
        console.record_button.focus()
        console.record(said(page.locator("#prompt").inner_text(), 2))
    expect(page.get_by_text("Every word has enough takes")).to_be_visible()
    assert stack.client.sentences(vocab) == SENTENCES

    expect(page.locator("#readiness")).to_contain_text("Ready")
    console.go("Try")
    console.say(said("gear down"))
    expect(console.verdict.locator(".slots > span")).to_have_text(["thing gear", "way down"])
    expect(page.locator("#words bdi")).to_have_text(["gear", "down"])


def test_a_command_can_be_typed_in_a_chosen_language(stack, visit, taught):
    console = visit("settings", vocab=taught)
    console.page.get_by_label("Language code").fill("uk")
    console.page.keyboard.press("Enter")
    expect(console.notice).to_contain_text("Saved")
    console.go("Teach")
    console.page.get_by_label("Recognize it from its text").check()
    console.name_command("відчини двері")
    expect(console.page.locator("#commands li", has_text="відчини двері")).to_contain_text("typed")
    info = stack.client.describe(taught)
    assert (info.typed, info.settings.language) == (("відчини двері",), "uk")
