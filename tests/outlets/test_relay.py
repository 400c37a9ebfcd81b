"""The outlets as a process, between a real Redis, a real mosquitto and a webhook."""

import json
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
import redis

from sayagain import expiry
from sayagain.queue import keys
from sayagain.result import Result
from sayagain_services.private_redis import PrivateRedis
from tests.support.servers import Receiver, mosquitto, subscriber, worker
from tests.support.stack import free_port, wait_for
from tests.support.takes import COMMANDS, QUICK, VOCAB, new_takes, try_file
from tests.support.tools import require, user_env


class Picky(Receiver):
    """`answers` gives some commands a status of their own, or an event to wait for."""

    def __init__(self):
        super().__init__()
        receiver, self.answers = self, {}

        class Handler(self.RequestHandlerClass):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.answers.get(body["command"], receiver.status)
                receiver.headers = self.headers
                receiver.calls.append(body)
                if isinstance(status, threading.Event):
                    status = status.wait() and 204
                if status < 300:
                    receiver.taken.append(body)
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

        self.RequestHandlerClass = Handler

    def await_call(self, command, times=1):
        wait_for(lambda: commands(self.calls).count(command) >= times, f"the call for {command}", 30)


@pytest.fixture
def db(redis_url):
    with redis.Redis.from_url(redis_url, protocol=2) as db:
        yield db


@contextmanager
def outlets_on(url, folder, **urls):
    """Until each outlet is waiting for results."""
    with redis.Redis.from_url(url, protocol=2) as db:
        before = {client["id"] for client in db.client_list()}

        def reading():
            return sum(c["cmd"] == "xreadgroup" and c["id"] not in before for c in db.client_list())

        with worker("outlets", user_env(folder), redis_url=url, **urls) as process:
            wait_for(lambda: reading() >= len(urls), "the outlets")
            yield process


@pytest.fixture
def outlets(redis_url, tmp_path):
    return lambda **urls: outlets_on(redis_url, tmp_path, **urls)


@pytest.fixture
def receiver():
    with Picky() as receiver:
        yield receiver


def say(db, command, for_s=600, **fields):
    result = Result(**{"vocab": "cockpit"} | fields, command=command)
    result = result if for_s is None else expiry.stamped(result, time.time(), for_s)
    return db.xadd(keys.RESULTS, {"json": result.to_json()}).decode()


def commands(bodies):
    return [body["command"] for body in bodies]


def test_only_new_accepted_commands_go_out_in_order_with_their_slots(db, outlets, receiver, tmp_path):
    port = free_port()
    say(db, "said before there was an outlet")
    with (
        mosquitto(tmp_path, port),
        subscriber(port) as messages,
        outlets(mqtt_url=f"mqtt://127.0.0.1:{port}/home/voice", webhook_url=receiver.url) as process,
    ):
        first = say(db, "heading", id="a1", slots={"degrees": "270"}, text="heading two seven zero")
        say(db, None, best="gear down", reason="ambiguous")
        say(db, "too late", for_s=-1)
        say(db, "with no deadline", for_s=None)
        db.xadd(keys.RESULTS, {"json": b"\xff{"})
        db.xadd(keys.RESULTS, {"not": "a result"})
        last = say(db, "a/+#й", vocab="#")
        wait_for(lambda: len(messages) == len(receiver.taken) == 2, "both commands")
        process.terminate()
        assert process.wait(60) == 0
    assert [json.loads(message.payload) for message in messages] == receiver.taken
    assert [(body["id"], body["entry"]) for body in receiver.taken] == [("a1", first), (last, last)]
    assert (receiver.taken[0]["slots"], receiver.taken[0]["text"]) == (
        {"degrees": "270"},
        "heading two seven zero",
    )
    assert [each.topic for each in messages] == ["home/voice/cockpit/heading", "home/voice/%23/a%2F%2B%23й"]
    assert messages[0].qos == 1
    assert 0 < messages[0].properties.MessageExpiryInterval < 600


def test_a_failing_webhook_gets_all_but_the_expired_even_across_a_crash(db, outlets, receiver):
    receiver.status = 503
    with outlets(webhook_url=receiver.url):
        say(db, "live", for_s=0.3)
        trimmed = say(db, "trimmed meanwhile")
        say(db, "one")
        receiver.await_call("one", 2)
    say(db, "two")
    db.xdel(keys.RESULTS, trimmed)
    receiver.status = 204
    with outlets(webhook_url=receiver.url):
        receiver.await_call("two")
        db.delete(keys.RESULTS)  # As when Redis comes back empty.
        say(db, "three")
        wait_for(lambda: "three" in commands(receiver.taken), "the command after the loss")
    assert commands(receiver.taken) == ["one", "two", "three"]


def test_a_command_that_always_fails_holds_up_no_other_and_never_follows_it(db, outlets, receiver):
    receiver.answers["forward"] = receiver.answers["lights"] = 500
    with outlets(webhook_url=receiver.url):
        say(db, "lights", vocab="house")
        say(db, "forward")
        say(db, "stop")
        receiver.await_call("stop")
        wait_for(lambda: db.xpending(keys.RESULTS, "outlet-webhook")["pending"] == 1, "giving up")
        receiver.answers.clear()
        wait_for(lambda: not db.xpending(keys.RESULTS, "outlet-webhook")["pending"], "the other vocabulary")
    assert commands(receiver.taken) == ["stop", "lights"]


