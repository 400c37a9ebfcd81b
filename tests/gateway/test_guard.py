"""Who may call the gateway, and how much they may send."""

import http.client
import json
import select
import socket
from contextlib import ExitStack, closing

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sayagain import limits
from sayagain.errors import SayagainError
from sayagain.queue import keys
from sayagain.queue.messages import MAX_REQUEST_BYTES
from sayagain_services.gateway.config import Config
from sayagain_services.gateway.inputs import MAX_HELD_BYTES, MAX_JSON_BYTES
from sayagain_services.private_redis import PrivateRedis
from sayagain_services.stages import MISCONFIGURED
from tests.support.servers import serve_gateway
from tests.support.stack import wait_for
from tests.support.takes import VOCAB, try_file
from tests.support.tools import sayagain, user_env

TOKEN = "open sesame/+="
BASE = f"/api/vocabularies/{VOCAB}"


@pytest.fixture(scope="module")
def locked(stack):
    with serve_gateway(stack.env, token=TOKEN) as gateway:
        yield gateway


def handshake(gateway, **options) -> int:
    try:
        with connect(gateway.socket_url(VOCAB), **options):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def begin_upload(gateway, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", gateway.port, timeout=60)
    connection.putrequest(method, path)
    for header in (gateway.auth_headers | headers).items():
        connection.putheader(*header)
    connection.endheaders()
    return closing(connection)


@pytest.fixture
def capped(gateway):
    """The gateway, which now fails if it takes 200 MiB more than all that it may hold."""
    gateway.post(f"{BASE}/recognize", content=try_file("gear up").read_bytes())
    if not hasattr(psutil, "RLIMIT_DATA"):
        pytest.skip("only Linux can cap another process")
    process = psutil.Process(gateway.process.pid)
    before = process.rlimit(psutil.RLIMIT_DATA)
    process.rlimit(
        psutil.RLIMIT_DATA, (process.memory_info().data + MAX_HELD_BYTES + 200 * limits.MIB, before[1])
    )
    yield gateway
    process.rlimit(psutil.RLIMIT_DATA, before)
    assert (
        gateway.post(f"{BASE}/recognize", content=try_file("gear up").read_bytes()).json()["best"]
        == "gear up"
    )


def test_it_listens_on_loopback_only(gateway):
    listening = [c for c in psutil.Process(gateway.process.pid).net_connections() if c.status == "LISTEN"]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_with_no_token_set_the_home_folder_keeps_one_that_only_its_owner_reads(monkeypatch, tmp_path):
    def token_of(home):
        monkeypatch.setenv("SAYAGAIN_HOME", str(tmp_path / home))
        config = Config.from_env()
        assert config.token not in repr(config)
        return config.token

    monkeypatch.setenv("SAYAGAIN_TOKEN", " ")
    first, file = token_of("home"), tmp_path / "home" / "token"
    assert len(first) == 32
    file.chmod(0o644)
    assert token_of("home") == first != token_of("other")
    assert file.stat().st_mode & 0o077 == 0
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text("my own\r\n", encoding)
        assert token_of("home") == "my own"
    file.write_bytes(bytes(33))  # As after a power cut.
    assert len(token_of("home")) == 32


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"PORT": "http"}, "PORT"),
        ({"PORT": "70000"}, "PORT"),
        ({"TOKEN": "ключ"}, "TOKEN"),
        ({"TLS_KEY": "key.pem"}, "TLS_CERT"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, settings, named):
    for name, value in ({"TOKEN": TOKEN} | settings).items():
        monkeypatch.setenv(f"SAYAGAIN_{name}", value)
    with pytest.raises(SayagainError, match=f"SAYAGAIN_{named}"):
        Config.from_env()


def test_it_stops_quietly_though_results_are_being_followed(stack, capfd):
    with serve_gateway(stack.env) as gateway, gateway.stream("GET", "/api/results"):
        gateway.process.terminate()
        assert gateway.process.wait(60) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_port_in_use_is_named(gateway, stack):
    done = sayagain("worker", "gateway", env=stack.env | {"SAYAGAIN_PORT": str(gateway.port)})
    assert done.returncode == MISCONFIGURED
    assert "SAYAGAIN_PORT" in done.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_site_is_refused(gateway, stack, headers):
    mark = stack.mark()
    for method, path in [("GET", "/archive"), ("POST", "/recognize"), ("OPTIONS", "/recognize")]:
        response = gateway.request(
            method, BASE + path, headers=headers, content=try_file("gear up").read_bytes()
        )
        assert (response.status_code, response.json()["error"]["code"]) == (403, "forbidden")
        assert "access-control-allow-origin" not in response.headers
    assert stack.results(mark) == []


def test_another_site_gets_no_socket(gateway):
    assert handshake(gateway, origin=gateway.url, additional_headers=gateway.auth_headers) == 101
    assert handshake(gateway, origin="https://evil.example", additional_headers=gateway.auth_headers) == 403


def test_a_site_that_points_its_own_name_at_this_machine_lacks_the_token(gateway):
    same = {"Host": "evil.example", "Origin": "http://evil.example", "Sec-Fetch-Site": "same-origin"}
    assert gateway.get(BASE, headers=same | {"Authorization": ""}).status_code == 401
    rebound = socket.create_connection(("127.0.0.1", gateway.port))
    with pytest.raises(InvalidStatus, match="401"):
        connect(f"ws://evil.example{BASE}/listen?rate_hz=16000", sock=rebound, origin=same["Origin"]).close()


