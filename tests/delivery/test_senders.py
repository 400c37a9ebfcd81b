import socket
import time
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain import expiry
from sayagain.delivery.mqtt import Broker
from sayagain.delivery.outlet import Delivery, Expired, topic_level
from sayagain.delivery.webhook import Webhook
from sayagain.errors import SayagainError
from sayagain.result import Result
from tests.support.servers import Receiver


def test_a_command_that_expires_while_connecting_is_not_sent(monkeypatch):
    clock, connect = [time.time()], socket.create_connection
    delivery = Delivery(expiry.stamped(Result(command="go"), clock[0], 600), "1", lambda: clock[0])

    def connect_slowly(*args, **options):
        clock[0] += 601
        return connect(*args, **options)

    monkeypatch.setattr(socket, "create_connection", connect_slowly)
    with Receiver() as receiver, pytest.raises(Expired):
        Webhook(receiver.url, "THE_URL").send(delivery)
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
        (Broker, "broker:1883"),
        (Broker, "mqtt://me:secret@"),
        (Broker, "mqtt://me:secret@broker:port"),
        (Broker, "mqtt://me:secret@broker/home/#"),
        (Broker, "mqtt://broker/+"),
        (Webhook, "file:///secret"),
        (Webhook, "example.org/secret"),
        (Webhook, "http://me:secret@host:port"),
    ],
)
def test_a_bad_url_is_refused_without_repeating_it(outlet, url):
    with pytest.raises(SayagainError, match="THE_URL") as caught:
        outlet(url, "THE_URL")
    assert "secret" not in str(caught.value)
