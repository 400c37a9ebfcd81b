"""Following the results, with this test playing the vote."""

from itertools import islice

import pytest

from sayagain.expiry import stamped
from sayagain.queue import keys
from sayagain.queue.client import Client
from sayagain.result import Result
from tests.support.takes import refusal


@pytest.fixture
def client(redis_url):
    with Client(redis_url) as client:
        yield client


def publish(client, name, age_s=0.0):
    result = stamped(Result(id=name, command="gear up", best="gear up"), client.link.now_s() - age_s, 60)
    return client.link("XADD", keys.RESULTS, "*", "json", result.to_json()).decode()


def follow(client, after, count):
    return [result.id or result.error.code for _, result in islice(client.results(after), count)]


def test_a_follower_resumes_where_it_left_off_and_learns_of_a_gap(client):
    first, *_, last = (publish(client, name) for name in "abcd")
    assert follow(client, first, 3) == ["b", "c", "d"]
    client.link("XTRIM", keys.RESULTS, "MAXLEN", 2)
    assert follow(client, first, 3) == ["results_lost", "c", "d"]
    assert follow(client, "0", 2) == ["c", "d"]
    client.link("DEL", keys.RESULTS)
    publish(client, "e")
    assert follow(client, last, 2) == ["results_lost", "e"]


def test_a_follower_is_not_left_waiting_at_an_id_from_before_the_clock_stepped_back(client):
    publish(client, "a")
    assert follow(client, f"{1000 * (client.link.now_s() + 3600):.0f}-0", 2) == ["results_lost", "a"]


def test_an_old_command_is_replayed_as_expired(client):
    for name, age_s in (("old", 61), ("from the future", -3600), ("new", 0)):
        publish(client, name, age_s)
    replayed = [(result.command, result.reason) for _, result in islice(client.results("0"), 3)]
    assert replayed == [(None, "expired"), (None, "expired"), ("gear up", None)]


def test_a_position_that_is_no_entry_id_is_refused(client):
    assert refusal(client.results, "yesterday").code == "bad_request"
