"""The console in Chromium and in Firefox, with a microphone that a test speaks into."""

import base64
import itertools
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import Browser, BrowserType, Locator, Page, expect, sync_playwright
from websockets.sync.client import ClientConnection, connect

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.backend import Teaching
from tests.support.desktop import Room
from tests.support.servers import running
from tests.support.stack import wait_for
from tests.support.takes import try_file
from tests.support.tools import ROOT, missing, require

PATIENCE_MS = 60_000
_WHOLE_CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
VOICE = Path(__file__).with_name("voice.js").read_text()
AXE = ROOT / ".tools" / "axe" / "node_modules" / "axe-core" / "axe.min.js"

# Each view, and the last thing to load in it once there is something to show.
VIEWS = {
    "Teach": "#takes canvas",
    "Sentences": "textarea",
    "Try": ".plot canvas",
    "Evaluate": "table",
    "Watch": "table",
    "History": "#history li",
    "Settings": "#removals li",
}
INKED = "(c) => new Set(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).size > 2"

SENTENCES = """language: en
intents:
  set:
    data:
      - sentences: ["{thing} {way}"]
lists:
  thing: {values: [gear, flaps]}
  way: {values: [up, down]}
"""

DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


def said(command: str, number: int = 1) -> np.ndarray:
    return decode(try_file(command, number)).samples


def take_counts(client: Teaching, vocab: str) -> dict[str, int]:
    return {command: len(takes) for command, takes in client.describe(vocab).commands.items()}


def encoded(samples: np.ndarray) -> str:
    return base64.b64encode(to_wav(samples)).decode()


def _launch(engine: BrowserType, program: str, *flags: str) -> Browser:
    args = ["--use-fake-device-for-media-stream", "--no-proxy-server", "--disable-gpu", *flags]
    return engine.launch(executable_path=program, args=args)


@contextmanager
def chromium() -> Iterator[Browser]:
    """The headless shell, which takes far less CPU than the whole browser. It grants the microphone."""
    expect.set_options(timeout=PATIENCE_MS)
    program = require("chromium-headless-shell", *_WHOLE_CHROMIUM)
    with (
        sync_playwright() as playwright,
        _launch(playwright.chromium, program, "--use-fake-ui-for-media-stream") as browser,
    ):
        yield browser


def whole_chromium(beside: Browser, sound: Path) -> Browser:
    """It needs permission for its microphone, which plays `sound` each time that it is opened."""
    return _launch(
        beside.browser_type, require(*_WHOLE_CHROMIUM), f"--use-file-for-fake-audio-capture={sound}"
    )


