"""The page says truly whether it is recording, however the microphone comes and goes."""

import numpy as np
from playwright.sync_api import expect

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from tests.support.browser import encoded, said, take_counts, whole_chromium
from tests.support.takes import VOCAB, spoken

WAITING, LATCHED = "Wait: opening the microphone…", "Recording… Press to stop"


def test_a_refused_microphone_is_explained_and_is_heard_once_allowed(browser, gateway, new_console, tmp_path):
    (sound := tmp_path / "voice.wav").write_bytes(to_wav(spoken(["gear up"])))
    with whole_chromium(browser, sound) as whole:
        console = new_console(gateway.url, whole, permissions=[])
        console.open(gateway.token, "try", vocab=VOCAB)
        console.record_button.click()
        expect(console.notice).to_contain_text("allow it beside the address bar")
        expect(console.record_button).to_have_text("Hold to talk")
        console.button("Listen continuously").click()
        expect(console.verdict).to_contain_text("allow it beside the address bar")
        console.page.context.grant_permissions(["microphone"])
        console.page.evaluate("() => { voice.fromDevice = true; }")
        console.listen()
        expect(console.verdict.locator("strong")).to_have_text("gear up")


def test_a_late_microphone_never_passes_for_recording_nor_stores_half_a_take(stack, visit, vocab):
    console = visit("teach", vocab=vocab)
    page = console.page
    console.name_command("gear up")

    def press_early():
        page.evaluate("() => voice.delay()")
        page.keyboard.down("Space")
        expect(console.record_button).to_have_text(WAITING)

    def answer():
        page.evaluate("() => voice.answer()")
        expect(page.locator("#microphone")).to_have_text("Microphone on")

    def turn_off():
        console.button("Turn off").click()
        assert not console.has_microphone()

    press_early()
    page.wait_for_timeout(1100)
    page.keyboard.up("Space")
    expect(console.notice).to_contain_text("Nothing was recorded")
    answer()
    turn_off()

    speech = said("gear up")
    rest = encoded(speech[np.argmax(np.abs(speech) > 0.3 * speech.max()) :])
    page.evaluate("(wav) => { voice.onopen = () => (voice.spoken = voice.say(wav, 0)); }", rest)
    press_early()
    answer()
    page.evaluate("async () => { voice.onopen = null; await voice.spoken; }")
    page.wait_for_timeout(300)
    page.keyboard.up("Space")
    expect(console.notice).to_contain_text("after you had begun")
    turn_off()
    assert take_counts(stack.client, vocab) == {"gear up": 0}

    press_early()
    answer()
    expect(console.record_button).to_have_text("Recording…")
    console.speak(speech)
    page.keyboard.up("Space")
    expect(console.takes).to_have_count(1)
    (take,) = stack.client.describe(vocab).commands["gear up"]
    assert len(decode(stack.client.take_audio(vocab, "gear up", take.id)).samples) > len(speech)


def test_a_slow_switch_press_and_a_bare_click_each_record_until_the_next(visit):
    console = visit("try", vocab=VOCAB)
    console.say(said("landing lights"))
    expect(console.verdict.locator("strong")).to_have_text("landing lights")
    console.page.wait_for_timeout(400)
    # Timed in the page, so that a busy machine cannot stretch it.
    console.record_button.evaluate("""async (button) => {
        const send = (type) => button.dispatchEvent(new KeyboardEvent(type, { key: " ", bubbles: true }));
        send("keydown");
        await new Promise((resolve) => setTimeout(resolve, 450));
        send("keyup");
    }""")
    for command in ("gear up", "flaps down"):
        expect(console.record_button).to_have_text(LATCHED)
        console.speak(said(command))
        console.page.keyboard.press("Space")
        expect(console.verdict.locator("strong")).to_have_text(command)
        console.record_button.dispatch_event("click")  # As a screen reader presses it.


def test_listening_ends_when_it_is_stopped_unplugged_or_left(visit):
    console = visit("try", vocab=VOCAB)
    page = console.page

    def assert_it_has_stopped():
        expect(console.button("Listen continuously")).to_be_visible()
        expect(page.locator("#listening")).to_be_empty()
        expect(page.locator("#microphone")).to_have_text("Microphone off")
        page.wait_for_function("() => !voice.isOpen()")

    console.listen()
    assert console.has_microphone()
    page.evaluate(  # Too soon after the word for the endpointer to have ended it.
        "async ([wav, button]) => { await voice.say(wav, 1); button.click(); }",
        [encoded(said("gear up")), console.button("Stop listening").element_handle()],
    )
    expect(console.verdict.locator("strong")).to_have_text("gear up")
    assert_it_has_stopped()

    console.listen()
    page.evaluate("() => voice.unplug()")
    expect(console.verdict).to_contain_text("unplugged")
    assert_it_has_stopped()

    page.evaluate("() => voice.delay()")
    console.button("Listen continuously").click()
    page.wait_for_function("() => voice.isOpen()")
    console.go("Teach")
    console.go("Try")
    page.evaluate("() => voice.answer()")
    assert_it_has_stopped()


def test_an_audio_context_that_starts_suspended_is_resumed(new_console, gateway):
    console = new_console(gateway.url)
    console.page.add_init_script(  # As in Safari.
        """window.AudioContext = class extends AudioContext {
            constructor() { super(); this.suspend(); }
        };"""
    )
    console.open(gateway.token, "try", vocab=VOCAB)
    console.say(said("gear up"))
    expect(console.verdict.locator("strong")).to_have_text("gear up")
