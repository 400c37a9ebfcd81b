"""The whole recognizer on one real speaker: accuracy floors, and the faults of other engines."""

from itertools import pairwise

import numpy as np
import pytest

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.live import Segmenter
from sayagain.engine import Engine
from sayagain.evaluation.noise import FRAME, band_power, in_noise, speech_power
from sayagain.training import train
from tests.support import conditions
from tests.support.corpus import load
from tests.support.real import COMMANDS, SPEAKER, quick_engine, real_engine, real_model, takes_of

LEVEL = 0.05


@pytest.fixture(scope="module")
def speaker(corpus):
    return corpus.speaker(SPEAKER)


@pytest.fixture(scope="module")
def engine(corpus):
    return real_engine(corpus)


def word(speaker, name, take=5):
    """A take at LEVEL, trimmed to its speech."""
    samples = load(speaker.takes[name][take])
    power = band_power(samples)
    active = np.flatnonzero(power > power.max() / 300)
    return samples[active[0] * FRAME : (active[-1] + 1) * FRAME] * LEVEL / np.sqrt(speech_power(samples))


def scene(seconds, *sounds, noise_db=-30):
    """Hiss, with each (start in seconds, samples) laid over it."""
    samples = np.random.default_rng(0).normal(
        0, 1.6 * LEVEL * 10 ** (noise_db / 20), round(seconds * RATE_HZ)
    )
    for start_s, sound in sounds:
        samples[round(start_s * RATE_HZ) :][: len(sound)] += sound
    return samples


def listen(engine, samples):
    return [
        engine.judge(one)
        for one in Segmenter(engine.manifest.endpoint).feed(Audio(samples.astype(np.float32)))
    ]


def share(engine, speaker, snr_db, is_good):
    return np.mean([is_good(engine.recognize(Audio(clip)), name) for name, clip in speaker.clips(snr_db)])


@pytest.mark.parametrize(("snr_db", "named", "acted_on"), [(None, 0.98, 0.95), (6, 0.95, 0.8)])
def test_accuracy_floor(engine, speaker, snr_db, named, acted_on):
    own = speaker.only(COMMANDS)
    assert share(engine, own, snr_db, lambda result, name: result.best == name) >= named
    assert share(engine, own, snr_db, lambda result, name: result.command == name) >= acted_on


@pytest.mark.parametrize("commands", [COMMANDS, COMMANDS[:1]], ids=len)
@pytest.mark.parametrize("snr_db", [None, 6])
def test_other_words_are_rejected(corpus, speaker, commands, snr_db):
    engine = real_engine(corpus, commands)
    others = speaker.only(name for name in speaker.commands if name not in commands)
    assert share(engine, others, snr_db, lambda result, _: result.command is not None) <= 0.04
    assert share(engine, speaker.only(commands), None, lambda result, name: result.command == name) >= 0.95


@pytest.mark.parametrize("change", [*conditions.OF_THE_SPEECH, *conditions.OF_THE_CHANNEL])
def test_commands_are_accepted_through_another_channel(engine, speaker, change):
    rng, accepted = np.random.default_rng(0), []
    for name, path in speaker.only(COMMANDS).tests():
        samples = conditions.OF_THE_SPEECH.get(change, lambda samples, _: samples)(load(path), rng)
        samples = in_noise(samples, speaker.corpus.noise("street"), 18, rng)
        samples = conditions.OF_THE_CHANNEL.get(change, lambda samples, _: samples)(samples, rng)
        accepted.append(engine.recognize(Audio(np.float32(samples))).command == name)
    assert np.mean(accepted) >= (0.75 if change == "clipped" else 0.85)


@pytest.mark.parametrize("gap_s", [0, 0.1, 0.6, 2])
def test_a_command_beside_another_word_is_rejected(engine, speaker, gap_s):
    others = [name for name in speaker.commands if name not in COMMANDS]
    reasons = []
    for index, name in enumerate(COMMANDS):
        pair = [word(speaker, name), word(speaker, others[index])][:: (-1) ** index]
        result = engine.recognize(Audio(np.float32(scene(5, (0.5, conditions.joined(*pair, gap_s))))))
        assert result.command is None
        reasons.append(result.reason)
    # The rest are unknown words, as two that run together may well be.
    assert np.isin(reasons, ["extra_speech", "too_long"]).mean() >= (0.75 if gap_s else 0.65)


