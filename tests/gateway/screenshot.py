"""Pictures of the console, with the demo's synthetic audio.

`python -m tests.gateway.screenshot` makes docs/console.png. Given a folder, it puts every view there instead,
at desktop and phone size, light and dark.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from playwright.sync_api import expect

from sayagain.backend import NewTake
from sayagain.evaluation.noise import engine_noise
from sayagain.evaluation.outcome import Plan
from tests.support.browser import DESKTOP, PHONE, VIEWS, Console, chromium, encoded, said
from tests.support.servers import serve_gateway
from tests.support.stack import Stack
from tests.support.takes import FAST, QUICK, VOCAB, new_takes, try_file
from tests.support.tools import ROOT

SAID = ("flaps down", "autopilot off", "gear down")
NOISE_RMS = 0.02


def talk(console: Console) -> None:
    noise = engine_noise(30, np.random.default_rng(0))
    console.listen()
    console.page.evaluate("(wav) => { voice.say(wav, 0); }", encoded(NOISE_RMS * noise / noise.std()))
    console.page.wait_for_timeout(4000)
    for command in SAID:
        console.speak(said(command))
        expect(console.page.locator("#inspector h2")).to_contain_text(command)
    expect(console.page.locator(VIEWS["Try"]).first).to_be_visible()


def tour(console: Console, stack: Stack, folder: Path) -> None:
    """With a misplaced take, a removal and a mistake in the sentences, so that there is something to show."""
    client, page = stack.client, console.page
    client.enroll(
        VOCAB, [NewTake("autopilot off", try_file("gear up").read_bytes(), "slip.flac")], wait=False
    )
    client.remove(VOCAB, "gear up", client.describe(VOCAB).commands["gear up"][0].id)
    client.evaluate(VOCAB, Plan(folds=2))
    for view, last_to_load in VIEWS.items():
        console.go(view)
        if view == "Sentences":
            console.button("Start from an example").click()
            page.locator("textarea").fill(
                page.locator("textarea").input_value().replace("{digit", "{digt", 1)
            )
            expect(page.locator(".bad-line")).to_be_visible()
        if view == "Try":
            talk(console)
        expect(page.locator(last_to_load).first).to_be_visible()
        if view == "Watch":
            for command in ("gear up", "flaps up"):
                client.recognize(VOCAB, try_file(command), name="left seat")
        page.wait_for_timeout(1000)
        for (size, options), scheme in product(
            {"desktop": DESKTOP, "phone": PHONE}.items(), ("light", "dark")
        ):
            page.set_viewport_size(options["viewport"])
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=folder / f"{view}-{size}-{scheme}.png".lower(), full_page=True)


def main(folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as home, Stack(Path(home)) as stack:
        stack.client.configure(VOCAB, (QUICK if folder else FAST) | {"history": {"keep": 9, "audio": True}})
        stack.client.enroll(VOCAB, [replace(take, speaker="pilot") for take in new_takes([*SAID, "gear up"])])
        with serve_gateway(stack.env) as gateway, chromium() as browser:
            console = Console(browser.new_page(**DESKTOP), gateway.url)
            console.open(gateway.token, "try", vocab=VOCAB)
            if folder:
                tour(console, stack, Path(folder))
            else:
                talk(console)
                console.page.screenshot(path=ROOT / "docs" / "console.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