def test_commands_that_get_no_answer_hold_up_no_other_and_are_sent_once(db, outlets, receiver):
    answer = receiver.answers["slow"] = threading.Event()
    with outlets(webhook_url=receiver.url):
        for _ in range(20):
            say(db, "slow")
        say(db, "stop")
        receiver.await_call("stop")
        answer.set()
        wait_for(lambda: len(receiver.taken) == 21, "the slow answers")
    assert len({body["entry"] for body in receiver.calls}) == len(receiver.calls) == 21


def test_nothing_said_while_the_outlets_were_off_is_sent_when_they_are_on_again(db, outlets, receiver):
    receiver.answers["undelivered"] = 503
    with outlets(webhook_url=receiver.url) as process:
        say(db, "undelivered")
        receiver.await_call("undelivered")
        process.terminate()
        process.wait(60)
    receiver.answers.clear()
    say(db, "gear down")
    with outlets(webhook_url=receiver.url):
        say(db, "now")
        wait_for(lambda: receiver.taken, "the new command")
    assert commands(receiver.taken) == ["now"]


def test_a_restored_home_folder_sends_nothing_again(receiver, tmp_path):
    require("redis-server", "valkey-server")

    @contextmanager
    def running(home):
        server = PrivateRedis(home, memory_mb=64)
        server.start()
        try:
            with (
                redis.Redis.from_url(server.url, protocol=2) as db,
                outlets_on(server.url, home, webhook_url=receiver.url),
            ):
                yield db
        finally:
            server.stop()

    receiver.status = 503
    with running(tmp_path / "home") as db:
        say(db, "old")
        receiver.await_call("old")
        shutil.copytree(tmp_path / "home", tmp_path / "restored", ignore=shutil.ignore_patterns("*.sock"))
        receiver.status = 204
        wait_for(lambda: receiver.taken, "the command")
    with running(tmp_path / "restored") as db:
        assert db.xlen(keys.RESULTS) == 1
        say(db, "new")
        wait_for(lambda: "new" in commands(receiver.taken), "the new command")
    assert commands(receiver.taken) == ["old", "new"]


def test_a_redis_that_is_set_back_under_a_running_relay_sends_nothing_again(db, outlets, receiver):
    with outlets(webhook_url=receiver.url):
        say(db, "old")
        receiver.await_call("old")
        db.xgroup_setid(keys.RESULTS, "outlet-webhook", "0")
        say(db, "new")
        receiver.await_call("new")
    assert commands(receiver.calls) == ["old", "new"]


def test_a_refusal_or_redirect_is_final_and_the_url_may_log_in(db, outlets, receiver):
    with outlets(webhook_url=receiver.url.replace("//", "//me:secret@")):
        for receiver.status in (400, 307, 200):
            say(db, str(receiver.status))
            receiver.await_call(str(receiver.status))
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
        say(db, "live", for_s=0.5)
        expires_at = time.time() + 0.5
        say(db, "file")
        wait_for(lambda: "file" in commands(receiver.taken) and time.time() > expires_at, "the webhook")
        process.send_signal(signal.SIGSTOP)  # So that the subscriber is there first.
        with mosquitto(tmp_path, port, config), subscriber(port, ("me", "p@ss")) as messages:
            process.send_signal(signal.SIGCONT)
            wait_for(lambda: messages, "the command that waited")
            assert messages[0].topic == "sayagain/cockpit/file"


@pytest.fixture
def doomed(stack):
    stack.client.configure("doomed", QUICK)
    stack.client.enroll("doomed", new_takes(count=3))
    yield "doomed"
    stack.client.remove("doomed")


def test_a_command_that_was_removed_while_it_waited_is_not_sent(stack, doomed, receiver, tmp_path):
    receiver.status = 503
    with outlets_on(stack.url, tmp_path, webhook_url=receiver.url) as process:
        say(stack.db, "gear up", vocab=doomed)
        receiver.await_call("gear up")
        stack.client.remove(doomed, "gear up")
        wait_for(lambda: not stack.db.xpending(keys.RESULTS, "outlet-webhook")["pending"], "giving up", 30)
        receiver.status = 204
        stack.push(try_file("flaps down").read_bytes(), vocab=VOCAB)
        wait_for(lambda: receiver.taken, "a pushed file's command")
        process.terminate()
        process.wait(60)
    (body,) = receiver.taken
    assert body["command"] == "flaps down"
    assert 0 < body["expires_at"] - body["heard_at"] <= 60


def test_home_assistant_is_told_of_each_command_and_of_its_removal(stack, doomed, tmp_path):
    port = free_port()

    def triggers(messages):
        held = {each.topic: each.payload for each in list(messages)}
        configs = [json.loads(payload) for payload in held.values() if payload]
        return {each["subtype"]: each["topic"] for each in configs if doomed in each["device"]["name"]}

    with mosquitto(tmp_path, port):
        for left in (COMMANDS, COMMANDS[1:]):  # The removal happens while the outlets are off.
            with (
                outlets_on(stack.url, tmp_path, mqtt_url=f"mqtt://127.0.0.1:{port}") as process,
                subscriber(port) as messages,
            ):
                wanted = {command: f"sayagain/{doomed}/{command}" for command in left}
                wait_for(lambda wanted=wanted: triggers(messages) == wanted, "the triggers", 30)
                process.terminate()
                process.wait(60)
            stack.client.remove(doomed, left[0])
    assert all(each.topic.startswith("homeassistant/device_automation/") for each in messages)
