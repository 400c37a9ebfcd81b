import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.spectrum import VOICE_BAND, mel_power
from sayagain.endpoint.clip import cut
from sayagain.endpoint.salience import best_run
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.engine import Engine
from sayagain.evaluation.noise import engine_noise
from tests.support.conditions import paced
from tests.support.takes import COMMANDS, VOCAB, noisy, try_file

EAR = EndpointConfig(longest_s=0.9)


@pytest.fixture(scope="module")
def engine(trained_home):
    return Engine(trained_home.store.model(VOCAB))


def trimmed(command):
    samples = decode(try_file(command)).samples
    loud = np.flatnonzero(np.abs(samples) > 0.04 * np.abs(samples).max())
    return samples[loud[0] : loud[-1]]


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=25))
def test_best_run_has_the_greatest_sum(gains):
    start, end = best_run(np.float32(gains))
    assert sum(gains[start:end]) == max(sum(gains[a:b]) for b in range(len(gains) + 1) for a in range(b + 1))


@pytest.mark.parametrize("detector", ["likelihood", "double_threshold", "entropy"])
@pytest.mark.parametrize("denoiser", ["none", "wiener", "wavelet"])
def test_the_word_is_found_in_an_engine(detector, denoiser):
    word = trimmed("gear up")
    samples = 0.1 * engine_noise(4, np.random.default_rng(0))
    samples[2 * RATE_HZ :][: len(word)] += word
    heard = cut(Audio(samples), EndpointConfig(detector, denoiser, 0.9)).heard
    assert (heard.start_s, heard.end_s) == pytest.approx((2, 2 + len(word) / RATE_HZ), abs=0.15)


@pytest.mark.parametrize("snr_db", [0, 6, 12])
def test_the_snr_is_measured(snr_db):
    assert cut(Audio(noisy("gear up", snr_db)), EAR).heard.snr_db == pytest.approx(snr_db, abs=3)


@pytest.mark.parametrize("padding", [0, 100, RATE_HZ, 20 * RATE_HZ])
@pytest.mark.parametrize("gain", [1, 0.003])
def test_trimmed_padded_and_faint_clips_are_recognized(engine, padding, gain):
    clips = [Audio(np.pad(trimmed(command) * np.float32(gain), padding)) for command in COMMANDS]
    assert tuple(engine.recognize(clip).command for clip in clips) == COMMANDS


def test_silence_and_hiss_are_no_speech(engine):
    silence = engine.recognize(Audio(np.zeros(RATE_HZ, np.float32)))
    assert (silence.best, silence.reason, silence.warnings) == (None, "no_speech", ("muted",))
    hiss = engine.recognize(Audio(np.random.default_rng(0).normal(0, 0.01, RATE_HZ).astype(np.float32)))
    assert (hiss.command, hiss.reason, hiss.confidence) == (None, "no_speech", 0)


def test_a_sentence_is_too_long(engine):
    samples = np.concatenate([trimmed(command) for command in COMMANDS * 2])
    assert engine.recognize(Audio(np.pad(samples, RATE_HZ))).reason == "too_long"


@given(
    st.integers(0, 9000),
    st.sampled_from([0, 1e-9, 1e-3, 1]),
    st.integers(0, 9),
    st.sampled_from([4000, 8000]),
)
def test_any_scrap_of_audio_gets_a_rejection(engine, length, size, seed, bandwidth_hz):
    rng = np.random.default_rng(seed)
    samples = size * rng.uniform(-1, 1, length) * (np.arange(length) > rng.integers(length + 1))
    result = engine.recognize(Audio(samples.astype(np.float32), bandwidth_hz))
    assert (result.command, bool(result.reason)) == (None, True)
    assert 0 <= result.confidence < 1


def test_a_second_microphone_supplies_the_noise_during_the_word():
    word, noise = trimmed("gear up"), 0.1 * engine_noise(3, np.random.default_rng(0))
    during = slice(RATE_HZ, RATE_HZ + len(word))
    noise[during] *= 4
    samples = noise.copy()
    samples[during] += word
    one, two, unplugged = (
        (mel_power(cut(Audio(samples, reference=reference), EAR).noise) @ VOICE_BAND).mean()
        for reference in (None, 0.1 * noise, 0 * noise)
    )
    assert one == unplugged < two / 5
    assert two == pytest.approx((mel_power(noise[during]) @ VOICE_BAND).mean(), rel=0.4)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_level_of_clipped_speech_is_that_of_its_restored_peaks(command):
    samples = np.pad(trimmed(command), RATE_HZ)
    utterance = cut(Audio((10 * samples / np.abs(samples).max()).clip(-1, 1)), EAR)
    loudest = np.convolve(mel_power(utterance.samples) @ VOICE_BAND, np.ones(20) / 20).max()
    assert (utterance.heard.warnings, utterance.level) == (("clipped",), pytest.approx(loudest, rel=0.15))


def test_a_talker_round_the_command_counts_as_noise_and_a_slow_command_does_not():
    def noise_power(samples):
        hiss = np.random.default_rng(0).normal(0, 1e-3, len(samples))
        return np.square(cut(Audio(np.float32(samples + hiss)), EAR).noise).mean()

    word = trimmed("gear up")
    talk = 0.45 * np.concatenate([trimmed("flaps down"), word[::-1], trimmed("landing lights")])
    talk[len(trimmed("flaps down")) :][: len(word)] += word
    assert noise_power(np.pad(talk, RATE_HZ)) > 0.02 * np.square(word).mean()
    assert noise_power(np.pad(paced(word, 0.5), RATE_HZ)) == pytest.approx(1e-6, rel=0.3)
