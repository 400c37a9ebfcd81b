"""The HTTP API and the WebSocket, on a gateway process with real workers behind it."""

import io
import json
import re
import socket
import unicodedata
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import schemathesis
import soundfile
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from sayagain import limits
from sayagain.audio.decode import decode
from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.result import Result
from sayagain.settings import IGNORE
from sayagain.voters.table import TABLE
from sayagain_services.gateway.recognition import MAX_MESSAGE_BYTES
from sayagain_services.gateway.sound import MAX_COLUMNS
from sayagain_services.gateway.takes import oddity
from tests.support.browser import SENTENCES
from tests.support.forms import FORMS, save
from tests.support.servers import serve_gateway
from tests.support.stack import SMALL, Stack, wait_for
from tests.support.takes import COMMANDS, QUICK, VOCAB, spoken, take_files, try_file

RECOGNIZE = f"/api/vocabularies/{VOCAB}/recognize"
GEAR_UP = try_file("gear up").read_bytes()


@pytest.fixture
def small_gateway(tmp_path):
    """With a fresh process and a home folder of its own."""
    with Stack(tmp_path, SMALL) as stack, serve_gateway(stack.env) as gateway:
        yield gateway


def teach(gateway, vocab, command, said, count=3):
    files = [("file", (path.name, path.read_bytes())) for path in take_files(said)[:count]]
    response = gateway.post(f"/api/vocabularies/{vocab}/takes", params={"command": command}, files=files)
    return response.raise_for_status().json()


def events(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))


def fault(response):
    return response.status_code, response.json()["error"]["code"]


def test_an_upload_gets_the_same_result_as_in_process(gateway, trained_home):
    expected = json.loads(trained_home.recognize(VOCAB, GEAR_UP).to_json())
    as_body = gateway.post(RECOGNIZE, content=GEAR_UP, params={"id": "a1"}).json()
    as_form = gateway.post(RECOGNIZE, files={"audio": ("шасі.flac", GEAR_UP)}, params={"id": "a1"}).json()
    untimed = {"heard_at": None, "expires_at": None}
    assert as_body | untimed == expected | untimed | {"id": "a1"}
    assert as_form | untimed == as_body | untimed | {"file": "шасі.flac"}
    assert as_body["command"] == "gear up"
    assert set(as_body["votes"]) == {voter for voter, row in TABLE.items() if row.needs == "takes"}


def test_every_form_of_audio_is_recognized_and_can_be_played(gateway, vocab):
    files = {name: form([decode(GEAR_UP).samples])[0] for name, form in FORMS.items()}
    heard = {name: gateway.post(RECOGNIZE, content=file).json()["best"] for name, file in files.items()}
    assert heard == dict.fromkeys(FORMS, "gear up")
    takes = f"/api/vocabularies/{vocab}/takes"
    (take,) = gateway.post(f"{takes}?command=up", content=files["WAV mu-law"]).json()["added"]
    played = decode(gateway.get(f"{takes}/{take['id']}?command=up&wav=true").content)
    assert played.samples == pytest.approx(decode(files["WAV mu-law"]).samples, abs=1e-4)


def test_options_reach_the_workers(gateway):
    speech = spoken(["gear up"])
    stereo = save(np.stack([np.random.default_rng(0).normal(0, 1e-3, len(speech)), speech], axis=1))
    result = gateway.post(
        RECOGNIZE, content=stereo, params={"voters": "hmm, gmm", "noise_channel": 0, "live": 1}
    ).json()
    assert (result["best"], set(result["votes"])) == ("gear up", {"hmm", "gmm"})
    assert result["expires_at"] is not None


def test_uploads_at_once_each_get_their_own_result(gateway):
    said = COMMANDS * 8
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(
            lambda command: gateway.post(RECOGNIZE, content=try_file(command).read_bytes()), said
        )
    assert tuple(response.json()["best"] for response in responses) == said


def test_silence_is_a_rejection_and_no_error(gateway):
    response = gateway.post(RECOGNIZE, content=to_wav(np.zeros(16_000)))
    assert (response.status_code, response.json()["reason"]) == (200, "no_speech")


