import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from sayagain.audio.signal import Audio
from sayagain.errors import SayagainError
from sayagain.queue.link import pairs
from sayagain.queue.messages import Options, claimed_ticket, pack, parse_options, unpack

FIELDS = st.dictionaries(
    st.sampled_from([n.encode() for n in Options.__struct_fields__]), st.binary(max_size=6)
)


@given(arrays.arrays(st.sampled_from(["f4", "f8", "i2", "?"]), arrays.array_shapes(min_side=0, max_dims=3)))
def test_an_array_comes_back_the_same_and_fit_for_compiled_code(array):
    back = unpack(pack(Audio(array.T, 4000)), Audio).samples
    np.testing.assert_array_equal(back, array.T, strict=True)
    assert back.flags.writeable
    assert back.flags.aligned
    assert back.flags.c_contiguous


@given(st.dictionaries(st.integers(0, 1999), st.floats(width=32), max_size=10))
def test_audio_travels_as_16_bits_and_the_samples_that_are_not_lose_nothing(odd):
    samples = (np.arange(-1000, 1000) / 32_768).astype(np.float32)
    samples[list(odd)] = list(odd.values())
    packed = pack(Audio(samples))
    np.testing.assert_array_equal(unpack(packed, Audio).samples, samples, strict=True)
    assert len(packed) // len(samples) == 2


@pytest.mark.parametrize(("dtype", "most_bytes"), [(np.float32, 4.1), (np.uint8, 0.8)])
def test_a_large_array_comes_back_the_same(dtype, most_bytes):
    array = np.random.default_rng(0).normal(100, 8, 5000).astype(dtype)
    packed = pack(Audio(array))
    np.testing.assert_array_equal(unpack(packed, Audio).samples, array, strict=True)
    assert len(packed) < most_bytes * array.size


def test_an_array_of_objects_is_refused():
    head = msgspec.msgpack.encode(("O", (1,)))
    forged = msgspec.msgpack.encode({"samples": msgspec.msgpack.Ext(1, bytes([len(head)]) + head + bytes(8))})
    with pytest.raises(SayagainError, match="array of numbers"):
        unpack(forged, Audio)


@given(st.data())
def test_a_cut_off_message_is_a_bad_entry(data):
    whole = pack(Audio(np.ones(20, np.float32)))
    with pytest.raises(SayagainError) as raised:
        unpack(whole[: data.draw(st.integers(0, len(whole) - 1))], Audio)
    assert raised.value.code == "bad_entry"


@given(st.builds(Options, id=st.none() | st.text(), live=st.none() | st.booleans(), private=st.booleans()))
def test_options_survive_being_sent_as_text(options):
    assert parse_options(pairs([str(item).encode() for item in options.fields()])) == options


@given(FIELDS)
def test_any_fields_parse_or_can_be_answered_with_an_error(fields):
    try:
        outcome = parse_options(fields).vocab.encode() == fields[b"vocab"]
    except SayagainError as error:
        outcome = b'"bad_entry"' in claimed_ticket(b"1-0", fields).failure(error).to_json()
    assert outcome
