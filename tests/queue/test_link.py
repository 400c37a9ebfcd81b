"""What each failure of a real Redis means to a caller."""

import asyncio
from urllib.parse import urlsplit

import pytest

from sayagain.queue import keys
from sayagain.queue.async_link import AsyncLink
from sayagain.queue.client import Client
from sayagain.queue.link import Link
from sayagain.queue.scripts import Script
from tests.support.takes import refusal

IN_FLIGHT = Script("in_flight")


def as_user(url, login):
    return f"redis://{login}@127.0.0.1:{urlsplit(url).port}"


def test_only_what_will_pass_is_unavailable(redis_url):
    link = Link(redis_url)
    link.run(("SET", keys.CLIPS, "text"), ("ACL", "SETUSER", "few", "on", ">pw", "~*", "+@all", "-xlen"))
    few = Link(as_user(redis_url, "few:pw"))
    codes = {
        "a key of the wrong type": refusal(link, "XLEN", keys.CLIPS).code,
        "the same in a script": refusal(link.run, IN_FLIGHT()).code,
        "a mistake in Lua": refusal(link, "EVAL", "return nil + 1", 0).code,
        "a wrong password": refusal(Link(as_user(redis_url, "few:wrong")), "PING").code,
        "a forbidden command": refusal(few, "XLEN", keys.FRAMES).code,
        "one in a script": refusal(few.run, IN_FLIGHT()).code,
        "an empty Redis": refusal(link, "XREADGROUP", "GROUP", "g", "me", "STREAMS", keys.FRAMES, ">").code,
        "a script on it": refusal(
            link.run, Script("reclaim")(source="s", stage="g", me="m", after="0-0")
        ).code,
    }
    assert list(codes.values()) == ["redis_error"] * 3 + ["redis_refused"] * 3 + ["unavailable"] * 2, codes


def test_a_client_with_a_wrong_password_does_not_wait(redis_url):
    client = Client(as_user(redis_url, "default:wrong"))
    assert client.recognize("cockpit", b"audio").error.code == "redis_refused"
    assert refusal(next, client.results("0")).code == "redis_refused"


def test_a_script_that_redis_has_forgotten_is_sent_again(redis_url):
    commands = (IN_FLIGHT(), ("SCRIPT", "FLUSH"), IN_FLIGHT())

    async def apart():
        line = AsyncLink(redis_url)
        try:
            return await line.run(*commands)
        finally:
            await line.close()

    assert Link(redis_url).run(*commands) == asyncio.run(apart()) == [0, b"OK", 0]


def test_a_script_takes_only_the_arguments_that_it_names():
    with pytest.raises(TypeError, match=r"strike\.lua takes"):
        Script("strike")(stream="cabin")
    with pytest.raises(TypeError, match="a row of"):
        Script("release_streams")([{"stream": "cabin"}], me="me")