@pytest.mark.parametrize(
    ("path", "request_", "expected"),
    [
        (RECOGNIZE, {"content": b"just some notes"}, (422, "not_audio")),
        (RECOGNIZE, {"content": to_pcm(decode(GEAR_UP).samples)}, (422, "not_audio")),
        (RECOGNIZE, {"content": b""}, (422, "empty_audio")),
        (
            RECOGNIZE,
            {"content": save(np.zeros(16_000 * (limits.MAX_CLIP_S + 1)), form="FLAC")},
            (413, "too_long"),
        ),
        (RECOGNIZE, {"files": {"file": GEAR_UP}, "data": {"voters": "hmm"}}, (422, "bad_request")),
        (f"{RECOGNIZE}?noise_channel=left", {"content": GEAR_UP}, (422, "bad_request")),
        ("/api/vocabularies/nowhere/recognize", {"content": GEAR_UP}, (404, "unknown_vocabulary")),
    ],
    ids=["text", "raw PCM", "empty", "too long", "option in the form", "bad option", "no such vocabulary"],
)
def test_bad_input_is_a_result_that_names_the_cause(gateway, path, request_, expected):
    response = gateway.post(path, **request_)
    assert fault(response) == expected
    assert response.json()["command"] is None


def test_a_vocabulary_from_first_take_to_deletion(gateway, vocab):
    base, odd_name = f"/api/vocabularies/{vocab}", "../й/<b>?#%2F"
    teach(gateway, vocab, "lights", "landing lights")
    added = teach(gateway, vocab, unicodedata.normalize("NFD", odd_name), "gear up")["added"]
    assert teach(gateway, vocab, odd_name, "gear up")["duplicates"] == 3
    assert gateway.post(f"{base}/recognize", content=GEAR_UP).json()["best"] == odd_name
    with gateway.stream("GET", f"{base}/training") as response:
        assert list(events(response))[-1]["trained"]

    take, which = f"{base}/takes/{added[0]['id']}", {"command": odd_name}
    assert gateway.get(take, params=which).content == take_files("gear up")[0].read_bytes()
    assert gateway.get(take, params=which | {"wav": True}).content.startswith(b"RIFF")
    assert gateway.delete(take, params=which).status_code == 204
    assert fault(gateway.get(take, params=which)) == (404, "unknown_take")
    assert gateway.patch(f"{base}/settings", json={"language": "uk"}).json()["settings"]["language"] == "uk"
    assert fault(gateway.patch(f"{base}/settings", json={"min_confidence": 7})) == (422, "bad_setting")

    archive = gateway.get(f"{base}/archive").content
    assert gateway.delete(f"{base}/commands", params=which).status_code == 204
    assert gateway.post(f"{base}/recognize", content=GEAR_UP).json()["best"] == "lights"
    assert len(gateway.post(f"{base}/archive", content=archive).json()["added"]) == 2
    assert fault(gateway.post(f"{base}/archive", content=b"PK no zip")) == (422, "bad_archive")
    assert gateway.delete(base).status_code == 204
    assert vocab not in [each["name"] for each in gateway.get("/api/vocabularies").json()]


def test_takes_move_names_change_and_removals_are_undone(gateway, vocab):
    base = f"/api/vocabularies/{vocab}"

    def counts():
        return {name: len(takes) for name, takes in gateway.get(base).json()["commands"].items()}

    teach(gateway, vocab, "up", "gear up", 2)
    query = {"command": "up", "speaker": "guest", "source": "microphone"}
    (take,) = gateway.post(f"{base}/takes", params=query, content=GEAR_UP).json()["added"]
    assert (take["speaker"], take["source"]) == ("guest", "microphone")
    gateway.post(f"{base}/takes/{take['id']}/move?command=up&to=other")
    assert fault(gateway.post(f"{base}/commands/rename?command=up&to=other")) == (409, "name_taken")
    gateway.post(f"{base}/commands/rename?command=up&to=raise")
    assert fault(gateway.delete(f"{base}/commands?command=raise&n_takes=1")) == (409, "changed")
    assert counts() == {"raise": 2, "other": 1}

    removal = gateway.delete(f"{base}/speakers?speaker=guest").headers["sayagain-removal"]
    assert counts() == {"raise": 2, "other": 0}
    gateway.delete(f"{base}/commands?command=raise&purge=true")
    assert [each["id"] for each in gateway.get("/api/removals", params={"vocab": vocab}).json()] == [removal]
    gateway.post(f"{base}/restore", params={"removal": removal})
    assert counts() == {"other": 1}
    assert fault(gateway.post(f"{base}/restore", params={"removal": removal})) == (404, "unknown_removal")


