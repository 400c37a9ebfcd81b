"""MQTT discovery: Home Assistant shows each vocabulary as a device, and each command as its trigger.

The announcements are retained. Those that the broker holds are compared with those that are wanted, so a
command that was removed while nothing was running disappears too.
"""

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import msgspec
from paho.mqtt.client import MQTTMessage

from sayagain.delivery.mqtt import Broker
from sayagain.errors import SayagainError

DEFAULT_PREFIX = "homeassistant"

Announce = Callable[[Mapping[str, Iterable[str]]], None]
"""Called with each vocabulary's commands, in place of all that was announced before."""


def check_prefix(prefix: str, setting: str) -> None:
    if not re.fullmatch(r"[\w-]+(/[\w-]+)*", prefix):
        raise SayagainError(
            "bad_setting",
            f'{setting} must be "off", or Home Assistant\'s discovery prefix: "{DEFAULT_PREFIX}"',
        )


def _id(*names: str) -> str:
    """Home Assistant allows only ASCII letters and digits here."""
    return hashlib.sha256("\0".join(names).encode()).hexdigest()[:16]


def _trigger(broker: Broker, vocab: str, command: str) -> bytes:
    device = {
        "identifiers": [f"sayagain_{_id(broker.prefix, vocab)}"],
        "name": f"sayagain {vocab}",
        "manufacturer": "sayagain",
        "model": "Voice commands",
    }
    trigger = {"automation_type": "trigger", "type": "command", "subtype": command}
    return msgspec.json.encode(trigger | {"topic": broker.topic(vocab, command), "device": device})


@contextmanager
def announcing(broker: Broker, prefix: str, owner: str) -> Iterator[Announce]:
    """`owner` names the announcer, which withdraws only its own announcements."""
    if prefix == "off":
        yield lambda _: None
        return
    node = f"{prefix}/device_automation/sayagain_{_id(broker.prefix, owner)}"
    lock = threading.Lock()
    wanted: dict[str, bytes] | None = None  # Until it is known, nothing is withdrawn.
    held: dict[str, bytes] = {}

    def reconcile(topics: Iterable[str]) -> None:
        for topic in topics if wanted is not None else ():
            if (config := (wanted or {}).get(topic, b"")) != held.get(topic, b""):
                held[topic] = config
                client.publish(topic, config, retain=True)

    def on_connect() -> None:
        with lock:
            held.clear()  # The broker may have lost them.
            reconcile(wanted or ())

    def on_message(message: MQTTMessage) -> None:
        with lock:
            if message.retain and message.topic not in held:
                held[message.topic] = bytes(message.payload)
                reconcile([message.topic])

    def announce(commands: Mapping[str, Iterable[str]]) -> None:
        nonlocal wanted
        with lock:
            wanted = {
                f"{node}/{_id(vocab, command)}/config": _trigger(broker, vocab, command)
                for vocab, names in commands.items()
                for command in names
            }
            reconcile([*wanted, *held])

    with broker.subscribed(f"{node}/+/config", on_message, on_connect) as client:
        yield announce
