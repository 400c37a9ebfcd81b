"""The main path in Firefox, and a refused and a late permission."""

from sayagain.audio.decode import decode
from tests.support.browser import encoded, firefox, said
from tests.support.takes import new_takes, take_files


def test_a_refused_microphone_is_explained(gateway):
    with firefox(microphone=False) as tab:
        tab.goto(gateway.link)
        tab.click("#record")
        tab.expect("#notice", "allow it beside the address bar")
        tab.expect("#record", "Hold to record")


def test_a_command_is_taught_and_recognized_after_a_late_permission(stack, gateway, vocab):
    stack.client.enroll(vocab, new_takes(["flaps down"], 3), wait=False)
    with firefox(microphone=True) as tab:

        def speak(samples):
            tab.evaluate(f"voice.say('{encoded(samples)}')")

        def speak_and_release(samples):
            tab.expect("#record.held", "Recording")
            speak(samples)
            tab.key("keyUp", tab.SPACE)

        tab.goto(gateway.link)
        tab.expect("#commands")
        tab.goto(f"{gateway.url}/#teach?vocab={vocab}")
        tab.expect("#commands", "3 takes")
        tab.click("input[name=name]")
        tab.type(f"шасі{tab.ENTER}")
        tab.expect("#lesson h2", "шасі")

        tab.evaluate("voice.delay()")
        for number, path in enumerate(take_files("gear up")[:3], 1):
            tab.key("keyDown", tab.SPACE)
            if number == 1:
                tab.expect("#record", "Wait")
                tab.evaluate("voice.answer()")
            speak_and_release(decode(path).samples)
            tab.expect("#takes", f"Take {number}")
        tab.expect("#readiness", "Ready")

        tab.click("nav a[href^='#try']")
        tab.expect("#record:enabled", "Hold to talk")
        tab.key("keyDown", tab.SPACE)
        speak_and_release(said("gear up"))
        tab.expect("#verdict.good", "шасі")
        tab.click("#listen")
        tab.expect("#listening", "Listening")
        speak(said("flaps down"))
        tab.expect("#verdict.good", "flaps down")
        tab.click("#listen")
        tab.expect("#microphone", "off")
        assert not tab.evaluate("voice.isOpen()")
