import subprocess
import sys
import time
import unicodedata

import numpy as np
import pytest
from msgspec.structs import replace

from sayagain import expiry
from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.backend import NewTake
from sayagain.home import Home
from sayagain.settings import IGNORE
from sayagain.voters.table import CORE_VOTERS
from tests.support.takes import (
    COMMANDS,
    QUICK,
    VOCAB,
    contents,
    new_takes,
    quiet_home,
    refusal,
    spoken,
    try_file,
)

PCM = PcmFormat(RATE_HZ)
HISS = np.random.default_rng(0).normal(0, 0.01, RATE_HZ)


def test_a_fresh_take_of_each_command_is_recognized(trained_home):
    results = list(trained_home.recognize_all(VOCAB, map(try_file, COMMANDS)))
    assert [(r.command, r.file) for r in results] == [(c, str(try_file(c))) for c in COMMANDS]
    assert set(results[0].votes) == set(CORE_VOTERS)


def test_silence_is_a_result_and_not_an_error(trained_home):
    result = trained_home.recognize(VOCAB, to_wav(np.zeros(RATE_HZ)))
    assert (result.error, result.best, result.reason, result.warnings) == (
        None,
        None,
        "no_speech",
        ("muted",),
    )


@pytest.mark.parametrize(
    ("vocab", "audio", "code"),
    [(VOCAB, b"text", "not_audio"), ("galley", b"", "unknown_vocabulary"), ("a\udcff", b"", "bad_name")],
)
def test_what_cannot_be_recognized_is_an_error_in_the_result(trained_home, vocab, audio, code):
    result = trained_home.recognize(vocab, audio)
    assert result.command is None
    assert code.encode() in result.to_json()


def test_the_same_file_is_added_once(quick_home):
    enrollment = quick_home.enroll(VOCAB, new_takes(["gear up"], 4) * 2)
    assert (len(enrollment.added), enrollment.duplicates) == (1, 7)
    assert quick_home.enroll(VOCAB, new_takes(["gear up"], 4)).vocabulary == enrollment.vocabulary


@pytest.mark.parametrize(
    ("audio", "code"),
    [(to_wav(np.zeros(RATE_HZ)), "silent_take"), (to_wav(HISS), "silent_take"), (b"notes", "not_audio")],
    ids=["silence", "hiss", "text"],
)
def test_one_bad_take_is_named_and_none_is_added(quick_home, audio, code):
    before = contents(quick_home.store.path)
    error = refusal(
        quick_home.enroll, VOCAB, [*new_takes(["gear down"]), NewTake("gear up", audio, "take3.wav")]
    )
    assert (error.code, "take3.wav" in error.message) == (code, True)
    assert contents(quick_home.store.path) == before


def test_one_take_of_a_command_works_with_advice(quick_home):
    info = quick_home.enroll(VOCAB, new_takes(["autopilot off"], 1)).vocabulary
    assert quick_home.recognize(VOCAB, try_file("autopilot off")).best == "autopilot off"
    assert any("autopilot off" in advice for advice in info.advice)


def test_sounds_to_ignore_are_not_a_command(tmp_path):
    home = quiet_home(tmp_path)
    assert not home.enroll(VOCAB, [NewTake(IGNORE, to_wav(HISS))]).vocabulary.usable
    assert home.recognize(VOCAB, try_file("gear up")).error.code == "empty_vocabulary"


def test_names_stay_text_in_either_normal_form(tmp_path):
    home, vocab, names = (
        quiet_home(tmp_path),
        "Мой дом",
        dict(zip(COMMANDS, ["../й", "إلغاء", "<i>"], strict=True)),
    )
    home.configure(vocab, QUICK)
    home.enroll(vocab, [replace(take, command=names[take.command]) for take in new_takes(count=2)])
    vocab, command = (unicodedata.normalize("NFD", name) for name in (vocab, "../й"))
    assert [home.recognize(vocab, try_file(said)).best for said in COMMANDS] == list(names.values())
    home.remove(vocab, command)
    assert set(home.describe(vocab).commands) == {"إلغاء", "<i>"}


def test_without_waiting_a_new_command_is_usable_at_once_and_the_rest_is_left_for_later(home):
    later = []
    home = Home(home.store.path, finish_later=later.append)
    info = home.enroll(VOCAB, new_takes(["gear down"]), wait=False).vocabulary
    assert (info.usable, info.trained, later) == (True, False, [VOCAB])
    assert home.recognize(VOCAB, try_file("gear down")).best == "gear down"


