"""Takes as people record them."""

import itertools

import numpy as np
import pytest
import soxr
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from sayagain.demo import SENTENCES
from sayagain.evaluation.noise import engine_noise
from sayagain.settings import IGNORE
from sayagain.vocabulary.bursts import Bursts
from sayagain.vocabulary.inspection import inspect
from tests.support.corpus import load
from tests.support.takes import QUICK, VOCAB, new_takes, noisy, quiet_home, refusal, take_files, try_file


def speech(file):
    """With no silence round it."""
    audio = decode(file)
    steps = Bursts.of(audio).whole
    return audio.samples[steps.start * 320 : steps.stop * 320]


def joined(pieces, pauses_s):
    gaps = (np.zeros(round(pause_s * RATE_HZ)) for pause_s in itertools.cycle(pauses_s))
    samples = np.concatenate([np.zeros(8000), *(part for piece in pieces for part in (piece, next(gaps)))])
    return (samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))).astype(np.float32)


def said(command):
    return [speech(file) for file in take_files(command)]


@pytest.mark.parametrize("pause_s", [0.35, 1.5])
def test_a_file_of_repetitions_gives_a_take_for_each(quick_home, pause_s):
    take = NewTake("autopilot off", to_wav(joined(said("autopilot off"), [pause_s])), "all.wav")
    enrollment = quick_home.enroll(VOCAB, [take], wait=False)
    assert [new.name for new in enrollment.added] == [f"all.wav ({number})" for number in range(1, 6)]
    assert "5 times" in enrollment.notes[0]
    assert quick_home.recognize(VOCAB, try_file("autopilot off")).command == "autopilot off"
    assert quick_home.enroll(VOCAB, [take], wait=False).duplicates == 5


def test_repetitions_keep_the_bandwidth_and_the_noise_reference_of_their_file():
    samples = joined(said("gear up")[:3], [1.0])
    pieces = inspect(Audio(samples, 4000, np.full_like(samples, 1e-4)), "gear up").repetitions
    assert [decode(piece, 1).bandwidth_hz for piece in pieces] == [4000] * 3


@pytest.mark.parametrize("name", ["go", "gear up landing lights"])
def test_a_command_with_a_pause_in_it_is_cut_only_between_its_repetitions(name):
    halves = [half for pair in zip(said("gear up"), said("landing lights"), strict=True) for half in pair]
    once = inspect(Audio(joined(halves[:2], [0.45])), name)
    assert (once.repetitions, once.remark) == ((), None)
    assert len(inspect(Audio(joined(halves, [0.45, 1.2])), name).repetitions) == 5


def test_a_name_that_repeats_a_word_is_not_cut_into_its_words():
    assert not inspect(Audio(joined(said("gear up")[:3], [0.6])), "zero zero zero").repetitions


def test_whole_sentences_are_split_only_if_they_are_repeated():
    for folder in SENTENCES.glob("*/"):
        found = inspect(decode(folder / "1.flac"), folder.name)
        assert (found.has_speech, found.repetitions, found.remark) == (True, (), None)
    thrice = joined([speech(folder / "1.flac")] * 3, [1.0])
    assert len(inspect(Audio(thrice), folder.name).repetitions) == 3


def test_a_take_that_is_too_long_to_learn_gets_a_note(quick_home):
    talk = joined([said(command)[0] for command in ("gear down", "autopilot off", "landing lights")], [5.0])
    (note,) = quick_home.enroll(VOCAB, [NewTake("go", to_wav(talk), "long.wav")], wait=False).notes
    assert note.startswith("long.wav has sounds spread over")


@pytest.mark.parametrize("seconds", [1, 3])
def test_noise_that_swells_is_no_take_and_speech_in_noise_is(tmp_path, seconds):
    noise = engine_noise(seconds, np.random.default_rng(seconds))
    swell = 1 + 0.35 * np.sin(np.arange(len(noise)) * 2 * np.pi * 1.5 / RATE_HZ)
    take = NewTake("gear up", to_wav(0.3 * noise * swell / np.abs(noise).max()))
    assert refusal(quiet_home(tmp_path).enroll, VOCAB, [take]).code == "silent_take"
    assert inspect(Audio(noisy("gear up", 9, seconds)), "gear up").has_speech


def test_real_noise_alone_is_seldom_a_take(corpus):
    clips = [min(folder.iterdir()) for folder in sorted((corpus.root / "noise").iterdir())]
    assert sum(inspect(Audio(load(file)[: 2 * RATE_HZ]), "stop").has_speech for file in clips) <= 1


def test_a_narrow_sound_to_ignore_leaves_the_vocabulary_its_bandwidth(quick_home):
    narrow = to_wav(soxr.resample(decode(try_file("flaps up")).samples, RATE_HZ, 8000), 8000)
    before = quick_home.store.manifest(VOCAB).endpoint.bandwidth_hz
    quick_home.enroll(VOCAB, [NewTake(IGNORE, narrow)], wait=False)
    assert quick_home.store.manifest(VOCAB).endpoint.bandwidth_hz == before > 4000


def marks_after(home, takes):
    home.configure(VOCAB, QUICK)
    for take in takes:
        home.enroll(VOCAB, [replace(take, command="left")], wait=False)
    return quiet_home(home.store.path).describe(VOCAB).commands["left"]


def test_the_odd_take_is_marked_though_it_came_second_and_the_mark_goes_when_it_is_moved(tmp_path):
    home, (first, *others) = quiet_home(tmp_path), new_takes(["gear up"], 3)
    takes = marks_after(home, [first, *new_takes(["landing lights"], 1), *others])
    assert [take.odd is not None for take in takes] == [False, True, False, False]
    commands = home.move_take(VOCAB, "left", takes[1].id, "lights", wait=False).commands
    assert [[take.odd for take in own] for own in commands.values()] == [[None] * 3, [None]]


def test_the_odd_take_is_marked_in_real_speech(corpus, tmp_path):
    folder = corpus.root / "commands" / "arabic" / "s01"
    files = [folder / f"{name}.flac" for name in ("left/01", "up/01", "left/02", "left/03")]
    takes = marks_after(quiet_home(tmp_path), [NewTake("", file.read_bytes()) for file in files])
    assert [take.odd is not None for take in takes] == [False, True, False, False]


def test_adding_a_take_decodes_and_writes_only_that_take(quick_home, monkeypatch):
    def stored():
        return {file: file.stat().st_mtime_ns for file in quick_home.store.path.rglob("*.flac")}

    quick_home.keeper.recordings(quick_home.store.read(VOCAB))
    before = stored()
    monkeypatch.delattr("sayagain.vocabulary.sounds.decode")
    assert quick_home.enroll(VOCAB, new_takes(["gear up"], 4)[3:]).vocabulary.trained
    assert len(stored().items() - before.items()) == 1
