"""Trying commands: what is shown, what is kept, and what acts."""

import numpy as np
from playwright.sync_api import expect

from tests.support.browser import INKED, said, take_counts
from tests.support.takes import VOCAB


def test_nothing_acts_unless_the_user_asks(stack, visit):
    console, mark = visit("try", vocab=VOCAB), stack.mark()

    def talk_then_listen():
        console.say(said("gear up"))
        expect(console.verdict.locator("strong")).to_have_text("gear up")
        console.listen()
        console.speak(said("flaps down"))
        expect(console.verdict.locator("strong")).to_have_text("flaps down")
        console.button("Stop listening").click()

    talk_then_listen()
    assert stack.results(mark) == []
    console.page.get_by_label("Act on it").check()
    console.record_button.focus()
    talk_then_listen()
    assert [result.command for result in stack.results(mark)] == ["gear up", "flaps down"]
    console.go("Teach")
    console.go("Try")
    expect(console.page.get_by_label("Act on it")).not_to_be_checked()


def test_a_rejection_gives_its_true_reason_and_no_green_voter(stack, visit, taught):
    stack.client.configure(
        taught, {"min_confidence": 0.5, "command_min_confidence": {"gear up": 1}}, wait=False
    )
    console = visit("try", vocab=taught)
    page, votes = console.page, console.page.locator("#votes li")
    console.say(said("flaps down"))
    expect(page.locator("#votes .good")).to_have_text(["gmmflaps down", "hmmflaps down"])
    expect(page.locator(".speech")).to_be_visible()
    for name in ("Spectrogram", "Portrait"):
        page.wait_for_function(INKED, arg=page.get_by_role("img", name=name).element_handle())

    console.say(said("gear up"))
    expect(console.verdict).to_contain_text("is set to need 100%")
    console.say(said("autopilot off"))
    expect(console.verdict).to_contain_text("not one of the commands")
    expect(votes).to_have_count(2)
    expect(page.locator("#votes .good")).to_have_count(0)
    console.say(np.zeros(18_000))
    expect(console.verdict).to_contain_text("No speech")
    expect(votes).to_have_count(0)


def test_after_a_failure_no_older_utterance_is_shown_or_offered(visit):
    console = visit("try", vocab=VOCAB)
    console.say(said("gear up"))
    expect(console.button("Save as a take")).to_be_visible()
    console.page.route("**/recognize?*", lambda route: route.abort(), times=1)
    console.say(said("flaps down"))
    expect(console.verdict).to_contain_text("does not answer")
    expect(console.button("Save as a take")).to_have_count(0)
    expect(console.page.locator("#votes")).to_have_count(0)
    console.say(said("flaps down"))
    expect(console.verdict).not_to_contain_text("does not answer")


def test_the_utterance_under_the_pointer_is_the_one_that_is_saved(stack, visit, taught):
    stack.client.add_commands(taught, ["doomed"], typed=False, wait=False)
    console = visit("try", vocab=taught)
    console.listen()
    console.speak(said("gear up"))
    console.button("Save as a take").hover()
    console.speak(said("flaps down"))
    expect(console.verdict.locator("strong")).to_have_text("flaps down")
    console.button("Save as a take").click()
    choice = console.dialog.get_by_label("What was said")
    expect(choice).to_have_value("gear up")
    expect(choice).to_contain_text("doomed")
    stack.client.remove(taught, "doomed")
    expect(choice).not_to_contain_text("doomed")
    console.confirm("Save")
    assert take_counts(stack.client, taught) == {"flaps down": 3, "gear up": 4}
    kept = stack.client.take_audio(taught, "gear up", stack.client.describe(taught).commands["gear up"][3].id)
    assert stack.client.recognize(VOCAB, kept).best == "gear up"
