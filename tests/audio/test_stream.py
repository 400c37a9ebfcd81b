import io
import os
import threading
import tracemalloc

import numpy as np
import pytest

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.stream import open_stream, pcm_format
from sayagain.audio.wav import to_pcm
from sayagain.errors import SayagainError
from tests.support.forms import FORMS, save
from tests.support.takes import try_file

SPEECH = decode(try_file("gear up")).samples


@pytest.mark.parametrize("form", ["WAV float", "FLAC", "piped WAV, length 0", "piped WAV, length unknown"])
def test_a_file_becomes_its_own_samples(form):
    with open_stream(io.BytesIO(FORMS[form]([SPEECH])[0])) as (chunks, pcm):
        assert (b"".join(chunks), pcm) == (to_pcm(SPEECH), PcmFormat(RATE_HZ))


def test_floats_at_another_scale_are_not_clipped_to_a_square_wave():
    with open_stream(io.BytesIO(FORMS["float at 16-bit scale"]([SPEECH])[0])) as (chunks, _):
        assert np.corrcoef(np.frombuffer(b"".join(chunks), "<i2"), SPEECH)[0, 1] > 0.99


@pytest.mark.timeout(60)
def test_a_pipe_is_decoded_as_it_comes_and_not_when_it_closes():
    (wav,) = FORMS["piped WAV, length unknown"]([np.resize(SPEECH, round(2.3 * RATE_HZ))])
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb", buffering=0) as sink:
        threading.Thread(target=sink.write, args=(wav,)).start()
        with open_stream(source) as (chunks, _):
            received = b""
            while len(received) < 2.2 * 2 * RATE_HZ:
                received += next(chunks)
    assert wav[44:].startswith(received)


def test_a_long_file_needs_no_more_memory_than_a_short_one():
    file = io.BytesIO(save(np.zeros(600 * RATE_HZ, np.float32), RATE_HZ, "FLAC"))
    with open_stream(file) as (chunks, _):
        tracemalloc.start()
        size = sum(map(len, chunks))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert size == 600 * RATE_HZ * 2
    assert peak < 1e6


@pytest.mark.parametrize("fields", [(7_999,), (192_001,), (16_000, 0), (16_000, 9), (16_000, 1, 0)])
def test_an_impossible_format_is_refused(fields):
    with pytest.raises(SayagainError):
        pcm_format(*fields)
