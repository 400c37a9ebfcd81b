import io
import socket
import struct
import subprocess

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from sayagain.audio.container import open_track, plain_wav
from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.errors import SayagainError
from tests.support.forms import FORMS, LOSSLESS, save
from tests.support.takes import refusal, try_file
from tests.support.tools import require

SPEECH = soundfile.read(try_file("gear up"), dtype="float32")[0]


@pytest.mark.parametrize("form", LOSSLESS)
def test_a_lossless_form_gives_the_very_samples(form):
    (data,) = FORMS[form]([SPEECH])
    np.testing.assert_allclose(decode(data).samples, SPEECH, atol=1e-4)


@pytest.mark.parametrize("form", [form for form in FORMS if form not in LOSSLESS])
def test_any_other_form_gives_the_same_waveform_in_the_same_place(form):
    (data,) = FORMS[form]([SPEECH])
    samples = decode(data).samples
    likeness = signal.correlate(samples, SPEECH) / np.linalg.norm(samples) / np.linalg.norm(SPEECH)
    assert samples.dtype == np.float32
    assert np.abs(samples).max() < 1.5
    assert likeness.max() > 0.9
    assert abs(likeness.argmax() - (len(SPEECH) - 1)) < 0.03 * RATE_HZ


@given(st.integers(8_000, 192_000))
def test_a_tone_keeps_its_pitch_and_level_at_any_rate(rate_hz):
    audio = decode(to_wav(0.5 * np.sin(2 * np.pi * 1000 * np.arange(rate_hz // 10) / rate_hz), rate_hz))
    expected = 0.5 * np.sin(2 * np.pi * 1000 * np.arange(len(audio.samples)) / RATE_HZ)
    assert audio.bandwidth_hz == min(rate_hz // 2, 8_000)
    assert len(audio.samples) == pytest.approx(RATE_HZ / 10, abs=2)
    np.testing.assert_allclose(audio.samples[200:-200], expected[200:-200], atol=5e-3)


def test_digital_silence_stays_exactly_zero():
    assert not decode(to_wav(np.pad(SPEECH, 800))).samples[:800].any()


def test_a_named_channel_is_the_reference_and_stays_out_of_the_speech():
    roar = np.random.default_rng(0).uniform(-0.9, 0.9, len(SPEECH))
    roar -= roar.mean()
    audio = decode(to_wav(np.stack([roar, SPEECH], axis=1)), noise_channel=0)
    np.testing.assert_allclose(audio.samples, SPEECH, atol=1e-4)
    np.testing.assert_allclose(audio.reference, roar, atol=1e-4)


@pytest.mark.parametrize(("channels", "noise_channel"), [(1, 0), (2, 2), (2, -1)])
def test_a_reference_needs_a_channel_of_its_own(channels, noise_channel):
    assert (
        refusal(decode, to_wav(np.zeros((100, channels))), noise_channel=noise_channel).code == "bad_channel"
    )


def test_samples_that_are_not_numbers_do_not_spoil_the_rest():
    samples, buffer = SPEECH.copy(), io.BytesIO()
    samples[10:13] = np.nan, np.inf, -np.inf
    soundfile.write(buffer, samples, RATE_HZ, "FLOAT", format="WAV")
    np.testing.assert_allclose(decode(buffer.getvalue()).samples[13:], SPEECH[13:], atol=1e-4)


@pytest.mark.parametrize("form", ["WAV", "FLAC"])
def test_a_recording_that_was_cut_off_gives_what_there_is(form):
    samples = decode(save(SPEECH, RATE_HZ, form)[:-1001]).samples
    assert len(samples) > len(SPEECH) / 2
    np.testing.assert_allclose(samples, SPEECH[: len(samples)], atol=1e-4)


def test_a_title_in_a_legacy_encoding_is_no_obstacle():
    wav, title = to_wav(SPEECH), b"INFOINAM\x06\0\0\0" + "шасси\0".encode("cp1251")
    tagged = wav[:36] + b"LIST" + len(title).to_bytes(4, "little") + title + wav[36:]
    np.testing.assert_allclose(decode(tagged).samples, SPEECH, atol=1e-4)


def test_cover_art_and_video_are_passed_over(tmp_path):
    video = ["-f", "lavfi", "-i", "color=size=64x64:duration=1", "-i", try_file("gear up"), "-c:v", "mpeg4"]
    subprocess.run([require("ffmpeg"), "-v", "error", *video, "-c:a", "alac", tmp_path / "a.mov"], check=True)
    np.testing.assert_allclose(decode(tmp_path / "a.mov").samples, SPEECH, atol=1e-4)


def test_content_decides_the_format_and_not_the_name(tmp_path):
    (tmp_path / "http:%d.mp3").write_bytes(save(SPEECH, RATE_HZ, "FLAC"))
    np.testing.assert_allclose(decode(tmp_path / "http:%d.mp3").samples, SPEECH, atol=1e-4)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "empty_audio"),
        (to_wav(np.zeros(0)), "empty_audio"),
        (b"gear up, five takes\n", "not_audio"),
        (to_wav(SPEECH)[:20], "not_audio"),
        (to_pcm(SPEECH), "not_audio"),
        (to_wav(np.zeros(100), 4_000), "unsupported_audio"),
        (to_wav(np.zeros(100), 384_000), "unsupported_audio"),
        (to_wav(np.zeros((100, 9))), "unsupported_audio"),
    ],
    ids=["empty", "header only", "text", "half a header", "raw PCM", "slow", "fast", "nine channels"],
)
def test_bad_input_is_refused_by_name(data, code):
    error = refusal(decode, data, name="take3.wav")
    assert (error.code, "take3.wav" in error.message) == (code, True)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert (
        refusal(decode, tmp_path / "nothing.wav").code == refusal(decode, tmp_path).code == "unreadable_file"
    )


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile secret.wav\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:1,\nsecret.wav\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:1,\nhttp://127.0.0.1:{port}/a.wav\n#EXT-X-ENDLIST\n",
    ],
    ids=["concat", "HLS file", "HLS URL"],
)
def test_a_playlist_opens_no_other_file_and_no_url(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.wav").write_bytes(to_wav(SPEECH))
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / "list.m3u8").write_text(playlist.format(port=server.getsockname()[1]))
        assert refusal(decode, tmp_path / "list.m3u8").code == "not_audio"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("form", ["WAV float", "RF64", "FLAC", "AIFF", "MP3", "Opus", "M4A", "WebM"])
