import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayagain.audio.clock import GAP
from sayagain.audio.signal import PcmFormat
from sayagain.errors import SayagainError
from sayagain.queue import calls
from sayagain.queue.link import Entry, Link, pairs
from sayagain.queue.live import PUSH, Receiver, Sender
from sayagain.queue.messages import Options
from sayagain.result import Result


def new_sender(**options):
    return Sender(PcmFormat(8000), Options(vocab="v", **options), calls.Patience(60, list))


def fields_of(chunk):
    return pairs(msgspec.msgpack.decode(chunk["fields"])) | {chunk["kind"]: chunk["body"]}


@given(st.permutations(range(7)))
def test_a_streams_results_come_in_order_and_all_before_its_end(order):
    receiver, got = Receiver(), []
    for index in order:
        assert not receiver.ended
        to, json = (
            (b"0/5-0/6/end", b"") if index == 6 else (b"0/5-0/%d" % index, Result(id=str(index)).to_json())
        )
        got += receiver.take(Entry(b"", {b"to": to, b"json": json}))
    assert receiver.ended
    assert [result.id for result in got] == list("012345")


@given(st.lists(st.integers(0, 40_000), max_size=5))
def test_chunks_are_numbered_and_hold_at_most_a_second(sizes):
    sender = new_sender()
    sent = [fields_of(record) for size in sizes for record in sender.chunks(bytes(size))]
    assert [int(fields["seq"]) for fields in sent] == list(range(len(sent)))
    assert sum(len(fields["pcm"]) for fields in sent) == sum(sizes)
    assert sum(not fields["pcm"] for fields in sent) == sizes.count(0)
    assert all(len(fields["pcm"]) <= 16_000 for fields in sent)


def test_audio_that_lay_in_a_backlog_says_how_old_it_is(monkeypatch):
    now = 100.0
    monkeypatch.setattr(calls.time, "time", lambda: now)
    sender = new_sender(live=True)
    for _ in sender.chunks(bytes(1600)):
        now += 3  # Sending it took this long, while the microphone went on.
    assert float(fields_of(next(sender.chunks(bytes(1600))))["age_s"]) == pytest.approx(2.9, abs=0.01)


def test_lost_audio_leaves_a_hole_in_the_numbers():
    sender = new_sender(live=True)
    sent = [fields_of(chunk)["seq"] for pcm in (bytes(2), GAP, bytes(2)) for chunk in sender.chunks(pcm)]
    assert sent == ["0", "2"]


def test_a_stream_that_no_one_drains_fills_up(redis_url):
    link, sender = Link(redis_url), new_sender()
    added = [link(*PUSH([record]))[0] for record in sender.chunks(bytes(16_000 * 200))]
    assert 60 <= sum(added) < 170
    assert added[-1] == 0


def test_a_wait_ends_when_a_stage_stays_absent(monkeypatch):
    now, absent = 0.0, ["vote"]
    monkeypatch.setattr(calls.time, "monotonic", lambda: now)
    patience = calls.Patience(60, lambda: absent)
    now = calls.ABSENCE_S - 1
    patience.check()
    now += 2
    with pytest.raises(SayagainError, match="no worker is running for vote"):
        patience.check()
    now, absent = 61, []
    with pytest.raises(SayagainError, match="no answer came in 60 s"):
        patience.check()


def test_the_clients_load_no_decoder_and_no_training_code():
    code = "import sys, sayagain.queue.async_client, sayagain.vote; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"av", "numba", "scipy", "sklearn", "jax", "rq", "sayagain.training"}
