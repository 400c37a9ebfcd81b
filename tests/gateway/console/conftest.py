from contextlib import ExitStack

import pytest

from sayagain_services import nursery
from tests.support.browser import DESKTOP, Console, chromium
from tests.support.servers import serve_gateway
from tests.support.stack import SMALL, Stack
from tests.support.takes import QUICK, VOCAB, new_takes

HASTY = """
from sayagain_services.trainer.finisher import Finisher
start = Finisher.start
Finisher.start = lambda self, due: start(self, {k: v for k, v in due.items() if not k.startswith("тест")})
from sayagain_services.stages import run_stage
run_stage("trainer")
"""


class HastyStack(Stack):
    """The throwaway `vocab` gets quick training only, which saves starting a process for each take."""

    def command(self, stage):
        return nursery.worker_command(stage, HASTY) if stage == "trainer" else super().command(stage)


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    """Quick voters only. VOCAB is shared, so a test that changes something asks for `vocab` or `taught`."""
    with HastyStack(tmp_path_factory.mktemp("console"), SMALL) as stack:
        stack.client.configure(VOCAB, QUICK)
        stack.client.enroll(VOCAB, new_takes())
        yield stack


@pytest.fixture(scope="package")
def gateway(stack):
    with serve_gateway(stack.env) as gateway:
        yield gateway


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def taught(stack, vocab):
    """A vocabulary of this test's own, with three takes each of "flaps down" and "gear up"."""
    stack.client.enroll(vocab, new_takes(["flaps down", "gear up"], 3), wait=False)
    return vocab


@pytest.fixture
def new_console(browser):
    with ExitStack() as contexts:
        consoles = []

        def new_console(url, browser=browser, **options):
            context = browser.new_context(**DESKTOP | options)
            consoles.append(Console(contexts.enter_context(context).new_page(), url))
            return consoles[-1]

        yield new_console
        assert [fault for console in consoles for fault in console.faults] == []


@pytest.fixture
def visit(new_console, gateway):
    """Open a view, with this selection."""

    def visit(view, gateway=gateway, options=None, **selection):
        console = new_console(gateway.url, **options or {})
        console.open(gateway.token, view, **selection)
        return console

    return visit
