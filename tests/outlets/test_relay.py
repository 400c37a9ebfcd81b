"""The outlets as a process, between a real Redis, a real mosquitto and a webhook."""

import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import unquote

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.result import Result
from sayagain_services.outlets.mqtt import Mqtt, topic_level
from sayagain_services.outlets.outlet import Delivery, Expired
from sayagain_services.outlets.webhook import Webhook
from tests.support.servers import Receiver, await_outlets, mosquitto, subscriber, worker
from tests.support.stack import free_port, wait_for
from tests.support.tools import require, user_env


@pytest.fixture
def db(redis_url):
    with redis.Redis.from_url(redis_url, protocol=2) as db:
        yield db


@pytest.fixture
def outlets(db, redis_url, tmp_path):
    @contextmanager
    def start(**urls):
        with worker("outlets", user_env(tmp_path), redis_url=redis_url, **urls) as process:
            await_outlets(db, len(urls))
            yield process

    return start


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def say(db, command, **fields):
    return db.xadd(
        keys.RESULTS, {"json": Result(**{"vocab": "cockpit"} | fields, command=command).to_json()}
    ).decode()


def commands(bodies):
    return [body["command"] for body in bodies]


def test_only_new_accepted_commands_go_out_in_order(db, outlets, receiver, tmp_path):
    port = free_port()
    say(db, "said before there was an outlet")
    with (
        mosquitto(tmp_path, port),
        subscriber(port) as messages,
        outlets(mqtt_url=f"mqtt://127.0.0.1:{port}/home/voice", webhook_url=receiver.url) as process,
    ):
        first = say(db, "gear up", id="a1", expires_at=time.time() + 600)
        say(db, None, best="gear down", reason="ambiguous")
        say(db, "too late", expires_at=time.time() - 1)
        db.xadd(keys.RESULTS, {"json": b"\xff{"})
        db.xadd(keys.RESULTS, {"not": "a result"})
        last = say(db, "a/+#й", vocab="#")
        wait_for(lambda: len(messages) == len(receiver.taken) == 2, "both commands")
        process.terminate()
        assert process.wait(60) == 0
    assert [json.loads(message.payload) for message in messages] == receiver.taken
    assert [(body["id"], body["entry"]) for body in receiver.taken] == [("a1", first), (last, last)]
    assert [each.topic for each in messages] == ["home/voice/cockpit/gear up", "home/voice/%23/a%2F%2B%23й"]
    assert messages[0].qos == 1
    assert 0 < messages[0].properties.MessageExpiryInterval < 600


def test_a_failing_webhook_gets_all_but_the_expired_even_across_a_crash(db, outlets, receiver):
    receiver.status = 503
    with outlets(webhook_url=receiver.url):
        expires_at = time.time() + 0.5
        say(db, "live", expires_at=expires_at)
        trimmed = say(db, "trimmed meanwhile")
        say(db, "one")
        wait_for(lambda: commands(receiver.calls).count("trimmed meanwhile") > 1, "a second attempt")
    say(db, "two")
    db.xdel(keys.RESULTS, trimmed)
    receiver.status = 204
    with outlets(webhook_url=receiver.url):
        wait_for(lambda: "two" in commands(receiver.taken), "the last command")
        assert commands(receiver.taken) == ["one", "two"]

        db.delete(keys.RESULTS)  # As when Redis comes back empty.
        say(db, "three")
        wait_for(lambda: "three" in commands(receiver.taken), "the command after the loss")


def test_a_refusal_or_redirect_is_final_and_the_url_may_log_in(db, outlets, receiver):
    with outlets(webhook_url=receiver.url.replace("//", "//me:secret@")):
        for count, receiver.status in enumerate([400, 307, 200], 1):
            say(db, str(receiver.status))
            wait_for(lambda count=count: len(receiver.calls) >= count, "the call")
    assert commands(receiver.calls) == ["400", "307", "200"]
    assert receiver.headers["Authorization"] == "Basic bWU6c2VjcmV0"


def test_a_dead_broker_delays_no_webhook_and_gets_nothing_stale_later(db, outlets, receiver, tmp_path):
    port = free_port()
    users = tmp_path / "users"
    subprocess.run([require("mosquitto_passwd"), "-b", "-c", users, "me", "p@ss"], check=True)
    config = f"password_file {users}"
    with outlets(mqtt_url=f"mqtt://me:p%40ss@127.0.0.1:{port}", webhook_url=receiver.url) as process:
        with mosquitto(tmp_path, port, config), subscriber(port, ("me", "p@ss")) as messages:
            say(db, "before")
            wait_for(
                lambda: messages and not db.xpending(keys.RESULTS, "outlet-mqtt")["pending"], "the first"
            )
        expires_at = time.time() + 0.5
        say(db, "live", expires_at=expires_at)
        say(db, "file")
        wait_for(lambda: "file" in commands(receiver.taken) and time.time() > expires_at, "the webhook")
        process.send_signal(signal.SIGSTOP)  # So that the subscriber is there first.
        with mosquitto(tmp_path, port, config), subscriber(port, ("me", "p@ss")) as messages:
            process.send_signal(signal.SIGCONT)
            wait_for(lambda: messages, "the command that waited")
            assert messages[0].topic == "sayagain/cockpit/file"


def test_a_command_that_expires_while_connecting_is_not_sent(monkeypatch, receiver):
    delivery, connect = Delivery("v", "c", b"{}", time.time() + 600), socket.create_connection

    def connect_slowly(*args, **options):
        object.__setattr__(delivery, "deadline", 0)
        return connect(*args, **options)

    monkeypatch.setattr(socket, "create_connection", connect_slowly)
    with pytest.raises(Expired):
        Webhook(receiver.url).send(delivery)
    assert receiver.calls == []


@given(st.text(min_size=1))
def test_any_name_is_one_topic_level_that_can_be_read_back(name):
    level = topic_level(name)
    assert level.isprintable()
    assert not set(level) & set("/+#")
    assert unquote(level) == name


@pytest.mark.parametrize(
    ("outlet", "url"),
    [
        (Mqtt, "broker:1883"),
        (Mqtt, "mqtt://me:secret@"),
        (Mqtt, "mqtt://me:secret@broker:port"),
        (Mqtt, "mqtt://me:secret@broker/home/#"),
        (Mqtt, "mqtt://broker/+"),
        (Webhook, "file:///secret"),
        (Webhook, "example.org/secret"),
        (Webhook, "http://me:secret@host:port"),
    ],
)
def test_a_bad_url_is_refused_without_repeating_it(outlet, url):
    with pytest.raises(SayagainError, match=r"SAYAGAIN_\w+_URL") as caught:
        outlet(url)
    assert "secret" not in str(caught.value)