def test_a_slash_in_a_name_is_named(gateway):
    assert fault(gateway.post("/api/vocabularies?name=home/kitchen")) == (422, "bad_name")
    assert fault(gateway.post("/api/vocabularies/home%2Fkitchen/takes?command=a")) == (422, "bad_name")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mistake_in_sentences_comes_with_its_line_however_they_were_saved(gateway, encoding):
    def check(text):
        return gateway.post(
            "/api/sentences/check", content=text.replace("\n", "\r\n").encode(encoding)
        ).json()

    assert check(SENTENCES) == {
        "intents": ["set"],
        "n_words": 4,
        "n_sentences": 4,
        "error": None,
        "line": None,
    }
    assert check(SENTENCES.replace("{way}", "{wey}"))["line"] == 5
    assert check(SENTENCES.replace("  set", "\tset"))["line"] == 3


def test_slots_come_through_http_and_a_named_stream(gateway, vocab):
    base = f"/api/vocabularies/{vocab}"
    assert fault(gateway.put(f"{base}/sentences", content="intents: [")) == (422, "bad_sentences")
    for phrase in ("gear up", "gear down", "flaps up", "flaps down"):
        teach(gateway, vocab, phrase, phrase, 2)
    assert gateway.put(f"{base}/sentences?wait=true", content=SENTENCES).json()["intents"] == ["set"]
    assert gateway.get(f"{base}/sentences").text == SENTENCES
    assert [len(gateway.get(f"{base}/script?takes={takes}").json()) for takes in (4, 5)] == [0, 2]
    with gateway.connect(vocab, "rate_hz=16000&live=false&name=left+seat") as ws:
        ws.send(to_pcm(spoken(["gear up"])))
        streamed = json.loads(ws.recv(120))
    assert streamed["stream"] == "left seat"
    for result in (streamed, gateway.post(f"{base}/recognize", content=GEAR_UP).json()):
        assert (result["best"], result["text"]) == ("set", "gear up")
        assert result["slots"] == {"thing": "gear", "way": "up"}
    assert gateway.delete(f"{base}/sentences").status_code == 204
    assert gateway.get(f"{base}/sentences").text == ""


def test_settings_may_come_as_windows_saves_them(gateway, vocab):
    def patch(content):
        return gateway.patch(f"/api/vocabularies/{vocab}/settings", content=content)

    for encoding, language in [("utf-8-sig", "uk"), ("utf-16", "ar")]:
        saved = f'{{\r\n  "language": "{language}"\r\n}}'.encode(encoding)
        assert patch(saved).json()["settings"]["language"] == language
    for bad in [
        "[]",
        "{",
        "[" * 100_000,
        '{"min_confidence": NaN}',
        '{"language": "\\ud800"}',
        '{"a":' * 900 + "1" + "}" * 900,
    ]:
        assert patch(bad).status_code == 422, bad[:30]


def test_a_missing_name_never_widens_a_deletion(gateway, vocab):
    teach(gateway, vocab, "up", "gear up", 1)
    for path in (
        "/",
        "/commands",
        "/commands?command=",
        "/takes/?command=up",
        "/takes/%20?command=up",
        "%2F",
        "%2Fcommands?command=up",
    ):
        assert gateway.delete(f"/api/vocabularies/{vocab}{path}").is_client_error, path
    assert len(gateway.get(f"/api/vocabularies/{vocab}").json()["commands"]["up"]) == 1


def test_one_silent_take_fails_its_whole_upload_by_name(gateway, vocab):
    files = [("file", ("good.flac", GEAR_UP)), ("file", ("mute.wav", to_wav(np.zeros(16_000))))]
    response = gateway.post(f"/api/vocabularies/{vocab}/takes?command=up", files=files)
    assert fault(response) == (422, "silent_take")
    assert "mute.wav" in response.json()["error"]["message"]
    with gateway.stream("GET", f"/api/vocabularies/{vocab}/training") as response:
        assert [step["error"]["code"] for step in events(response)] == ["empty_vocabulary"]