def test_a_quieter_talker_is_no_extra_speech(corpus, engine, speaker):
    talk = load(corpus.talk[0])[: 3 * RATE_HZ]
    talk = talk * LEVEL / np.sqrt(speech_power(talk)) / 6
    clips = {name: Audio(np.float32(scene(3, (0, talk), (1, word(speaker, name))))) for name in COMMANDS}
    assert np.mean([engine.recognize(clip).command == name for name, clip in clips.items()]) >= 0.9


@pytest.mark.parametrize("gap_s", [0.1, 0.2, 0.3, 0.45])
def test_of_two_commands_in_a_row_neither_vanishes(engine, speaker, gap_s):
    for first, second in pairwise(COMMANDS):
        one, other = word(speaker, first), word(speaker, second)
        second_s = 1 + len(one) / RATE_HZ + gap_s
        results = listen(engine, scene(5, (1, one), (second_s, other), noise_db=-20))
        for name, middle_s in (
            (first, 1 + len(one) / RATE_HZ / 2),
            (second, second_s + len(other) / RATE_HZ / 2),
        ):
            assert [r.command in (name, None) for r in results if r.start_s < middle_s < r.end_s] == [True]


@pytest.mark.parametrize("number", [2, 4, SPEAKER])
def test_a_pause_that_was_taught_in_one_take_is_waited_for(corpus, number):
    speaker = corpus.speaker(number)

    def phrase(second, take):
        pause = np.zeros(round((0.45 if take == 0 else 0.05) * RATE_HZ))
        return scene(4, (1, np.r_[word(speaker, "move", take), pause, word(speaker, second, take)]))

    takes = {name: [Audio(np.float32(phrase(name, take))) for take in range(5)] for name in ("left", "right")}
    (result,) = listen(quick_engine(takes), phrase("right", 0))
    assert (result.best, result.confidence > 0.7) == ("right", True)


def test_a_new_take_or_command_harms_no_other_while_it_is_learned(corpus, speaker):
    own, model = speaker.only(COMMANDS), real_model(corpus, COMMANDS)
    takes = takes_of(speaker.only([*COMMANDS, "zoom in"]))
    takes[COMMANDS[0]].append(Audio(load(speaker.takes[COMMANDS[0]][9])))
    meanwhile = Engine(train("real", "", takes, model.manifest.settings, previous=model, thorough=False))
    before, after = (share(e, own, 6, lambda r, name: r.command == name) for e in (Engine(model), meanwhile))
    assert after >= before - 0.02
    assert share(meanwhile, speaker.only(["zoom in"]), None, lambda r, name: r.command == name) >= 0.8


def test_takes_recorded_in_noise_work(corpus, speaker):
    rng, own = np.random.default_rng(0), speaker.only(COMMANDS)
    hiss = rng.standard_normal(5 * RATE_HZ)
    takes = {
        name: [Audio(in_noise(a.samples, hiss, 15, rng)) for a in t] for name, t in takes_of(own).items()
    }
    engine = quick_engine(takes)
    for snr_db in (None, 15):
        assert share(engine, own, snr_db, lambda result, name: result.best == name) >= 0.95


def test_one_take_of_each_command_works(speaker):
    engine = quick_engine(takes_of(speaker.only(COMMANDS), 1))
    assert share(engine, speaker.only(COMMANDS), None, lambda result, name: result.best == name) >= 0.9
    assert '"stop" has 1 take: record 3 or more, best 5' in engine.manifest.advice


def test_a_command_as_the_stream_opens_is_heard_whole(engine, speaker):
    for name in COMMANDS:
        (utterance,) = Segmenter(engine.manifest.endpoint).feed(
            Audio(np.float32(scene(2, (0, word(speaker, name)))))
        )
        assert (engine.judge(utterance).command, utterance.heard.offset_s) == (name, 0)


