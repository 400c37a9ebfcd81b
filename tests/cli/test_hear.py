import json
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.evaluation.noise import engine_noise
from sayagain.result import Result
from sayagain_services.cli.output import print_result
from tests.support.forms import FORMS, save
from tests.support.microphone import run_until, with_microphone
from tests.support.takes import COMMANDS, VOCAB, spoken, try_file
from tests.support.tools import BIN, sayagain, user_env

CONTRACT = {
    "id",
    "file",
    "vocab",
    "version",
    "command",
    "best",
    "confidence",
    "reason",
    "start_s",
    "end_s",
    "snr_db",
    "votes",
}


@pytest.fixture
def env(trained_home):
    return user_env(trained_home.store.path)


def lines(done) -> list[dict]:
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_recognize_answers_for_every_file_in_order_and_fails_afterwards(either_env, tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    (tmp_path / "шасси.wav").write_bytes(try_file("gear up").read_bytes())
    files = ["notes.wav", ".//шасси.wav", os.fsdecode(b"gone\xff.wav"), "-"]
    stdin = try_file("flaps down").read_bytes()
    done = sayagain(
        "recognize",
        *files,
        "--vocab",
        VOCAB,
        "--json",
        "--voters",
        "hmm,dtw",
        env=either_env,
        cwd=tmp_path,
        stdin=stdin,
    )
    results = lines(done)
    assert [(r["file"], r["best"], r.get("error", {}).get("code")) for r in results] == [
        ("notes.wav", None, "not_audio"),
        (".//шасси.wav", "gear up", None),
        ("gone\\udcff.wav", None, "unreadable_file"),
        ("-", "flaps down", None),
    ]
    assert all(set(result) >= CONTRACT for result in results)
    assert set(results[1]["votes"]) == {"hmm", "dtw"}
    assert done.returncode == 1


def test_recognize_tells_a_person_what_is_wrong_with_the_input(env, tmp_path):
    speech = spoken(["gear up"])
    for name, samples in {"muted": 0 * speech, "quiet": speech / 300, "clipped\x1b[2J": speech * 30}.items():
        (tmp_path / name).write_bytes(to_wav(samples))
    done = sayagain(
        "recognize",
        try_file("gear up"),
        *(path.name for path in tmp_path.iterdir()),
        "--vocab",
        VOCAB,
        env=env,
        cwd=tmp_path,
    )
    assert done.returncode == 0
    assert ": gear up (" in done.stdout.splitlines()[0]
    assert "muted: rejected, no speech was heard" in done.stdout
    assert all(
        advice in done.stderr for advice in ("not muted", "raise the microphone", "lower the microphone")
    )
    assert "\x1b" not in done.stdout + done.stderr


def test_listen_hears_the_same_in_a_file_a_pipe_and_raw_pcm(either_env, tmp_path):
    samples = spoken(COMMANDS)
    (tmp_path / "flight.flac").write_bytes(save(samples, RATE_HZ, "FLAC"))
    heard = [
        lines(sayagain("listen", *args, "--vocab", VOCAB, "--json", env=either_env, stdin=stdin))
        for args, stdin in [
            ([tmp_path / "flight.flac"], b""),
            (["-"], FORMS["piped WAV, length unknown"]([samples])[0]),
            (["-", "--rate", RATE_HZ], to_pcm(samples)),
        ]
    ]
    file, pipe, raw = ([(r["best"], r["start_s"], r["emitted_s"]) for r in results] for results in heard)
    assert file == pipe == raw
    assert [(r["command"], r["expires_at"]) for r in heard[0]] == [(command, None) for command in COMMANDS]
    assert all(result["expires_at"] for result in heard[2])


@pytest.mark.parametrize("command", ["recognize", "listen"])
def test_a_file_reaches_the_outlets_only_when_the_user_asks(stack, command):
    mark, env = stack.mark(), stack.env | {"SAYAGAIN_MQTT_URL": "mqtt://127.0.0.1"}
    shown = sayagain(command, try_file("gear up"), "--vocab", VOCAB, env=env)
    assert ": gear up (" in shown.stdout
    assert "SAYAGAIN_MQTT_URL will not be used: add --act" in shown.stderr
    acted = sayagain(command, try_file("flaps down"), "--vocab", VOCAB, "--act", env=env)
    assert "no outlet is running" in acted.stderr
    assert [result.command for result in stack.results(mark)] == ["flaps down"]


def test_the_microphone_reaches_the_outlets_under_the_name_that_it_is_given(stack, tmp_path):
    mark, env = stack.mark(), with_microphone(stack.env, tmp_path, spoken(["gear up"]))
    run_until("s: gear up", f"sayagain listen --vocab {VOCAB} --name cabin", cwd=tmp_path, env=env)
    assert (stack.results(mark)[0].command, stack.results(mark)[0].stream) == ("gear up", "cabin")


def test_without_the_workers_nothing_pretends_to_act(env):
    listen = ("listen", try_file("gear up"), "--vocab", VOCAB)
    shown = sayagain(*listen, env=env | {"SAYAGAIN_WEBHOOK_URL": "http://127.0.0.1/hook"})
    assert "SAYAGAIN_WEBHOOK_URL will not be used without the workers" in shown.stderr
    refused = sayagain(*listen, "--act", env=env)
    assert (refused.returncode, refused.stdout, "sayagain run" in refused.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("outcome", "line"),
    [
        ({"command": "heading"}, 'heading degrees=270 (97%) from "turn two seven zero"'),
        ({"reason": "incomplete", "say_again": True}, "say again, the sentence broke off before its end"),
        (
            {"reason": "unknown_word"},
            'rejected, that is not one of the commands (closest: "turn two seven zero")',
        ),
    ],
)
def test_a_sentence_is_shown_with_its_slots(capsys, outcome, line):
    heard = Result(
        best="heading", confidence=0.97, slots={"degrees": "270"}, text="turn two seven zero", **outcome
    )
    print_result(heard, "a.wav", as_json=False)
    assert capsys.readouterr().out.startswith(f"a.wav: {line}")


def test_listen_refuses_raw_pcm_without_its_rate(env):
    done = sayagain("listen", "-", "--vocab", VOCAB, "--json", env=env, stdin=to_pcm(spoken(["gear up"])))
    assert (done.returncode, lines(done)[0]["error"]["code"]) == (1, "not_audio")
    assert "stated rate" in done.stderr


def test_listen_says_that_the_microphone_is_muted_and_ends_cleanly_on_ctrl_c(env, tmp_path):
    env = with_microphone(env, tmp_path, np.zeros((RATE_HZ, 2)))
    status, output = run_until("not muted", f"sayagain listen --vocab {VOCAB}", cwd=tmp_path, env=env)
    assert (status, "Traceback" in output) == (0, False)


def test_a_wrong_device_name_lists_the_right_ones(env, tmp_path):
    done = sayagain(
        "listen", "--vocab", VOCAB, "--device", "USB", env=with_microphone(env, tmp_path, np.zeros(9))
    )
    assert (done.returncode, "Inputs here: 0 Stand-in" in done.stderr) == (1, True)


def test_ctrl_c_stops_a_listen_whose_pipe_has_gone_quiet(env):
    command = [BIN / "sayagain", "listen", "-", "--vocab", VOCAB]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(FORMS["piped WAV, length unknown"]([spoken(["gear up"])])[0])
        process.stdin.flush()
        assert process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130


def test_help_loads_nothing_heavy():
    script = (
        "import atexit, sys; from sayagain_services.cli import main\n"
        "atexit.register(lambda: print({'numpy', 'rich', 'redis', 'msgspec'} & set(sys.modules))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    )
    assert "recognize" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.soak
def test_eight_hours_leave_memory_where_it_was_after_ten_minutes(env, tmp_path, record_property):
    minutes = 8 * 60
    samples = np.resize(spoken(COMMANDS, 4), 60 * RATE_HZ) + 0.2 * engine_noise(60, np.random.default_rng(0))
    (wav,) = FORMS["piped WAV, length unknown"]([samples])
    command, sizes = [BIN / "sayagain", "listen", "-", "--vocab", VOCAB, "--json"], []
    with (
        (tmp_path / "out").open("wb") as out,
        subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=out) as process,
    ):
        for minute in range(minutes):
            process.stdin.write(wav[44:] if minute else wav)
            sizes.append(psutil.Process(process.pid).memory_info().rss)
    record_property("resident bytes", (sizes[9], sizes[-1]))
    assert process.returncode == 0
    assert (tmp_path / "out").read_text().count('"best":"gear up"') >= 3 * minutes
    assert max(sizes[9:]) < 1.1 * sizes[9]