def test_results_can_be_followed_and_resumed(gateway, stack):
    start = stack.mark()
    with gateway.stream("GET", "/api/results", params={"vocab": VOCAB}) as response:
        gateway.post("/api/vocabularies/other/recognize", content=GEAR_UP)
        gateway.post(RECOGNIZE, content=GEAR_UP, params={"id": "first"})
        assert next(events(response))["id"] == "first"
    middle = stack.mark()
    gateway.post(RECOGNIZE, content=GEAR_UP, params={"id": "second"})
    with gateway.stream(
        "GET", "/api/results", params={"after": start}, headers={"Last-Event-ID": middle}
    ) as response:
        assert next(events(response))["id"] == "second"
    assert fault(gateway.get("/api/results?after=yesterday")) == (422, "bad_request")


def test_checking_a_take_publishes_no_command(gateway, stack):
    mark, check = stack.mark(), f"/api/vocabularies/{VOCAB}/check"
    assert gateway.post(check, params={"command": "gear up"}, content=GEAR_UP).json() == {"odd": None}
    assert '"gear up"' in gateway.post(check, params={"command": "flaps down"}, content=GEAR_UP).json()["odd"]
    assert stack.results(mark) == []


@pytest.mark.parametrize(
    ("result", "command", "n_takes", "words"),
    [
        (Result(command="b", best="b"), "a", 0, 'sounds like "b"'),
        (Result(command="b", best="b"), IGNORE, 0, 'sounds like "b"'),
        (Result(best="a", reason="unknown_word"), "a", 2, "does not sound like"),
        (Result(best="b", reason="ambiguous"), "a", 2, "does not sound like"),
        (Result(best="a", reason="too_long"), "a", 2, "longer"),
        (Result(best="a", reason="unknown_word"), "a", 1, None),
        (Result(best="a", reason="unknown_word"), IGNORE, 5, None),
        (Result(best="a", reason="too_noisy"), "a", 5, None),
    ],
)
def test_what_makes_a_take_odd(result, command, n_takes, words):
    odd = oddity(result, command, n_takes)
    assert odd is None if words is None else words in odd


def test_a_spectrogram_shows_a_tone_where_it_is(gateway):
    time_s = np.arange(20 * 16_000) / 16_000
    tones = 0.3 * np.sin(2 * np.pi * np.where(time_s < 10, 400, 4000) * time_s)
    picture = gateway.post("/api/picture", content=to_wav(tones)).json()
    bands = np.argmax(picture["spectrogram"], axis=1)
    assert len(bands) <= MAX_COLUMNS
    assert bands[:190].max() < 8 < 20 < bands[210:].min()
    assert np.ptp(picture["portrait"]) == 255


@pytest.mark.parametrize(
    "samples", [np.zeros(16_000), np.ones(10) / 2], ids=["silence", "shorter than a frame"]
)
def test_a_picture_of_nothing_is_blank(gateway, samples):
    picture = gateway.post("/api/picture", content=to_wav(samples)).json()
    assert not np.any(picture["spectrogram"])
    assert picture["portrait"] == []


