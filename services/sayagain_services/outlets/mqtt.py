"""Publish each command to an MQTT 5 broker."""

import math
import queue
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sayagain.errors import SayagainError
from sayagain_services.outlets.outlet import TIMEOUT_S, Delivery, Refused

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NEVER = {"Not authorized", "Topic name invalid", "Payload format invalid"}


def topic_level(name: str) -> str:
    """A name as exactly one level of a topic: what MQTT reserves or forbids is percent-encoded."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


class Mqtt:
    """paho would resend an unconfirmed message whenever it reconnected, however late that was.

    So a client serves for one connection, and the relay decides what is still worth sending.
    """

    name = "mqtt"

    def __init__(self, url: str) -> None:
        try:
            self._url = urlsplit(url)
            self._prefix = unquote(self._url.path).strip("/") or "sayagain"
            default_port = _PORTS[self._url.scheme]
            if not self._url.hostname or "+" in self._prefix or "#" in url + self._prefix:
                raise ValueError
            self._address = (self._url.hostname, self._url.port or default_port)
        except KeyError, ValueError:
            raise SayagainError(
                "bad_setting",
                "SAYAGAIN_MQTT_URL must look like mqtt[s]://[user:password@]host[:port][/prefix], "
                "with no wildcard in the prefix and the password percent-encoded",
            ) from None
        self._client: Client | None = None
        self._answers: queue.SimpleQueue[ReasonCode | None] = queue.SimpleQueue()

    def send(self, delivery: Delivery) -> None:
        topic = "/".join([self._prefix, topic_level(delivery.vocab), topic_level(delivery.command)])
        try:
            client = self._client if self._client and self._client.is_connected() else self._connect()
            properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            if math.isfinite(left_s := delivery.time_left_s()):
                # The broker then drops it too, instead of keeping it for a subscriber that is away.
                properties.MessageExpiryInterval = max(1, int(left_s))
            client.publish(topic, delivery.body, qos=1, properties=properties)
            answer = self._answer(min(TIMEOUT_S, left_s))
        except OSError:
            self.close()
            raise
        if answer.is_failure:
            raise (Refused if str(answer) in _NEVER else OSError)(f"the broker answered: {answer}")

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None

    def _connect(self) -> Client:
        self.close()
        answers = self._answers = queue.SimpleQueue()
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5, reconnect_on_failure=False
        )
        client.on_connect = client.on_publish = lambda _client, _data, _about, code, _more: answers.put(code)
        client.on_disconnect = lambda *_: answers.put(None)
        if self._url.username:
            client.username_pw_set(unquote(self._url.username), unquote(self._url.password or ""))
        if self._url.scheme == "mqtts":
            client.tls_set()
        client.connect_timeout = TIMEOUT_S
        client.connect(*self._address)
        client.loop_start()
        if (answer := self._answer(TIMEOUT_S)).is_failure:
            raise OSError(f"the broker refused to connect: {answer}")
        return client

    def _answer(self, timeout_s: float) -> ReasonCode:
        try:
            answer = self._answers.get(timeout=timeout_s)
        except queue.Empty:
            raise TimeoutError("the broker did not answer") from None
        if answer is None:
            raise ConnectionError("the broker closed the connection")
        return answer
