"""Make docs/console.png from the demo's synthetic audio: `python -m tests.gateway.screenshot`."""

import tempfile
from pathlib import Path

from playwright.sync_api import expect

from sayagain.demo import TAKES
from sayagain.vocabulary.folder import scan_folder
from tests.support.browser import Console, chromium
from tests.support.servers import serve_gateway
from tests.support.stack import Stack
from tests.support.takes import VOCAB, noisy
from tests.support.tools import ROOT

SAID = {"flaps down": 20, "autopilot off": 6, "gear down": 10}  # with the SNR of each, in dB


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        stack.client.enroll(VOCAB, scan_folder(TAKES))
        microphone = Path(folder, "voice.wav")
        with serve_gateway(stack.env) as gateway, chromium(microphone) as browser:
            page = browser.new_page(viewport={"width": 1200, "height": 780})
            console = Console(page, gateway.url, microphone)
            console.open(VOCAB)
            for command, snr_db in SAID.items():
                with page.expect_response(lambda response: "/picture" in response.url):
                    console.say("Try", noisy(command, snr_db))
                expect(page.locator("#verdict-text")).to_have_text(command)
            page.wait_for_timeout(500)
            page.locator("h1").click()
            page.screenshot(path=ROOT / "docs" / "console.png")


if __name__ == "__main__":
    main()
