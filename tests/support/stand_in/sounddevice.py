"""A stand-in for `sounddevice`: one input, which plays the file in STAND_IN_SOUND over and over."""

import os
import threading

import numpy as np
import soundfile

SPEED = 16  # times real time


class PortAudioError(Exception):
    pass


def query_devices(device=None, kind=None):
    sound = soundfile.info(os.environ["STAND_IN_SOUND"])
    only = {
        "index": 0,
        "name": "Stand-in",
        "max_input_channels": sound.channels,
        "default_samplerate": sound.samplerate,
    }
    if device not in (None, 0) and str(device).lower() not in only["name"].lower():
        raise ValueError(f"No input device matching {device!r}")
    return only if kind else [only]


class RawInputStream:
    def __init__(self, *, device, samplerate, channels, dtype, blocksize, callback):
        self._samples, rate_hz = soundfile.read(os.environ["STAND_IN_SOUND"], dtype=dtype, always_2d=True)
        if (samplerate, channels) != (rate_hz, self._samples.shape[1]):
            raise PortAudioError("Invalid sample rate or number of channels")
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._play, args=(blocksize, rate_hz, callback), daemon=True)

    def start(self):
        self._thread.start()

    def close(self):
        self._closed.set()

    def _play(self, blocksize, rate_hz, callback):
        places = np.arange(blocksize)
        while not self._closed.wait(blocksize / rate_hz / SPEED):
            callback(self._samples.take(places, axis=0, mode="wrap").tobytes(), blocksize, None, None)
            places += blocksize
