"""The console in a real browser."""

import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect

from sayagain.audio.decode import decode
from sayagain.backend import NewTake
from sayagain.settings import VOTERS
from tests.support.browser import Console, chromium
from tests.support.corpus import ENROLLED_TAKES, load
from tests.support.servers import Receiver, serve_gateway
from tests.support.stack import wait_for
from tests.support.takes import COMMANDS, VOCAB, new_takes, spoken, try_file
from tests.support.tools import require

INKED = (
    "canvas => new Set(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data).size > 2"
)


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    return tmp_path_factory.mktemp("microphone") / "voice.wav"


@pytest.fixture(scope="module")
def browser(microphone):
    with chromium(microphone) as browser:
        yield browser


@pytest.fixture
def visit(browser, microphone):
    with ExitStack() as contexts:
        consoles = []

        def visit(url, **options):
            page = contexts.enter_context(browser.new_context(**options)).new_page()
            consoles.append(Console(page, url, microphone))
            return consoles[-1]

        yield visit
        assert [fault for console in consoles for fault in console.faults] == []


def test_a_newcomer_teaches_three_commands_and_each_is_recognized(corpus, gateway, stack, visit, vocab):
    stack.client.remove(vocab)  # From nothing, with the default settings.
    takes = corpus.speaker(1).only(["open", "stop", "zoom in"]).takes
    names = dict(zip(["افتح", "стоп", "zoom in"], takes.values(), strict=True))
    console = visit(gateway.url)
    console.open(vocab)
    for name, paths in names.items():
        console.name_command(name)
        for path in paths[:3]:
            assert console.record(load(path)).startswith("Saved")
        expect(console.page.locator("#takes li")).to_have_count(3)
    wait_for(lambda: stack.client.describe(vocab).trained, "the hybrid")  # Until then, more is rejected.
    for name, paths in names.items():
        with console.page.expect_response(lambda response: "/recognize" in response.url) as answer:
            console.say("Try", load(paths[ENROLLED_TAKES]))
        assert answer.value.json()["command"] == name, answer.value.json()
        expect(console.page.locator("#verdict-text")).to_have_text(name)


def test_bad_takes_are_named_at_once_and_can_be_played_and_deleted(gateway, stack, visit, vocab):
    stack.client.enroll(vocab, new_takes())
    console = visit(gateway.url)
    page = console.page
    console.open(vocab)
    page.get_by_role("button", name="gear up").press("Enter")
    assert "silent" in console.record(np.zeros(8_000))
    assert "clipped" in console.record(20 * decode(try_file("gear up")).samples)
    assert "sound" in console.record(decode(try_file("landing lights")).samples)
    last = page.locator("#takes li").last
    expect(last).to_contain_text("odd")
    page.wait_for_function(INKED, arg=last.locator("canvas").element_handle())
    page.evaluate(
        "() => { AudioBufferSourceNode.prototype.start = function () { window.played = this.buffer; }; }"
    )
    page.get_by_role("button", name="Play take 7").press("Enter")
    page.wait_for_function("() => window.played?.duration > 0.5")
    page.get_by_role("button", name="Delete take 7").press("Enter")
    expect(page.locator("#takes li")).to_have_count(6)
    expect(page.get_by_role("button", name="Delete take 6")).to_be_focused()
    assert len(stack.client.describe(vocab).commands["gear up"]) == 6


def test_listening_explains_each_utterance_and_one_click_keeps_it(gateway, stack, visit, vocab):
    stack.client.enroll(vocab, new_takes())
    stack.client.configure(vocab, {"command_min_confidence": {"gear up": 1}})
    console = visit(gateway.url)
    page = console.page
    console.open(vocab)
    console.cue("Try", spoken(["flaps down", "gear up"], 0.9))
    page.get_by_role("button", name="Listen continuously").press("Space")
    expect(page.locator("#recent")).to_contain_text("flaps down")
    expect(page.locator("#verdict")).to_contain_text("Closest: gear up")
    page.get_by_role("button", name="Stop listening").press("Space")
    expect(page.locator("#verdict-text")).to_have_text("Say again")
    expect(page.locator("#votes li")).to_have_text(["gmmgear up", "hmmgear up"])
    expect(page.locator("#speech")).to_be_visible()
    for picture in ("#spectrogram", "#portrait"):
        page.wait_for_function(INKED, arg=page.locator(picture).element_handle())
    assert len(stack.client.describe(vocab).commands["gear up"]) == 5

    page.locator("#keep-as").get_by_role("button", name="gear up").click()
    expect(page.locator("#keep-note")).to_contain_text("Saved")
    kept = stack.client.take_audio(vocab, "gear up", stack.client.describe(vocab).commands["gear up"][5].id)
    assert stack.client.recognize(VOCAB, kept).best == "gear up"


