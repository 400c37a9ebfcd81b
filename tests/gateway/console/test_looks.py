"""Every view, with awkward names: it fits a phone, keeps names as text, and passes axe."""

import pytest
from playwright.sync_api import expect

from sayagain.backend import NewTake
from tests.support.browser import DESKTOP, PHONE, VIEWS, said
from tests.support.takes import COMMANDS, QUICK, new_takes, try_file

NAMES = dict(zip(COMMANDS, ["<img src=x onerror=alert(1)>", "افتح الباب 2!", "ж" * 100], strict=True))
LONG = "щ" * 100

OVERFLOWING = """() => [...document.querySelectorAll("body *:not(.choices *, .editor *, option)")]
    .filter((each) => each.getBoundingClientRect().right > document.documentElement.clientWidth)
    .map((each) => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def awkward(stack):
    stack.client.configure(LONG, QUICK | {"history": {"keep": 5, "audio": True}})
    takes = [NewTake(NAMES[take.command], take.audio, LONG, speaker=LONG) for take in new_takes(count=2)]
    stack.client.enroll(LONG, takes)
    stack.client.add_commands(LONG, [f"waiting {number}" for number in range(12)], typed=False)
    stack.client.evaluate(LONG)
    stack.client.remove(LONG, "waiting 0")
    yield LONG
    stack.client.remove(LONG, purge=True)


@pytest.mark.parametrize(
    "options", [PHONE | {"color_scheme": "dark"}, DESKTOP], ids=["dark phone", "light desktop"]
)
def test_every_view_fits_and_axe_finds_nothing_serious(stack, visit, awkward, options):
    console = visit("teach", vocab=awkward, command="ж" * 100, options=options)
    page = console.page
    expect(console.record_button).to_be_in_viewport(ratio=1)
    expect(page.locator("#advice .note").first).to_be_attached()
    for view, last_to_load in VIEWS.items():
        console.go(view)
        if view == "Try":
            console.say(said("landing lights"))
        if view == "Watch":
            expect(page.get_by_role("table", name="Workers")).to_be_visible()
            for command in COMMANDS:
                stack.client.recognize(awkward, try_file(command))
            expect(page.get_by_role("table", name="Results").get_by_role("row")).to_have_count(4)
        expect(page.locator(last_to_load).first).to_be_visible()
        assert page.evaluate(OVERFLOWING) == [], view
        assert page.locator("main img").count() == 0, view
        assert console.violations() == [], view
    console.button("Delete vocabulary").click()
    assert console.violations() == []


def test_a_name_is_shown_as_typed_and_in_its_own_direction(visit, awkward):
    console = visit("teach", vocab=awkward)
    for name, direction in zip(NAMES.values(), ["ltr", "rtl", "ltr"], strict=True):
        console.choose(name)
        expect(console.page.locator("#lesson h2")).to_have_css("direction", direction)