def test_a_damaged_file_gives_finite_audio_or_a_refusal(form):
    (whole,) = FORMS[form]([SPEECH[4000:8000]])
    places = st.integers(0, 100) | st.integers(0, len(whole) - 1)

    @given(st.dictionaries(places, st.integers(0, 255), max_size=6), st.integers(0, len(whole)))
    def check(damage, lost):
        data = bytearray(whole)
        for place, byte in damage.items():
            data[place] = byte
        try:
            samples = decode(bytes(data[: len(whole) - lost])).samples
        except SayagainError:
            return
        assert np.isfinite(samples).all()

    check()


def test_raw_pcm_of_real_speech_is_never_guessed_at(corpus):
    for _, samples in corpus.speaker().clips():
        assert refusal(decode, to_pcm(samples)).code == "not_audio"


def test_a_wav_of_64_bit_integers_is_read():
    samples = np.array([[0.5, 0.5], [-0.25, -0.25]] * 400)
    data = (samples * 2.0**63).astype("<i8").tobytes()
    header = struct.pack(
        "<4sI4s4sIHHIIHH", b"RIFF", 36 + len(data), b"WAVE", b"fmt ", 16, 1, 2, 16_000, 256_000, 16, 64
    )
    audio = decode(header + struct.pack("<4sI", b"data", len(data)) + data)
    assert np.ptp(audio.samples - samples[:, 0]) == 0


@given(st.integers(1, 2), st.sampled_from([8_000, 16_000, 44_100]), st.integers(1, 3_000))
def test_a_plain_wav_gives_what_ffmpeg_gives(channels, rate_hz, n_samples):
    data = to_wav(np.random.default_rng(n_samples).uniform(-1, 1, (n_samples, channels)), rate_hz)
    with open_track(io.BytesIO(data), "the audio") as track:
        np.testing.assert_array_equal(next(plain_wav(data).blocks), np.concatenate(list(track.blocks)))
    assert plain_wav(data[:-1]) is None