@pytest.mark.parametrize("name", ["backward", "cancel", "enter", "open"])
def test_a_quiet_last_syllable_is_kept(engine, speaker, name):
    sound = word(speaker, name)
    sound[len(sound) * 2 // 3 :] *= 0.25
    (result,) = listen(engine, scene(3, (1, sound)))
    assert (result.command, result.end_s) == (name, pytest.approx(1 + len(sound) / RATE_HZ, abs=0.12))


@pytest.mark.parametrize(("taught_s", "said_s"), [(0.1, 0.3), (0.5, 0.6)])
def test_a_pause_inside_a_command_does_not_split_it(speaker, taught_s, said_s):
    def phrase(second, take, pause_s):
        return np.concatenate(
            [word(speaker, "move", take), np.zeros(round(pause_s * RATE_HZ)), word(speaker, second, take)]
        )

    takes = {
        second: [
            Audio(scene(3, (0.5, phrase(second, take, taught_s))).astype(np.float32)) for take in range(5)
        ]
        for second in ("left", "right")
    }
    (result,) = listen(quick_engine(takes), scene(5, (1, phrase("right", 6, said_s))))
    assert result.best == "right"


@pytest.mark.parametrize("name", ["no", "stop"])
def test_a_short_word_is_answered_promptly(engine, speaker, name):
    sound = word(speaker, name)
    (result,) = listen(engine, scene(6, (2, sound), noise_db=-15))
    assert result.command == name
    assert result.emitted_s - (2 + len(sound) / RATE_HZ) < 0.5  # The stream's time, not the clock's.


@pytest.mark.parametrize("kind", ["hum", "siren", "louder"])
def test_a_lasting_noise_does_not_hold_the_detector_open(engine, speaker, kind):
    time_s = np.arange(9 * RATE_HZ) / RATE_HZ
    noise = {
        "hum": sum(np.sin(2 * np.pi * 50 * k * time_s) / k for k in range(1, 12)) * LEVEL,
        "siren": np.sin(2 * np.pi * 900 * time_s + 600 * np.sin(np.pi * time_s)) * LEVEL / 3,
        "louder": scene(9, noise_db=-15),
    }[kind]
    results = listen(engine, scene(11, (2, noise), (7, word(speaker, "close")), noise_db=-35))
    assert [(r.command, r.emitted_s < 8.5) for r in results if r.command] == [("close", True)]


def test_clicks_knocks_and_music_are_no_commands(engine):
    rng, time_s = np.random.default_rng(1), np.arange(RATE_HZ // 2) / RATE_HZ

    def note(hz, decay):
        return (
            sum(np.sin(2 * np.pi * hz * k * time_s) / k for k in range(1, 8))
            * np.exp(-decay * time_s)
            * LEVEL
        )

    clicks = [(at, rng.normal(0, 0.5, 40)) for at in range(1, 10)]
    knocks = [(at + gap, 4 * note(rng.uniform(90, 300), 40)) for at in range(10, 20) for gap in (0, 0.2)]
    beats = 21 + np.cumsum(rng.choice([0.25, 0.25, 0.5, 1], 50))
    tune = [(at, note(130 * 2 ** (rng.integers(20) / 12), 5)) for at in beats]
    results = listen(engine, scene(60, *clicks, *knocks, *tune))
    assert len(results) > 10
    assert not any(result.command for result in results)


def test_people_talking_give_no_commands(corpus, engine):
    results = listen(engine, np.concatenate([load(path) for path in corpus.talk[:15]]))
    assert not any(result.command for result in results)
    assert sum(result.say_again for result in results) <= len(results) / 25


def test_releasing_push_to_talk_answers_at_once(engine, speaker):
    sound, segmenter = word(speaker, "open"), Segmenter(engine.manifest.endpoint)
    samples = scene(0.55 + len(sound) / RATE_HZ, (0.5, sound)).astype(np.float32)
    assert segmenter.feed(Audio(samples)) == []
    assert [engine.judge(one).command for one in segmenter.flush()] == ["open"]


@pytest.mark.parametrize(("gain", "warning"), [(0.004, "quiet"), (20, "clipped"), (0, "muted")])
def test_a_bad_microphone_is_named(engine, speaker, gain, warning):
    samples = np.round(np.clip(gain * scene(7, (1, word(speaker, "open"))), -1, 1) * 32767) / 32768
    assert warning in {name for result in listen(engine, samples) for name in result.warnings}


def test_a_swell_of_the_noise_is_reported_unscored_and_a_word_in_that_noise_is_scored(engine, speaker):
    boiler = speaker.corpus.noise("boiler")
    samples = boiler * LEVEL / np.sqrt(band_power(boiler).mean()) / 2
    swells = listen(engine, samples)
    unscored = [result for result in swells if result.reason == "no_speech"]
    assert 0 < len(unscored) < len(swells)
    assert all(result.start_s < result.end_s and not result.votes for result in unscored)
    for name in COMMANDS[:5]:
        mixed, sound = samples[: 5 * RATE_HZ].copy(), word(speaker, name)
        mixed[3 * RATE_HZ :][: len(sound)] += sound
        assert name in [result.best for result in listen(engine, mixed)]
