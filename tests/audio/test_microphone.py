"""The microphone's faults, which no real device shows on demand. tests/acting unplugs a real one."""

import sys
from itertools import islice
from types import SimpleNamespace

import pytest

from sayagain.audio import microphone
from sayagain.audio.clock import GAP
from sayagain.audio.microphone import open_microphone
from tests.support.takes import refusal

BLOCK = 640  # bytes


class PortAudioError(Exception):
    pass


class Device:
    """Stands in for `sounddevice`. `script(device)` runs as each stream starts."""

    PortAudioError = PortAudioError

    def __init__(self):
        self.now, self.name, self.asked, self.n_open = 0.0, "Headset (hw:1,0)", [], 0

    def query_devices(self, device=None, kind=None):
        only = {"index": 0, "name": self.name, "max_input_channels": 1, "default_samplerate": 16_000}
        return only if kind else [only]

    def RawInputStream(self, *, device, callback, **_):
        self.asked.append(device)
        self.n_open += 1
        self._callback = callback
        return self

    def start(self):
        self.script(self)

    def close(self):
        self.n_open -= 1

    def deliver(self, value, *, after_s=0.02, overflow=False):
        self.now += after_s
        self._callback(bytes([value]) * BLOCK, BLOCK // 2, None, SimpleNamespace(input_overflow=overflow))

    def _terminate(self):
        assert not self.n_open

    _initialize = _terminate


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", device := Device())
    monkeypatch.setattr(microphone, "time", SimpleNamespace(monotonic=lambda: device.now), raising=False)
    monkeypatch.setattr(microphone, "_SILENT_DEVICE_S", 0.01)
    return device


def test_an_overflow_is_marked_and_its_time_is_made_up(device):
    device.script = lambda _: (device.deliver(1), device.deliver(2, after_s=0.52, overflow=True))
    with open_microphone() as (chunks, _):
        before, gap, silence, end, after = islice(chunks, 5)
    assert gap is GAP
    assert (before[0], silence, end, after[0]) == (1, bytes(16_000), b"", 2)


def test_a_reader_that_stalls_past_the_backlog_gets_one_gap_and_then_the_present(device):
    device.script = lambda _: [device.deliver(number // 1_599) for number in range(1_600)]
    with open_microphone() as (chunks, _):
        gap, _silence, _end, present = islice(chunks, 4)
    assert gap is GAP
    assert present[0] == 1


def test_a_failed_start_is_explained(device):
    def fail(_):
        raise PortAudioError("Device unavailable")

    device.script = fail
    with open_microphone() as (chunks, _):
        error = refusal(next, chunks)
    assert (error.code, device.n_open) == ("no_microphone", 0)
    assert "Device unavailable" in error.message
    assert "0 Headset" in error.message


def test_an_unplugged_microphone_is_an_error_unless_it_is_waited_for(device, monkeypatch):
    def plugged_in_except_the_second_time(_):
        device.now += 1
        if len(device.asked) == 2:
            raise PortAudioError("Device unavailable")
        device.deliver(len(device.asked))

    monkeypatch.setattr(microphone, "_RETRY_S", 0)
    device.script = plugged_in_except_the_second_time
    with open_microphone("0", reconnect=True) as (chunks, _):
        before, gap, *silence, after = islice(chunks, 7)
    assert gap is GAP
    assert (before[0], b"".join(silence), after[0]) == (1, bytes(2 * 32_000), 3)
    assert device.asked == [0, "Headset", "Headset"]
    with open_microphone() as (chunks, _):
        assert "is it plugged in?" in refusal(list, chunks).message
