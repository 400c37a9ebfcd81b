"""The token, and a gateway that hangs or restarts."""

import signal
import subprocess

from playwright.sync_api import expect

from tests.support.browser import said, take_counts
from tests.support.servers import Receiver, await_port, serve_gateway, worker
from tests.support.takes import VOCAB, new_takes, try_file
from tests.support.tools import require


def test_the_printed_link_opens_the_console_and_its_token_leaves_the_address(new_console, stack):
    with serve_gateway(stack.env, token="a+b c&d=%41#") as gateway:
        page = new_console(gateway.url).page
        page.goto(gateway.link)
        expect(page.locator("#commands")).to_contain_text("gear up")
        assert "token" not in page.url
        second = page.context.new_page()
        second.goto(gateway.url)
        expect(second.locator("#commands")).to_contain_text("gear up")
        second.get_by_role("button", name="Forget the token").click()
        expect(page.get_by_label("Token")).to_be_visible()


def test_over_https_a_mistyped_token_can_be_put_right(new_console, stack, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([require("openssl"), *make, "-out", cert, "-keyout", key], check=True, capture_output=True)
    with serve_gateway(stack.env, token="open sesame", tls_cert=cert, tls_key=key) as gateway:
        console = new_console(gateway.url.replace("http", "https"), ignore_https_errors=True)
        page, field = console.page, console.page.get_by_label("Token")
        page.goto(f"{console.url}/#try?vocab={VOCAB}")
        field.press("Escape")
        for token, complaint in [("сезам", "keyboard's layout"), ("guess", "was refused")]:
            field.fill(token)
            field.press("Enter")
            page.wait_for_timeout(1200)  # The complaint must outlast the next poll.
            expect(page.get_by_role("alert")).to_contain_text(complaint)
        assert console.violations() == []
        field.fill("open sesame")
        field.press("Enter")
        console.listen()
        console.speak(said("gear up"))
        expect(console.verdict.locator("strong")).to_have_text("gear up")


def test_a_hung_gateway_does_not_look_healthy(stack, visit):
    with serve_gateway(stack.env) as gateway:
        page = visit("watch", gateway, vocab=VOCAB).page
        expect(page.get_by_role("table", name="Workers")).to_contain_text("trainer")
        gateway.process.send_signal(signal.SIGSTOP)
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(page.get_by_role("table", name="Workers")).to_have_count(0)
        gateway.process.send_signal(signal.SIGCONT)
        expect(page.get_by_role("alert")).to_have_count(0)


def test_after_a_restart_the_status_moves_on_and_watch_has_dropped_nothing(stack, visit, vocab):
    with serve_gateway(stack.env) as gateway:
        teach, watch = (visit(view, gateway, vocab=vocab).page for view in ("teach", "try"))
        expect(teach.locator("#readiness")).to_contain_text("Nothing to recognize")
        with watch.expect_response(lambda response: "/api/results" in response.url):
            watch.get_by_role("link", name="Watch").click()
        expect(watch.get_by_role("table", name="Workers")).to_be_visible()
    expect(teach.locator("#readiness")).to_contain_text("Not known")
    stack.client.enroll(vocab, new_takes(["gear up"], 3), wait=False)
    stack.client.recognize(VOCAB, try_file("flaps down"))
    with worker("gateway", stack.env, port=gateway.port) as process:
        await_port(gateway.port, process)
        expect(teach.locator("#readiness")).to_contain_text("Ready")
        expect(teach.get_by_role("alert")).to_have_count(0)
        expect(watch.get_by_role("table", name="Results")).to_contain_text("flaps down")


def test_the_api_reference_needs_no_internet(gateway, new_console):
    page = new_console(gateway.url).page
    page.goto(f"{gateway.url}/docs")
    page.get_by_role("button", name="/api/vocabularies/{vocab}/recognize").first.click()
    expect(page.get_by_text("one result for one audio file")).to_be_visible()


def test_a_page_of_another_site_can_do_nothing(browser, gateway, stack, vocab):
    call = """async ([url, socketUrl, audio, token, hex]) => {
        const headers = { Authorization: `Bearer ${token}` };
        for (const mode of ["no-cors", "cors"]) {
            await fetch(url, { method: "POST", mode, headers, body: new Uint8Array(audio) }).catch(() => {});
        }
        const socket = new WebSocket(socketUrl, ["sayagain", `bearer.${hex}`]);
        return new Promise((resolve) => { socket.onopen = socket.onerror = ({ type }) => resolve(type); });
    }"""
    url, audio = (
        f"{gateway.url}/api/vocabularies/{vocab}/takes?command=x",
        list(try_file("gear up").read_bytes()),
    )
    arguments = [url, gateway.socket_url(VOCAB), audio, gateway.token, gateway.token.encode().hex()]
    with Receiver() as other_site, browser.new_page() as page:
        for site, outcome, takes in [
            (other_site.url, "error", {}),
            (f"{gateway.url}/healthz", "open", {"x": 1}),
        ]:
            page.goto(site)
            assert page.evaluate(call, arguments) == outcome
            assert take_counts(stack.client, vocab) == takes
