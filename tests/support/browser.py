"""The console in Chromium, whose microphone plays a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, expect, sync_playwright

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_wav
from tests.support.tools import require

PATIENCE_MS = 60_000
_LEVEL = "() => Number(document.querySelector('.level').style.getPropertyValue('--level'))"


@contextmanager
def chromium(microphone: Path) -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}%noloop",
        "--no-proxy-server",
    ]
    program = require("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=flags) as browser,
    ):
        yield browser


class Console:
    """A user at the console, who has only a keyboard. `faults` gathers script errors and foreign requests."""

    def __init__(self, page: Page, url: str, microphone: Path) -> None:
        self.page, self.url, self._microphone, self.faults = page, url, microphone, []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on(
            "console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text)
        )
        page.on("request", lambda each: each.url.startswith((url, "data:")) or self.faults.append(each.url))

    def open(self, vocab: str) -> None:
        self.page.goto(self.url)
        expect(self.page.locator("#vocab option").first).to_be_attached()
        self.page.get_by_role("button", name="New", exact=True).press("Enter")
        self.type(vocab)
        expect(self.page.locator("#vocab")).to_have_value(vocab)

    def type(self, text: str) -> None:
        self.page.keyboard.insert_text(text)
        self.page.keyboard.press("Enter")

    def go(self, view: str) -> None:
        self.page.get_by_role("link", name=view, exact=True).press("Enter")
        expect(self.page.get_by_role("region", name=view)).to_be_visible()

    def name_command(self, command: str) -> None:
        self.page.get_by_label("Name of a new command").focus()
        self.type(command)

    def cue(self, view: str, samples: np.ndarray) -> None:
        """Chromium plays the file anew when the microphone opens, and the console shuts it between views."""
        self.go("Watch")
        self._await_level(on=False)
        hiss = np.random.default_rng(len(samples)).normal(0, 1e-3, len(samples) + RATE_HZ // 2)
        # Past the end Chromium repeats its last buffer, so that must be silent.
        self._microphone.write_bytes(to_wav(np.pad(np.pad(samples, RATE_HZ // 4) + hiss, (0, RATE_HZ // 4))))
        self.go(view)

    def say(self, view: str, samples: np.ndarray) -> None:
        """Hold the space bar for as long as the file plays."""
        self.cue(view, samples)
        self.page.keyboard.down("Space")
        self.await_file()
        self.page.keyboard.up("Space")

    def await_file(self) -> None:
        """The file has hiss from end to end, and digital silence follows it."""
        self._await_level(on=True)
        self._await_level(on=False)

    def record(self, samples: np.ndarray) -> str:
        """Record a take, and return what the console says of it."""
        with self.page.expect_response(lambda each: each.request.method == "POST" and "/takes" in each.url):
            self.say("Teach", samples)
        expect(self.page.locator("#take-note")).to_contain_text("saved", ignore_case=True)
        return self.page.locator("#take-note").inner_text()

    def _await_level(self, *, on: bool) -> None:
        self.page.wait_for_function(f"() => ({_LEVEL})() > 0 === {str(on).lower()}")
