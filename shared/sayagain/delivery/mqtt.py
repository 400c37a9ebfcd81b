"""Publish commands to an MQTT 5 broker, and listen to its topics."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sayagain.delivery.outlet import TIMEOUT_S, Delivery, Refused, topic_level
from sayagain.errors import SayagainError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NEVER = {"Not authorized", "Topic name invalid", "Payload format invalid"}
_CONNECT_S = 2.0  # Commands share one attempt to connect, so a hopeless one must end soon.
_CONNECTING = 0  # Stands for the connection among the message ids, which start at 1.


class Broker:
    """Where a broker is, and how to log in. Messages call the URL `setting`, since it may hold a password."""

    def __init__(self, url: str, setting: str) -> None:
        try:
            self._url = urlsplit(url)
            self.prefix = unquote(self._url.path).strip("/") or "sayagain"
            default_port = _PORTS[self._url.scheme]
            if not self._url.hostname or "+" in self.prefix or "#" in url + self.prefix:
                raise ValueError
            self.address = (self._url.hostname, self._url.port or default_port)
        except KeyError, ValueError:
            raise SayagainError(
                "bad_setting",
                f"{setting} must look like mqtt[s]://[user:password@]host[:port][/prefix], "
                "with no wildcard in the prefix and the password percent-encoded",
            ) from None

    def topic(self, vocab: str, command: str) -> str:
        return f"{self.prefix}/{topic_level(vocab)}/{topic_level(command)}"

    def client(self, *, reconnect: bool) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5, reconnect_on_failure=reconnect
        )
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), unquote(self._url.password or ""))
        if self._url.scheme == "mqtts":
            client.tls_set()
        client.connect_timeout = _CONNECT_S
        return client

    @contextmanager
    def subscribed(
        self,
        topic: str,
        on_message: Callable[[MQTTMessage], None],
        on_connect: Callable[[], None] | None = None,
    ) -> Iterator[Client]:
        """A client that connects in the background, and again whenever the broker has been away."""

        def connected(*_: object) -> None:
            client.subscribe(topic, qos=1)
            if on_connect:
                on_connect()

        client = self.client(reconnect=True)
        client.on_connect = connected
        client.on_message = lambda _client, _data, message: on_message(message)
        client.reconnect_delay_set(1, 2)
        client.connect_async(*self.address)
        client.loop_start()
        try:
            yield client
        finally:
            client.disconnect()
            client.loop_stop()


class _Connection:
    """paho would resend an unconfirmed message whenever it reconnected, however late that was.

    So a client serves for one connection, and the caller decides what is still worth sending.
    """

    def __init__(self, broker: Broker) -> None:
        self._answers: dict[int, Future[ReasonCode]] = {}
        self._lost: Future[Any] = Future()
        self.client = client = broker.client(reconnect=False)
        client.max_inflight_messages = 0  # No limit: paho's queue knows no deadline.
        client.on_connect = lambda _client, _data, _flags, code, _more: self._settle(_CONNECTING, code)
        client.on_publish = lambda _client, _data, number, code, _more: self._settle(number, code)
        client.on_disconnect = lambda *_: None if self._lost.done() else self._lost.set_result(None)
        client.connect(*broker.address)
        client.loop_start()
        if (answer := self.answer(_CONNECTING, _CONNECT_S)).is_failure:
            self.close()
            raise OSError(f"the broker refused to connect: {answer}")

    def answer(self, number: int, timeout_s: float) -> ReasonCode:
        answer = self._answers.setdefault(number, Future())
        wait([answer, self._lost], timeout_s, FIRST_COMPLETED)
        del self._answers[number]
        if not answer.done():
            why = "closed the connection" if self._lost.done() else "did not answer"
            self.close()
            raise ConnectionError(f"the broker {why}")
        return answer.result()

    def close(self) -> None:
        self.client.disconnect()  # Its thread then ends by itself.

    def _settle(self, number: int, code: ReasonCode) -> None:
        self._answers.setdefault(number, Future()).set_result(code)


class Mqtt:
    name = "mqtt"

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._connection: _Connection | None = None
        self._connecting = threading.Lock()

    def send(self, delivery: Delivery) -> None:
        result = delivery.result
        self.publish(delivery, self.broker.topic(result.vocab or "", result.command or ""), delivery.body)

    def publish(self, delivery: Delivery, topic: str, payload: bytes) -> None:
        connection = self.connect(delivery.time_left_s)
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        # The broker then drops it too, instead of keeping it for a subscriber that is away.
        properties.MessageExpiryInterval = max(1, int(delivery.time_left_s()))
        number = connection.client.publish(topic, payload, qos=1, properties=properties).mid
        if (answer := connection.answer(number, TIMEOUT_S)).is_failure:
            raise (Refused if str(answer) in _NEVER else OSError)(f"the broker answered: {answer}")

    def connect(self, check: Callable[[], object] = lambda: None) -> _Connection:
        """`check` may raise, so that commands which expired in the queue for a dead broker leave at once."""
        with self._connecting:
            check()
            if self._connection is None or not self._connection.client.is_connected():
                self._connection = _Connection(self.broker)
            return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
