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
from wyoming.wake import Detect
from zeroconf.asyncio import AsyncServiceBrowser, AsyncZeroconf

from sayagain import limits
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError
from sayagain.queue.async_client import AsyncClient
from sayagain.result import Result
from sayagain.settings import Settings
from sayagain_services.wyoming_server import incoming, server, session
from sayagain_services.wyoming_server.announcing import SERVICE, announced, open_addresses
from sayagain_services.wyoming_server.models import Choices, choose_vocabulary
from tests.support.servers import await_port, worker
from tests.support.stack import free_port
from tests.support.takes import QUICK, VOCAB, new_takes, spoken

WAKE = "landing lights"


@pytest.fixture(scope="module")
def wyoming(stack):
    port = free_port()
    # A gateway that is open to the network must not take Wyoming with it.
    with worker(
        "wyoming", stack.env, wyoming_port=port, host="0.0.0.0", token="secret", wyoming_wake=WAKE
    ) as process:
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
            await server.start(None, "127.0.0.1", port, Choices()),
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


async def first_answer(port, *events):
    """As Home Assistant asks: the audio is never stopped."""
    async with asyncio.timeout(60), AsyncTcpClient("127.0.0.1", port) as client:
        for event in events:
            await client.write_event(event.event())
        answer = await client.read_event()
        for event in (*utterance(to_pcm(spoken(["flaps down"])))[1:], Ping()):
            await client.write_event(event.event())
        return answer, await client.read_event()


@pytest.mark.parametrize("width", [2, 4])
def test_our_own_endpointer_ends_the_utterance_and_only_its_command_is_public(wyoming, stack, width):
    (info,) = converse(wyoming, Describe())
    assert Info.from_event(info).asr[0].requires_external_vad is False
    mark, samples = stack.mark(), spoken([WAKE, "gear up"])
    pcm = to_pcm(samples) if width == 2 else (samples * 2**30).astype("<i4").tobytes()
    said = utterance(pcm, width=width, size=2047)[:-1]
    answer, after = asyncio.run(first_answer(wyoming.port, Transcribe(name=VOCAB), *said))
    assert (answer.data["text"], after.type) == ("gear up", "pong")
    assert [result.command for result in stack.results(mark)] == ["gear up"]


def test_it_gives_up_when_nobody_speaks(stack, monkeypatch):
    monkeypatch.setattr(session, "NO_COMMAND_S", 0.3)

    async def ask(port):
        async with (
            AsyncClient(stack.url) as client,
            await server.start(client, "127.0.0.1", port, Choices(VOCAB)),
        ):
            return await first_answer(port, *utterance(to_pcm(spoken([])))[:-1])

    answer, after = asyncio.run(ask(free_port()))
    assert (answer.data["text"], after.type) == ("", "pong")


def test_a_sentence_is_transcribed_as_its_words_and_a_rejected_one_not_at_all():
    heard = {"best": "heading", "text": "heading two seven zero", "slots": {"degrees": "270"}}
    results, replies = [Result(command="heading", **heard), Result(reason="ambiguous", **heard)], []

    async def recognize(*_, **__):
        return results.pop(0)

    async def talk():
        asked = session.Session(SimpleNamespace(recognize=recognize), Choices(VOCAB), keep)
        for event in utterance(bytes(3_200)) * 2:
            await asked.take(event.event())

    async def keep(reply):
        replies.append(reply.text)

    asyncio.run(talk())
    assert replies == ["heading two seven zero", ""]


def test_audio_that_was_held_up_keeps_its_age(monkeypatch):
    clock, pcm = [100.0], incoming.Format(16_000, 1, 2)
    monkeypatch.setattr(incoming, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    audio = incoming.Incoming(pcm, keeps=True)
    for wait_s in [0.1] * 10 + [9] + [0] * 89:
        clock[0] += wait_s
        audio.add(pcm, bytes(3_200))
    assert audio.age_s == pytest.approx(8.9, abs=0.1)


def test_a_taught_command_is_a_wake_word_that_reaches_no_outlet(wyoming, stack):
    (info,) = converse(wyoming, Describe())
    assert [(model.name, model.phrase) for model in Info.from_event(info).wake[0].models] == [(WAKE, WAKE)]
    mark = stack.mark()
    woken, other = (utterance(to_pcm(spoken(said))) for said in (["gear up", WAKE], ["gear up"]))
    answers = converse(wyoming, Detect([WAKE]), *woken, Detect(), *other, Detect(["alexa"]), *woken)
    assert [each.type for each in answers] == ["detection", "not-detected", "error", "not-detected"]
    assert answers[0].data["name"] == WAKE
    assert stack.results(mark) == []


def test_only_addresses_that_are_open_to_the_network_are_announced():
    assert open_addresses(["127.0.0.1", "::1"]) == []
    assert open_addresses(["192.0.2.7"]) == ["192.0.2.7"]
    assert not {"0.0.0.0", "127.0.0.1"} & set(open_addresses(["0.0.0.0"]))


def test_zeroconf_finds_the_server():
    async def find():
        names = asyncio.Queue()
        async with (
            asyncio.timeout(30),
            announced(["127.0.0.1"], 10_399),
            AsyncZeroconf(interfaces=["127.0.0.1"]) as finder,
            AsyncServiceBrowser(finder.zeroconf, SERVICE, [lambda name, **_: names.put_nowait(name)]),
        ):
            while "-10399" not in (name := await names.get()):
                pass
            return await finder.async_get_service_info(SERVICE, name)

    found = asyncio.run(find())
    assert (found.parsed_addresses(), found.port) == (["127.0.0.1"], 10_399)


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