class Console:
    """A user at the console. `faults` gathers script errors and requests to other sites."""

    def __init__(self, page: Page, url: str) -> None:
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(VOICE)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on(
            "console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text)
        )
        own = (url, "data:", "blob:")
        page.on("request", lambda each: each.url.startswith(own) or self.faults.append(each.url))
        self.notice, self.verdict = page.locator("#notice"), page.locator("#verdict")
        self.takes, self.record_button = page.locator("#takes > li"), page.locator("#record")
        self.dialog = page.get_by_role("dialog")

    def open(self, token: str, view: str = "teach", **selection: str) -> None:
        self.page.add_init_script(f"localStorage.setItem('token', {json.dumps(token)})")
        self.page.goto(f"{self.url}/#{view}?{urlencode(selection)}")
        expect(self.page.get_by_role("region", name=view)).to_be_visible()

    def go(self, view: str) -> None:
        self.page.get_by_role("link", name=view, exact=True).click()
        expect(self.page.get_by_role("region", name=view)).to_be_visible()

    def button(self, name: str) -> Locator:
        """In the dialog, if one is open."""
        return (self.dialog if self.dialog.count() else self.page).get_by_role(
            "button", name=name, exact=True
        )

    def confirm(self, verb: str) -> None:
        self.dialog.get_by_role("button", name=verb, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def choose(self, command: str) -> None:
        self.page.locator("#commands").get_by_role("link", name=command).click()
        expect(self.page.locator("#lesson h2")).to_have_text(command)

    def name_command(self, command: str) -> None:
        self.page.get_by_label("Name of a new command").fill(command)
        self.page.keyboard.press("Enter")
        expect(self.page.locator("#lesson h2")).to_have_text(command)

    def speak(self, samples: np.ndarray) -> None:
        self.page.evaluate("(wav) => voice.say(wav)", encoded(samples))

    @contextmanager
    def holding_space(self) -> Iterator[None]:
        expect(self.record_button).to_be_enabled()
        self.page.keyboard.down("Space")
        expect(self.record_button).to_have_text("Recording…")
        yield
        self.page.keyboard.up("Space")

    def say(self, samples: np.ndarray) -> None:
        with self.holding_space():
            self.speak(samples)

    def record(self, samples: np.ndarray) -> str:
        """Record a take, and return what the console says of it."""
        self.say(samples)
        expect(self.notice).to_contain_text("saved", ignore_case=True)
        return self.notice.inner_text()

    def listen(self) -> None:
        self.button("Listen continuously").click()
        expect(self.page.locator("#listening")).to_have_text("Listening")

    def has_microphone(self) -> bool:
        return self.page.evaluate("() => voice.isOpen()")

    def played_s(self, button: Locator) -> float:
        """Press a button, and return the length of the sound that it plays."""
        self.page.evaluate("() => { voice.played = null; }")
        button.click()
        return self.page.wait_for_function("() => voice.played").json_value()

    def violations(self) -> list[str]:
        """What axe finds that is serious or critical."""
        if not self.page.evaluate("() => 'axe' in window"):
            self.page.evaluate(AXE.read_text() if AXE.exists() else missing(f"axe-core in {AXE.parents[2]}"))
        found = self.page.evaluate("async () => (await axe.run({ resultTypes: ['violations'] })).violations")
        return [
            f"{rule['id']}: {node['html']}"
            for rule in found
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]


class Firefox:
    """One tab, driven by WebDriver BiDi. Playwright drives only its own builds of Firefox."""

    SPACE, ENTER = " ", "\ue007"

    def __init__(self, line: ClientConnection) -> None:
        self._line, self._ids = line, itertools.count()
        self.send("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self.send("script.addPreloadScript", functionDeclaration=f"() => {{ {VOICE} }}")
        self._tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method: str, **params: object) -> dict:
        self._line.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        answer = json.loads(self._line.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def goto(self, url: str) -> None:
        self.send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def evaluate(self, expression: str) -> object:
        done = self.send(
            "script.evaluate", expression=expression, target={"context": self._tab}, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"].get("value")

    def expect(self, selector: str, text: str = "") -> None:
        script = f"document.querySelector({json.dumps(selector)})?.textContent.includes({json.dumps(text)})"
        try:
            wait_for(lambda: self.evaluate(script), f"{text!r} in {selector}", PATIENCE_MS / 1000)
        except AssertionError as error:
            error.add_note(f"The page says: {self.evaluate('document.body.innerText')!r}")
            raise

    def key(self, action: str, key: str) -> None:
        self._perform("key", [{"type": action, "value": key}])

    def type(self, text: str) -> None:
        self._perform(
            "key", [{"type": action, "value": key} for key in text for action in ("keyDown", "keyUp")]
        )

    def click(self, selector: str) -> None:
        self.expect(selector)
        locator = {"type": "css", "value": selector}
        node = self.send("browsingContext.locateNodes", context=self._tab, locator=locator)["nodes"][0]
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": node}}
        self._perform(
            "pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        )

    def _perform(self, kind: str, actions: list[dict]) -> None:
        self.send(
            "input.performActions",
            context=self._tab,
            actions=[{"type": kind, "id": kind, "actions": actions}],
        )


@contextmanager
def firefox(*, microphone: bool) -> Iterator[Firefox]:
    """`microphone` is the user's answer when a page asks for it."""
    preferences = {
        "media.navigator.streams.fake": True,
        "media.navigator.permission.fake": True,  # The fake device needs permission too.
        "media.navigator.permission.disabled": False,
        "permissions.default.microphone": 1 if microphone else 2,
        "network.proxy.type": 0,
    }
    program = require("firefox-esr", "firefox")
    with ExitStack() as started:
        profile = Path(started.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        # Firefox runs no audio graph unless there is somewhere to play.
        env, log = os.environ | started.enter_context(Room(profile)).env, profile / "output.txt"
        output = started.enter_context(log.open("w"))
        command = [program, "--headless", "--profile", profile, "--remote-debugging-port=0"]
        started.enter_context(running(*command, env=env, stdout=output, stderr=output))
        address = wait_for(lambda: re.search(r"ws://\S+(?=\n)", log.read_text()), "Firefox")[0]
        yield Firefox(started.enter_context(connect(f"{address}/session", proxy=None)))