def test_a_picture_takes_the_memory_of_its_mono_audio(small_gateway):
    def peak_bytes():
        status = Path(f"/proc/{small_gateway.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    wide = io.BytesIO()
    with soundfile.SoundFile(wide, "w", 192_000, 8, "PCM_16", format="FLAC") as file:
        for _ in range(59):
            file.write(np.zeros((192_000, 8), np.int16))
    small_gateway.post("/api/picture", content=GEAR_UP).raise_for_status()
    before = peak_bytes()
    assert small_gateway.post("/api/picture", content=wide.getvalue()).json()["duration_s"] == pytest.approx(
        59
    )
    assert peak_bytes() - before < 100 * limits.MIB  # All its channels at its own rate would be 346 MiB.


def test_status_and_probes(gateway):
    assert gateway.get("/healthz").json() == gateway.get("/readyz").json() == {"ok": True}
    assert gateway.get("/api/status").json()["stages"]["vote"]["workers"] == 1


def test_the_socket_returns_each_command_of_a_stream_and_keeps_no_audio(gateway, stack, trained_home):
    files = set(stack.home.rglob("*.wav")) | set(stack.home.rglob("*.flac"))
    pcm = to_pcm(np.repeat(spoken(COMMANDS), 3)[:, None] * [1, 1])
    with gateway.connect(VOCAB, "rate_hz=48000&channels=2&live=false") as ws:
        for at in range(0, len(pcm), 9_601):  # Chunks may end in the middle of a sample.
            ws.send(pcm[at : at + 9_601])
        ws.send("end")
        results = [json.loads(message) for message in ws]
    in_process = trained_home.listen(VOCAB, [pcm], PcmFormat(48_000, 2), live=False)
    assert [(each["command"], each["end_s"]) for each in results] == [
        (r.command, r.end_s) for r in in_process
    ]
    assert {result["best"] for result in results} == set(COMMANDS)
    assert ws.close_code == 1000
    wait_for(stack.is_drained, "the audio to leave Redis")
    assert set(stack.home.rglob("*.wav")) | set(stack.home.rglob("*.flac")) == files


def test_flush_answers_at_once_and_a_dropped_socket_frees_its_stream(gateway, stack):
    with gateway.connect(VOCAB) as ws:
        for command in COMMANDS[:2]:
            ws.send(to_pcm(spoken([command])[:-16_000]))
            ws.send("flush")
            result = json.loads(ws.recv(120))
            assert (result["best"], result["expires_at"] is None) == (command, False)
        ws.socket.shutdown(socket.SHUT_RDWR)
    wait_for(lambda: gateway.get("/api/status").json()["streams"] == 0, "the stream to close")


@pytest.mark.parametrize(
    ("name", "query", "message", "words"),
    [
        (VOCAB, "", None, "rate_hz"),
        (VOCAB, "rate_hz=100", None, "rate_hz"),
        (VOCAB, "rate_hz=16000&noise_channel=1", None, "channel"),
        (VOCAB, "rate_hz=16000&voters=oracle", None, "oracle"),
        ("nowhere", "rate_hz=16000", None, "nowhere"),
        (VOCAB, "rate_hz=16000", "hello", "flush"),
    ],
)
def test_the_socket_says_why_it_closes(gateway, name, query, message, words):
    with gateway.connect(name, query) as ws:
        if message:
            ws.send(message)
        assert words in json.loads(ws.recv(120))["error"]["message"]
        with pytest.raises(ConnectionClosed):
            ws.recv(120)
    assert ws.close_code == 1008


def test_the_socket_refuses_an_oversize_message(gateway):
    def send_too_much():
        ws.send(bytes(MAX_MESSAGE_BYTES + 1))
        ws.recv(120)

    with gateway.connect(VOCAB) as ws, pytest.raises(ConnectionClosed):
        send_too_much()
    assert ws.close_code in (1009, 1006)  # The rest of the message may reset the connection first.


def test_schemathesis_finds_no_server_error(small_gateway):
    gateway, vocab = small_gateway, "fuzzed"
    gateway.patch(f"/api/vocabularies/{vocab}/settings", json=QUICK)
    teach(gateway, vocab, "up", "gear up")
    schema = schemathesis.openapi.from_url(f"{gateway.url}/openapi.json")
    left_out = ("/api/results", "/readyz")  # One never ends, and the other misses the slow voters' workers.
    operations = [each.ok() for each in schema.get_all_operations() if each.ok().path not in left_out]
    # Deleting and renaming go last, so that the rest meet a real vocabulary.
    operations.sort(key=lambda each: (each.method == "delete" or "}/rename" in each.path, -len(each.path)))
    assert len(operations) > 15
    checks = schemathesis.checks.CHECKS.get_by_names(["not_a_server_error", "response_schema_conformance"])

    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(data=st.data())
    def probe(operation, data):
        mode = data.draw(
            st.sampled_from(list(schemathesis.GenerationMode) if operation.query else ["positive"])
        )
        case = data.draw(operation.as_strategy(schemathesis.GenerationMode(mode)))
        # A new vocabulary would train the slow voters, so whatever changes one gets this one.
        if "vocab" in case.path_parameters and (operation.method != "get" or data.draw(st.booleans())):
            case.path_parameters["vocab"] = vocab
        for slow in {"typed", "wait"} & set(case.query or ()):  # They download a model, or train one.
            case.query[slow] = "false"
        case.call_and_validate(checks=checks, headers=gateway.auth_headers, timeout=30)

    with warnings.catch_warnings(action="ignore"):
        for operation in operations:
            probe(operation)
