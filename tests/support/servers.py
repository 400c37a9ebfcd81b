"""The gateway, the outlets and the Wyoming server as real processes, and the peers that they talk to."""

import json
import os
import shutil
import socket
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from websockets.sync.client import connect

from sayagain.queue import keys
from sayagain_services import nursery
from sayagain_services.gateway.config import TOKEN_FILE, console_link
from tests.support.stack import free_port, wait_for
from tests.support.tools import missing


@contextmanager
def running(*command: object, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def await_port(port: int, process: subprocess.Popen) -> None:
    def is_open() -> bool:
        assert process.poll() is None, f"{process.args} ended before it listened"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_for(is_open, f"port {port}")


def _with_settings(env: dict[str, str], settings: dict[str, object]) -> dict[str, str]:
    return env | {f"SAYAGAIN_{name.upper()}": str(value) for name, value in settings.items()}


@contextmanager
def worker(stage: str, env: dict[str, str], **settings: object) -> Iterator[nursery.Adopted]:
    """`sayagain worker STAGE`, forked as `up` does it."""
    process = nursery.spawn(nursery.worker_command(stage), _with_settings(env, settings))
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Gateway(httpx.Client):
    """An HTTP client of a gateway process. It sends the token, and `link` opens the console with it."""

    def __init__(self, process: nursery.Adopted, port: int, token: str) -> None:
        self.process, self.port, self.url = process, port, f"http://127.0.0.1:{port}"
        self.token, self.link = token, console_link(self.url, token)
        self.auth_headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=self.url, headers=self.auth_headers, timeout=120, trust_env=False)

    def connect(self, vocab: str, query: str = "rate_hz=16000", **options):
        """A WebSocket that shows the token."""
        return connect(self.socket_url(vocab, query), additional_headers=self.auth_headers, **options)

    def socket_url(self, vocab: str, query: str = "rate_hz=16000") -> str:
        return f"ws://127.0.0.1:{self.port}/api/vocabularies/{vocab}/listen?{query}"


@contextmanager
def serve_gateway(env: dict[str, str], **settings: object) -> Iterator[Gateway]:
    port, env = free_port(), _with_settings(env, settings)
    with worker("gateway", env, port=port) as process:
        await_port(port, process)
        token = env.get("SAYAGAIN_TOKEN") or Path(env["SAYAGAIN_HOME"], TOKEN_FILE).read_text().strip()
        with Gateway(process, port, token) as gateway:
            yield gateway


@contextmanager
def mosquitto(folder: Path, port: int, config: str = "allow_anonymous true") -> Iterator[subprocess.Popen]:
    # Debian puts it in sbin, which is not on a user's PATH.
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/opt/homebrew/sbin"])
    program = shutil.which("mosquitto", path=path) or missing("mosquitto")
    # Started by root, it would become a user who cannot read the test's folder. Others ignore `user`.
    (folder / "mosquitto.conf").write_text(f"user root\nlistener {port} 127.0.0.1\n{config}\n")
    with running(program, "-c", folder / "mosquitto.conf", stderr=subprocess.DEVNULL) as process:
        await_port(port, process)
        yield process


@contextmanager
def subscriber(port: int, login: tuple[str, str] | None = None) -> Iterator[list]:
    """A list that gathers every message on the broker."""
    messages, subscribed = [], threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
    client.on_connect = lambda *_: client.subscribe("#", qos=1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: messages.append(message)
    if login:
        client.username_pw_set(*login)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        wait_for(subscribed.is_set, "the subscription")
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


class Receiver(ThreadingHTTPServer):
    """A webhook that answers `status`. `calls` has every body, and `taken` those answered with success."""

    def __init__(self) -> None:
        receiver = self
        self.status, self.calls, self.taken, self.headers = 204, [], [], None

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, body = (
                    receiver.status,
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                )
                receiver.headers = self.headers
                if status < 300:
                    receiver.taken.append(body)
                receiver.calls.append(body)
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def await_outlets(db, count: int) -> None:
    """Until so many outlets have their place in the results."""
    wait_for(lambda: db.exists(keys.RESULTS) and len(db.xinfo_groups(keys.RESULTS)) == count, "the outlets")