def test_names_stay_text_and_fit_a_phone(gateway, stack, visit, vocab):
    names = ["<img src=x onerror=alert(1)>", "افتح الباب 2!", "ж" * 100]
    renamed = dict(zip(COMMANDS, names, strict=True))
    stack.client.enroll(vocab, [NewTake(renamed[take.command], take.audio) for take in new_takes(count=3)])
    console = visit(gateway.url, viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    page = console.page
    console.open(vocab)
    for name, direction in zip(names, ["ltr", "rtl", "ltr"], strict=True):
        page.get_by_role("button", name=name).tap()
        expect(page.locator("#training_set-name")).to_have_text(name)
        expect(page.locator("#training_set-name")).to_have_css("direction", direction)
    with page.expect_response(lambda response: "/api/results" in response.url):
        console.go("Watch")
    stack.client.recognize(vocab, try_file(COMMANDS[0]))
    expect(page.locator("#results")).to_contain_text(names[0])
    expect(page.locator("#stages")).to_contain_text("trainer")
    assert page.locator("main img").count() == 0
    for view in ("Teach", "Try", "Watch"):
        console.go(view)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, view


def test_over_https_with_a_token_the_console_asks_for_it_and_two_taps_record(stack, visit, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([require("openssl"), *make, "-out", cert, "-keyout", key], check=True, capture_output=True)
    with serve_gateway(stack.env, token="open sesame", tls_cert=cert, tls_key=key) as gateway:
        console = visit(gateway.url.replace("http", "https"), ignore_https_errors=True, has_touch=True)
        page = console.page
        page.goto(console.url)
        for prompt, token in [("needs its token", "guess"), ("was refused", "open sesame")]:
            expect(page.get_by_role("dialog")).to_contain_text(prompt)
            console.type(token)
        page.locator("#vocab").select_option(VOCAB)
        console.cue("Try", spoken(["gear up"], 0.6))
        page.locator("#listen").tap()
        expect(page.locator("#verdict-text")).to_have_text("gear up")
        expect(page.locator("#votes li")).to_have_count(len(VOTERS))

        console.cue("Try", spoken(["flaps down"], 0))
        page.locator("#talk").dispatch_event("click")  # As a switch or a screen reader presses it.
        console.await_file()
        page.locator("#talk").tap()
        expect(page.locator("#verdict-text")).to_have_text("flaps down")


def test_the_api_reference_needs_no_internet(gateway, visit):
    page = visit(gateway.url).page
    page.goto(f"{gateway.url}/docs")
    page.get_by_role("button", name="/api/vocabularies/{vocab}/recognize").first.click()
    expect(page.get_by_text("one result for one audio file")).to_be_visible()


def test_a_page_of_another_site_can_do_nothing(browser, gateway, stack, vocab):
    attack = """async ([url, socketUrl, audio]) => {
        await fetch(url, { method: "POST", mode: "no-cors", body: new Uint8Array(audio) }).catch(() => {});
        const socket = new WebSocket(socketUrl);
        return new Promise((resolve) => { socket.onopen = socket.onerror = ({ type }) => resolve(type); });
    }"""
    url, audio = (
        f"{gateway.url}/api/vocabularies/{vocab}/takes?command=x",
        list(try_file("gear up").read_bytes()),
    )
    with Receiver() as other_site, browser.new_page() as page:
        for site, outcome, commands in [
            (other_site.url, "error", []),
            (f"{gateway.url}/healthz", "open", ["x"]),
        ]:
            page.goto(site)
            assert page.evaluate(attack, [url, gateway.socket_url(VOCAB), audio]) == outcome
            assert list(stack.client.describe(vocab).commands) == commands
