"""What the endpoint stage is told about a vocabulary, and what it hands on."""

from collections.abc import Callable

import msgspec
import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ
from sayagain.methods import Denoiser, Detector
from sayagain.result import Reason, Warning

_AMPLITUDES = 10 ** (np.arange(256, dtype=np.float32) / -20)


class EndpointConfig(msgspec.Struct, frozen=True):
    """How to listen for one vocabulary. Training measures all but the first two."""

    detector: Detector = "likelihood"
    denoiser: Denoiser = "none"
    longest_s: float = 4.0  # the longest command
    pause_s: float = 0.0  # the longest pause inside a command
    bandwidth_hz: int = RATE_HZ // 2
    lowest_hz: int = 0
    # For each mel band, how many dB the takes' own noise lay below their speech. Empty if they were quiet.
    takes_noise: bytes = b""
    connected: bool = False  # a command may be several words, with pauses of any length between them


class Heard(msgspec.Struct, frozen=True, kw_only=True):
    """What the vote needs to know of an utterance besides its scores. Times count from the input's start."""

    offset_s: float = 0.0  # where the cut begins
    start_s: float | None = None
    end_s: float | None = None
    emitted_s: float | None = None  # live audio only
    snr_db: float | None = None
    band: float = 1.0  # the share of the mel bands that the channel carries
    problem: Reason | None = None  # rejects the utterance, whatever its scores
    warnings: tuple[Warning, ...] = ()
    loudness: bytes = b""  # for each step of the cut: how many dB its lasting sound lies below the speech

    @property
    def amplitudes(self) -> Floats:
        """(n_steps,) `loudness` as a share of the speech's amplitude."""
        return _AMPLITUDES.take(np.frombuffer(self.loudness, np.uint8))


class Utterance(msgspec.Struct, frozen=True):
    """A generous cut round the speech: each recognizer finds the word in it."""

    heard: Heard
    samples: Floats  # (n_samples,) empty if there is nothing to score
    noise: Floats  # (n_noise_samples,) heard round the speech, or during it by a second microphone
    bandwidth_hz: int
    level: float = 1.0  # the mean square of the loudest 200 ms of speech, within 300-3400 Hz
    lowest_hz: int = 0  # a telephone channel carries nothing below this
    takes_noise: bytes = b""  # as in the EndpointConfig

    @classmethod
    def empty(cls, heard: Heard) -> Utterance:
        nothing = np.zeros(0, np.float32)
        return cls(heard, nothing, nothing, RATE_HZ // 2)

    @property
    def scorable(self) -> bool:
        """If not, skip the features and the recognizers, and vote with no scores."""
        return len(self.samples) > 0


type Patience = Callable[[Utterance], float]
"""Given a sentence so far, the stream's time at which it is over if nothing more is said."""
