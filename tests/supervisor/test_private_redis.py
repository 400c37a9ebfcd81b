from contextlib import contextmanager

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from sayagain_services.private_redis import PrivateRedis, trim_zeros
from tests.support.takes import refusal
from tests.support.tools import require


@contextmanager
def started(home):
    require("redis-server", "valkey-server")
    server = PrivateRedis(home, memory_mb=64)
    try:
        server.start()
        yield server, redis.Redis.from_url(server.url)
    finally:
        server.stop()


def crash_with(home, tail: bytes) -> str:
    """Leave one write, and then `tail`, in the append-only file. Returns the URL."""
    with started(home) as (server, db):
        db.set("kept", bytes(9))
        server.process.terminate()
        server.process.wait()
    (file,) = server.folder.glob("appendonlydir/*.incr.aof")
    file.write_bytes(file.read_bytes() + tail)
    return server.url


@pytest.mark.parametrize("cut_short", [b"", b"*3\r\n$3\r\nSET\r\n$4\r\nlo"], ids=["whole", "cut short"])
def test_it_starts_after_a_power_cut_with_what_had_reached_the_disk(tmp_path, cut_short):
    url = crash_with(tmp_path, cut_short + bytes(200_000))
    with started(tmp_path) as (server, db):
        assert (server.url, db.keys(), db.get("kept")) == (url, [b"kept"], bytes(9))


def test_other_damage_is_named_with_the_way_out(tmp_path):
    crash_with(tmp_path, b"nonsense\r\n" * 9)
    error = refusal(started(tmp_path).__enter__)
    assert (error.code, "you can delete that folder" in str(error)) == ("redis_failed", True)


@given(data=st.binary(), gap=st.integers(0, 140_000), zeros=st.integers(0, 140_000))
def test_only_zeros_at_the_very_end_are_trimmed(tmp_path_factory, data, gap, zeros):
    file, whole = tmp_path_factory.getbasetemp() / "trimmed.aof", data + bytes(gap) + data + bytes(zeros)
    file.write_bytes(whole)
    assert trim_zeros(file) == len(whole) - len(whole.rstrip(b"\0"))
    assert file.read_bytes() == whole.rstrip(b"\0")
