"""No command that has grown old leaves the gateway as accepted."""

import json
import time

import pytest

from sayagain.audio.wav import to_pcm
from tests.support.servers import serve_gateway
from tests.support.stack import SMALL, Stack
from tests.support.takes import QUICK, VOCAB, new_takes, spoken, try_file

DEADLINE_S = 3
GEAR_UP = try_file("gear up").read_bytes()
LIVE = f"/api/vocabularies/{VOCAB}/recognize?live=true"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    deadline = {"SAYAGAIN_LIVE_DEADLINE_S": str(DEADLINE_S)}
    with (
        Stack(tmp_path_factory.mktemp("expiry"), SMALL, deadline) as stack,
        serve_gateway(stack.env) as gateway,
    ):
        stack.client.configure(VOCAB, QUICK)
        stack.client.enroll(VOCAB, new_takes())
        stack.client.recognize(VOCAB, GEAR_UP, private=True)  # The workers load the model.
        yield gateway


def verdict(result):
    return result["command"], result["reason"]


def test_a_live_upload_that_stalls_has_expired(gateway):
    def stalling():
        yield GEAR_UP[:100]
        time.sleep(DEADLINE_S + 0.2)
        yield GEAR_UP[100:]

    assert verdict(gateway.post(LIVE, content=stalling()).json()) == (None, "expired")


def test_the_backlog_of_a_stalled_socket_has_expired_and_later_speech_has_not(gateway):
    def pieces(samples):
        pcm = to_pcm(samples)
        return [pcm[at : at + 3200] for at in range(0, len(pcm), 3200)]

    def send(pieces):
        """In real time, so that whatever is overdue goes at once."""
        nonlocal due
        for piece in pieces:
            due += len(piece) / 32_000
            time.sleep(max(0, due - time.monotonic()))
            ws.send(piece)

    stream = pieces(spoken(["gear up"])) + pieces(spoken([], DEADLINE_S)) + pieces(spoken(["flaps down"]))
    with gateway.connect(VOCAB) as ws:
        due = time.monotonic()
        send(stream[:5])
        time.sleep(2 + DEADLINE_S + 0.5)  # "gear up" is over 2 s in.
        send(stream[5:])
        results = [verdict(json.loads(ws.recv(120))) for _ in range(2)]
    assert results == [(None, "expired"), ("flaps down", None)]


def test_a_replayed_command_has_expired(gateway):
    with gateway.stream("GET", "/api/results") as response:
        start = next(response.iter_lines()).removeprefix("id: ")
    assert gateway.post(LIVE, content=GEAR_UP).json()["command"] == "gear up"
    time.sleep(DEADLINE_S)
    with gateway.stream("GET", "/api/results", params={"after": start}) as response:
        data = next(line for line in response.iter_lines() if line.startswith("data: "))
    assert verdict(json.loads(data.removeprefix("data: "))) == (None, "expired")