def test_what_is_purged_leaves_the_disk_and_is_never_returned(quick_home):
    first, *others = quick_home.describe(VOCAB).commands["gear up"]
    audio = quick_home.take_audio(VOCAB, "gear up", first.id)
    quick_home.remove(VOCAB, "gear up", first.id, purge=True)
    assert audio == new_takes(["gear up"])[0].audio
    assert audio not in contents(quick_home.store.path).values()
    assert list(quick_home.describe(VOCAB).commands["gear up"]) == others
    for command in COMMANDS:
        assert quick_home.recognize(VOCAB, try_file(command)).best == command
        quiet_home(quick_home.store.path).remove(VOCAB, command)
        result = quick_home.recognize(VOCAB, try_file(command))
        assert command not in (result.best, result.runner_up, *result.votes.values())
    assert result.error.code == "empty_vocabulary"
    quick_home.remove(VOCAB)
    assert quick_home.vocabularies() == []


@pytest.mark.parametrize(
    ("names", "code"),
    [
        (["galley"], "unknown_vocabulary"),
        ([VOCAB, "eject"], "unknown_command"),
        ([VOCAB, ""], "bad_name"),
        ([VOCAB, "gear up", ""], "unknown_take"),
        ([VOCAB, None, "0123"], "unknown_take"),
    ],
)
def test_removing_what_is_not_there_removes_nothing(home, names, code):
    before = contents(home.store.path)
    assert refusal(home.remove, *names).code == code
    assert contents(home.store.path) == before


def test_listening_gives_the_same_results_however_the_bytes_come(trained_home):
    data = to_pcm(spoken(COMMANDS))
    whole = list(trained_home.listen(VOCAB, [data], PCM, live=False))
    pieces = (data[start : start + 333] for start in range(0, len(data), 333))
    assert [result.command for result in whole] == list(COMMANDS)
    assert list(trained_home.listen(VOCAB, pieces, PCM, live=False)) == whole


def test_an_empty_chunk_gives_the_result_before_any_more_audio_is_asked_for(trained_home):
    chunks = iter([to_pcm(spoken(["gear up"])[: -round(1.25 * RATE_HZ)]), b"", b"later"])
    assert next(trained_home.listen(VOCAB, chunks, PCM)).best == "gear up"
    assert next(chunks) == b"later"


def test_a_running_listen_follows_changes_made_elsewhere(quick_home):
    elsewhere = quiet_home(quick_home.store.path)

    def chunks():
        yield to_pcm(spoken(["gear up"]))
        elsewhere.remove(VOCAB, "gear up")
        yield to_pcm(spoken(["gear up"]))
        elsewhere.enroll(VOCAB, new_takes(["autopilot off"]), wait=False)
        yield to_pcm(spoken(["autopilot off"]))

    first, second, third, *rest = quick_home.listen(VOCAB, chunks(), PCM, live=False)
    assert (first.best, third.best) == ("gear up", "autopilot off")
    assert "gear up" not in [result.best for result in (second, *rest)]
    assert first.version < second.version < third.version
    assert not any(result.command for result in rest)


@pytest.mark.parametrize(("live", "command", "reason"), [(True, None, "expired"), (False, "gear up", None)])
def test_a_live_command_that_waited_in_a_backlog_expires(trained_home, monkeypatch, live, command, reason):
    clock = [1000.0]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    results = trained_home.listen(
        VOCAB, [to_pcm(spoken([c])) for c in ("flaps down", "gear up")], PCM, live=live
    )
    first = next(results)
    clock[0] += 60
    late = next(results)
    assert (first.command, first.expires_at) == (
        "flaps down",
        1000 + expiry.LIVE_DEADLINE_S if live else None,
    )
    assert (late.command, late.best, late.reason) == (command, "gear up", reason)


def test_importing_is_light_and_recognizing_loads_no_training_code(trained_home):
    script = (
        "import sys, sayagain; assert 'numpy' not in sys.modules\n"
        "home = sayagain.Home(sys.argv[1]); assert not {'av', 'numba'} & set(sys.modules)\n"
        "assert home.recognize(*sys.argv[2:]).best == 'gear up'\n"
        "assert not {'jax', 'sklearn', 'hmmlearn', 'matplotlib', 'redis'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script, trained_home.store.path, VOCAB, try_file("gear up")], check=True
    )
