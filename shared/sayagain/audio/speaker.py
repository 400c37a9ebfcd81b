"""Playing a sound on the default output."""

import threading

import soxr

from sayagain.arrays import Floats
from sayagain.audio import portaudio
from sayagain.audio.signal import RATE_HZ
from sayagain.errors import SayagainError


def rate_hz() -> int:
    sounddevice = portaudio.library()
    try:
        return round(float(sounddevice.query_devices(kind="output")["default_samplerate"]))
    except sounddevice.PortAudioError as error:
        raise SayagainError("no_speaker", f"there is no sound output ({error})") from error


def play(samples: Floats, cancelled: threading.Event) -> None:
    """Return when the sound has ended. `samples` are at RATE_HZ."""
    sounddevice, rate = portaudio.library(), rate_hz()
    samples, block = soxr.resample(samples, RATE_HZ, rate), rate // 10
    try:
        with portaudio.opened(
            sounddevice.OutputStream, samplerate=rate, channels=1, dtype="float32"
        ) as stream:
            stream.start()
            for start in range(0, len(samples), block):
                if not cancelled.is_set():
                    stream.write(samples[start : start + block])
            stream.stop()
    except sounddevice.PortAudioError as error:
        raise SayagainError("no_speaker", f"cannot play a sound ({error})") from error
