import json
from urllib.parse import parse_qs, unquote

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.acting.plan import plan
from sayagain.acting.profile import Step
from sayagain.delivery.outlet import Refused

values = st.text(min_size=1) | st.sampled_from(["a b; $(c)", "../x", '", "y": "', "{x}", "a/#", "?a=1&b#"])


def filled(value, **step):
    return plan([Step(**step)], {"x": value})[0].step


@given(values)
def test_a_slot_stays_one_argument(value):
    assert filled(value, run=("set", "--", "{x}", "a{x}")).run == ("set", "--", value, f"a{value}")


@given(values)
def test_a_slot_stays_one_level_of_a_topic(value):
    first, level, last = filled(value, publish="a/{x}/b").publish.split("/")
    assert (first, unquote(level), last) == ("a", value, "b")
    assert not set(level) & set("+#\0")


@given(values.filter(lambda value: value not in (".", "..")))
def test_a_slot_stays_one_part_of_a_url(value):
    url = httpx.URL(filled(value, url="http://localhost/a/{x}/b?q={x}").url)
    path, query = url.raw_path.decode().split("?")
    assert [unquote(part) for part in path.split("/")] == ["", "a", value, "b"]
    assert (url.host, parse_qs(query)) == ("localhost", {"q": [value]})


@given(values)
def test_a_slot_stays_one_string_of_json(value):
    assert json.loads(filled(value, publish="a", payload='{"to": "{x}"}').payload) == {"to": value}
    assert filled(value, publish="a", payload={"to": ["{x}", 1]}).payload == {"to": [value, 1]}


@pytest.mark.parametrize(
    ("value", "step"),
    [
        ("..", {"url": "http://localhost/a/{x}"}),
        ("--force", {"run": ("set", "{x}")}),
        ("a; b", {"run": ("bash", "-lc", "echo {x}")}),
        ("a&b", {"run": ("C:\\tools\\Set.BAT", "{x}")}),
        ("a\n", {"type": "{x}"}),
        ("1", {"run": ("set", "{y}")}),
    ],
)
def test_what_cannot_be_kept_as_text_is_refused(value, step):
    with pytest.raises(Refused):
        filled(value, **step)


def test_numbers_and_other_braces_pass():
    run = ("sh", "-c", "echo {x} ${HOME} {{x}} {} {1}", "{x}")
    assert filled("-2.5", run=run).run == ("sh", "-c", "echo -2.5 ${HOME} {x} {} {1}", "-2.5")


def test_a_url_is_shown_without_its_secrets():
    (action,) = plan([Step(url="https://me:password@localhost/hook/secret?a=1")], {})
    assert action.shown(secrets=False) == {"url": "https://localhost/…"}
    assert action.shown(secrets=True) == {"url": "https://localhost/hook/secret?a=1"}
