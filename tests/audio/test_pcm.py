import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.decode import decode
from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from tests.support.takes import try_file

SPEECH = decode(try_file("gear up")).samples


def decode_all(chunks, pcm: PcmFormat) -> np.ndarray:
    """(1, n_samples), or (2, n_samples) with the reference."""
    decoder = PcmDecoder(pcm)
    pieces = [*map(decoder.feed, chunks), decoder.flush()]
    return np.hstack([[p.samples] if p.reference is None else [p.samples, p.reference] for p in pieces])


@given(
    st.sampled_from([8_000, 16_000, 22_050, 44_100, 48_000]),
    st.sampled_from([(1, None), (2, None), (2, 1), (3, 0)]),
    st.lists(st.integers(0, 24_000), max_size=30),
)
def test_chunk_sizes_change_nothing(rate_hz, layout, cuts):
    pcm = PcmFormat(rate_hz, *layout)
    data = to_pcm(np.random.default_rng(0).normal(0, 0.1, 12_000))
    chunks = [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(data)])]
    np.testing.assert_array_equal(decode_all(chunks, pcm), decode_all([data], pcm))


@pytest.mark.parametrize("rate_hz", [8_000, 16_000, 44_100])
def test_a_stream_gives_what_the_same_file_gives(rate_hz):
    (streamed,) = decode_all([to_pcm(SPEECH)], PcmFormat(rate_hz))
    np.testing.assert_allclose(streamed, decode(to_wav(SPEECH, rate_hz)).samples, atol=1e-5)


@pytest.mark.parametrize("gains", [(1, 1), (1, 0), (0, 1), (1, -1)])
def test_speech_survives_whichever_channel_it_is_on(gains):
    (mono,) = decode_all([to_pcm(SPEECH[:, None] * gains)], PcmFormat(RATE_HZ, 2))
    np.testing.assert_allclose(mono, SPEECH, atol=1e-4)


def test_the_waveform_does_not_turn_over_when_the_louder_channel_changes():
    fading = np.linspace(1.2, 0.8, len(SPEECH))
    (mono,) = decode_all([to_pcm(np.stack([SPEECH * fading, -SPEECH], axis=1))], PcmFormat(RATE_HZ, 2))
    assert np.corrcoef(mono, SPEECH)[0, 1] > 0.99


def test_the_reference_is_kept_apart():
    speech, reference = decode_all(
        [to_pcm(np.stack([SPEECH[::-1], SPEECH], axis=1))], PcmFormat(RATE_HZ, 2, 0)
    )
    np.testing.assert_array_equal(speech, SPEECH)
    np.testing.assert_array_equal(reference, SPEECH[::-1])


def test_a_flush_holds_nothing_back_and_the_stream_goes_on():
    decoder = PcmDecoder(PcmFormat(48_000, 2))
    for _ in range(2):
        pieces = decoder.feed(bytes(4 * 4_503)), decoder.flush()
        assert sum(len(piece.samples) for piece in pieces) == 1_501
