"""The Wyoming server as a process, called by the `wyoming` package's own client."""

import asyncio
import json
import socket
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info
from wyoming.ping import Ping

from sayagain import limits
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError
from sayagain.settings import Settings
from sayagain_services.wyoming_server import server
from sayagain_services.wyoming_server.session import choose_vocabulary
from tests.support.servers import await_port, worker
from tests.support.stack import free_port
from tests.support.takes import QUICK, VOCAB, new_takes, spoken


@pytest.fixture(scope="module")
def wyoming(stack):
    port = free_port()
    # A gateway that is open to the network must not take Wyoming with it.
    with worker("wyoming", stack.env, wyoming_port=port, host="0.0.0.0", token="secret") as process:
        await_port(port, process)
        yield SimpleNamespace(port=port, process=process)


def utterance(pcm, rate=16_000, width=2, channels=1, size=2048):
    chunks = (AudioChunk(rate, width, channels, pcm[at : at + size]) for at in range(0, len(pcm), size))
    return [AudioStart(rate, width, channels), *chunks, AudioStop()]


def converse(wyoming, *events):
    """Every answer to these events."""

    async def talk():
        async with AsyncTcpClient("127.0.0.1", wyoming.port) as client:
            for event in (*events, Ping()):
                await client.write_event(event.event())
            answers = []
            while (answer := await client.read_event()).type != "pong":
                answers.append(answer)
            return answers

    return asyncio.run(talk())


def texts(answers):
    return [answer.data.get("code") or answer.data["text"] for answer in answers]


def test_it_stays_on_loopback(wyoming):
    listening = [
        c for c in psutil.Process(wyoming.process.pid).net_connections() if c.laddr.port == wyoming.port
    ]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}


def test_each_vocabulary_is_a_model_chosen_by_name_or_language(wyoming, stack):
    stack.client.configure("кабіна", QUICK | {"language": "uk"})
    stack.client.enroll("кабіна", [type(take)("шасі", take.audio) for take in new_takes(["gear up"])])
    try:
        (info,) = converse(wyoming, Describe())
        models = {model.name: model.languages for model in Info.from_event(info).asr[0].models}
        assert (models[VOCAB], models["кабіна"]) == (["en"], ["uk"])
        said = utterance(to_pcm(spoken(["gear up"])))
        answers = converse(wyoming, Transcribe(name=VOCAB), *said, Transcribe(language="uk-UA"), *said)
        assert texts(answers) == ["gear up", "шасі"]
    finally:
        stack.client.remove("кабіна")


def test_wide_stereo_audio_is_recognized_and_may_expire(wyoming, stack):
    mark = stack.mark()
    pcm = (np.repeat(spoken(["flaps down"]), 3 * 2) * 2**30).astype("<i4").tobytes()
    assert texts(converse(wyoming, Transcribe(name=VOCAB), *utterance(pcm, 48_000, 4, 2))) == ["flaps down"]
    assert stack.results(mark)[0].expires_at is not None


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (utterance(bytes(32_000)), [""]),
        (utterance(b""), [""]),
        ([AudioStop()], [""]),
        ([Transcribe(name="nowhere"), *utterance(bytes(32_000))], ["unknown_vocabulary", ""]),
        (utterance(bytes(32_000), rate=0), ["bad_request", ""]),
        ([AudioStart(8_000, 2, 1), *utterance(bytes(32_000))[1:]], ["bad_request", ""]),
        (utterance(bytes(32_000 * (limits.MAX_CLIP_S + 5)), size=32_000), ["too_long", ""]),
    ],
    ids=["silence", "no audio", "no start", "no such model", "no rate", "two rates", "too long"],
)
def test_whatever_goes_wrong_gets_one_empty_transcript(wyoming, events, expected):
    after = [Transcribe(name=VOCAB), *utterance(to_pcm(spoken(["gear up"])))]
    assert texts(converse(wyoming, Transcribe(name=VOCAB), *events, *after)) == [*expected, "gear up"]


@pytest.mark.timeout(120)
@pytest.mark.parametrize(
    "sent",
    [
        b'POST / HTTP/1.1\r\nOrigin: https://evil.example\r\n\r\n{"type": "describe"}\n',
        b"[]\n",
        b"{}\n",
        json.dumps({"type": "audio-chunk", "payload_length": server.MAX_EVENT_BYTES + 1}).encode() + b"\n",
        json.dumps({"type": "describe", "data_length": 1 << 40}).encode() + b"\n",
    ],
    ids=["a web page's request", "not an object", "no type", "huge payload", "huge data"],
)
def test_what_is_no_event_ends_its_connection_and_no_other(wyoming, sent):
    with socket.create_connection(("127.0.0.1", wyoming.port)) as connection:
        connection.sendall(sent)
        assert connection.recv(1) == b""
    assert converse(wyoming, Describe())[0].type == "info"


def test_connections_are_limited_and_idle_ones_make_room(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMS", 1)

    async def ping(client):
        await client.write_event(Ping().event())
        return await client.read_event()

    async def crowd(port):
        async with (
            await server.start(None, "127.0.0.1", port, None),
            AsyncTcpClient("127.0.0.1", port) as first,
        ):
            assert await ping(first)
            async with AsyncTcpClient("127.0.0.1", port) as second:
                assert await second.read_event() is None
            monkeypatch.setattr(server, "IDLE_S", 0.01)
            assert await ping(first)
            assert await first.read_event() is None
            monkeypatch.setattr(server, "IDLE_S", 300)
            async with AsyncTcpClient("127.0.0.1", port) as third:
                assert await ping(third)

    asyncio.run(crowd(free_port()))


def test_a_vocabulary_is_never_guessed():
    def among(**languages):
        return [
            SimpleNamespace(vocab=name, settings=Settings(language=code)) for name, code in languages.items()
        ]

    assert choose_vocabulary(among(a="pt-BR", b="pt_PT", c="en"), "pt-pt") == "b"
    assert choose_vocabulary(among(a="pt-BR", c="en"), "pt") == "a"
    assert choose_vocabulary(among(a="en"), None) == "a"
    for manifests, language in [(among(a="en", b="en"), "en"), (among(a="en", b="uk"), None), ([], "en")]:
        with pytest.raises(SayagainError, match="SAYAGAIN_WYOMING_VOCAB"):
            choose_vocabulary(manifests, language)