@pytest.mark.parametrize("host", ["localhost:9", "LOCALHOST", "127.0.0.1:9", "[::1]:9"])
def test_every_name_of_this_machine_is_let_in(gateway, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert gateway.get(BASE, headers=headers).status_code == 200


def test_pages_cannot_be_framed_or_run_foreign_script(gateway):
    policy = gateway.get("/").headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy
    assert gateway.get("/console/%2e%2e/config.py").status_code == 404


def test_every_operation_needs_the_token(locked):
    paths = locked.get("/openapi.json").json()["paths"]
    open_to_all = set()
    for path, methods in paths.items():
        for method in methods:
            for header in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
                url = path.format(vocab="nowhere", take="0", entry="0")
                if locked.request(method, url, headers={"Authorization": header}).status_code != 401:
                    open_to_all.add(path)
    assert open_to_all == {"/healthz", "/readyz"}
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "pi.example"}
    assert locked.get(BASE, headers=right).status_code == 200
    assert locked.get(BASE, headers=right | {"Origin": "https://evil.example"}).status_code == 403


def test_the_socket_needs_the_token(locked):
    assert handshake(locked) == handshake(locked, subprotocols=["sayagain", "bearer.00"]) == 401
    assert handshake(locked, additional_headers={"Authorization": f"Bearer {TOKEN}"}) == 101
    assert handshake(locked, subprotocols=["sayagain", f"bearer.{TOKEN.encode().hex()}"]) == 101


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    ("method", "path", "limit"),
    [
        ("POST", f"{BASE}/recognize", limits.MAX_AUDIO_BYTES),
        ("POST", f"{BASE}/takes?command=a", limits.MAX_AUDIO_BYTES),
        ("POST", "/api/picture", limits.MAX_AUDIO_BYTES),
        ("POST", f"{BASE}/archive", MAX_REQUEST_BYTES),
        ("PATCH", f"{BASE}/settings", MAX_JSON_BYTES),
    ],
)
def test_an_oversize_upload_is_refused_before_it_is_sent(capped, method, path, limit):
    with begin_upload(capped, method, path, {"Content-Length": limit + 1}) as connection:
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]["code"]) == (413, "too_large")


@pytest.mark.timeout(120)
def test_an_upload_of_no_stated_length_is_cut_off_at_the_limit(capped):
    response = capped.post(f"{BASE}/recognize", content=(bytes(limits.MIB) for _ in range(600)))
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


@pytest.mark.timeout(120)
def test_uploads_at_once_share_a_bound_and_give_it_back(capped):
    def upload_status():
        return capped.post("/api/vocabularies/nowhere/recognize", content=bytes(limits.MIB)).status_code

    sockets = []
    with ExitStack() as stalled:
        for _ in range(MAX_HELD_BYTES // limits.MAX_AUDIO_BYTES):
            headers = {"Content-Length": limits.MAX_AUDIO_BYTES}
            connection = stalled.enter_context(begin_upload(capped, "POST", f"{BASE}/recognize", headers))
            connection.send(bytes(limits.MAX_AUDIO_BYTES - 1))
            sockets.append(connection.sock)
        # One of them may be the one that is turned away, if the probe's bytes come before its last.
        wait_for(
            lambda: upload_status() == 503 or select.select(sockets, [], [], 0)[0], "the gateway to be busy"
        )
    wait_for(lambda: upload_status() != 503, "the gateway to have room")


def test_a_form_of_too_many_takes_is_refused(gateway):
    files = [("file", (f"{number}.wav", b"x")) for number in range(limits.MAX_TAKES + 1)]
    response = gateway.post(f"{BASE}/takes?command=a", files=files)
    assert response.is_client_error
    assert str(limits.MAX_TAKES) in response.json()["error"]["message"]


def test_too_many_streams_no_workers_and_no_redis_are_each_named(tmp_path, stack):
    server = PrivateRedis(tmp_path / "redis", memory_mb=64)
    server.start()
    with ExitStack() as cleanup:
        cleanup.callback(server.stop)
        db = cleanup.enter_context(stack.db.from_url(server.url))
        for key in (keys.GENERATION, keys.MODELS, keys.MANIFESTS):
            db.restore(key, 0, stack.db.dump(key))
        db.hset(keys.OWNERS, mapping=dict.fromkeys(range(limits.MAX_STREAMS), "a worker"))
        gateway = cleanup.enter_context(serve_gateway(user_env(tmp_path, SAYAGAIN_REDIS_URL=server.url)))
        with gateway.connect(VOCAB) as ws:
            assert str(limits.MAX_STREAMS) in json.loads(ws.recv(120))["error"]["message"]
        assert "no worker" in gateway.get("/readyz").json()["error"]["message"]

        server.stop()
        assert gateway.get("/healthz").status_code == 200
        assert gateway.get("/readyz").json()["error"]["message"].startswith("Redis does not answer")
        for response in (gateway.get(BASE), gateway.post(f"{BASE}/recognize", content=b"x")):
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        gateway.process.terminate()
        assert gateway.process.wait(60) == 0
