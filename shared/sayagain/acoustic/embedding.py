"""What Whisper's encoder makes of each 20 ms step: of an utterance, and of a take as others might say it."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from sayagain.arrays import Floats
from sayagain.audio import spectrum
from sayagain.augment import noises
from sayagain.features.cepstrum import paired
from sayagain.features.frames import Frames
from sayagain.pretrained import shelf, whisper
from sayagain.voters.base import Take

LEVEL = 0.05**2  # the mean square to which speech is brought, since the encoder hears loudness
FLOOR = (1e-5 * LEVEL * whisper.WHITE).astype(np.float32)  # so that hiss and digital silence look alike

MARGIN_STEPS = (6, 20)  # of noise on either side of a copy
SNR_DB = (0.0, 14.0)
TRACT_SPREAD = 0.06  # ln of the ratio of two speakers' vocal tracts
ROOM_SHARE = 0.2
NARROW_SHARE = 0.1  # heard down a telephone line
N_NOISES = 110


def _interpolation(to_hz: Floats, from_hz: Floats) -> Floats:
    return np.array([np.interp(to_hz, from_hz, row) for row in np.eye(len(from_hz))], np.float32)


_TO_BANDS = _interpolation(whisper.CENTRE_HZ, spectrum.CENTRE_HZ)
_WHITE = spectrum.FILTERS.sum(axis=1) * spectrum.EMPHASIS / (spectrum.N_FFT // 2)


def _within(lowest_hz: float, highest_hz: float) -> Floats:
    return np.asarray(whisper.CENTRE_HZ.clip(lowest_hz, highest_hz) == whisper.CENTRE_HZ, np.float32)


def _power(frames: Frames) -> Floats:
    """(n_frames, n_bands) on Whisper's mel scale, frame for frame with `frames.mel`."""
    utterance, scale = frames.utterance, np.float32(np.sqrt(LEVEL / frames.utterance.level))
    power = whisper.mel_power(utterance.samples[spectrum.WINDOW // 2 :] * scale)[: len(frames.mel)]
    return np.pad(power, ((0, len(frames.mel) - len(power)), (0, 0)), "edge")


class Embedder:
    def __init__(self, key: str) -> None:
        self._weights = shelf.load(key)
        self._encoder = self._weights.network(whisper.Encoder)

    def __call__(self, frames: Frames, power: Floats | None = None) -> Floats:
        """(n_steps, width) for the utterance, or for other mel `power` in its channel."""
        power = _power(frames) if power is None else power
        heard = power * _within(frames.utterance.lowest_hz, frames.utterance.bandwidth_hz) + FLOOR
        pieces = np.split(heard, range(whisper.MAX_FRAMES, len(heard), whisper.MAX_FRAMES))
        return np.concatenate([self._encoder(piece)[0].copy() for piece in pieces])


class Copier:
    """Copies of takes: in another voice, through another microphone, and in made-up noise."""

    def __init__(self, takes: Sequence[Take], rng: np.random.Generator) -> None:
        self._rng = rng
        words = [paired(take.clean)[take.word] for take in takes]
        self._noises = np.repeat(noises.Workshop(words, rng).beds(N_NOISES), 2, axis=1) / _WHITE
        self._grain = whisper.mel_power(rng.standard_normal(4 * noises.LENGTH * whisper.HOP))

    def __call__(self, take: Take) -> tuple[Floats, int]:
        """The copy's mel power, and the step at which its word starts."""
        rng = self._rng
        before, after = rng.integers(*MARGIN_STEPS, 2)
        padded = np.pad(_power(take.frames), ((2 * before, 2 * after), (0, 0)))
        speech = padded[2 * take.word.start : 2 * (before + take.word.stop + after)]
        speech = speech @ _interpolation(
            whisper.CENTRE_HZ * rng.lognormal(0, TRACT_SPREAD), whisper.CENTRE_HZ
        )
        speech *= noises.colour(rng, 1, 0.4) @ _TO_BANDS
        if rng.random() < ROOM_SHARE:
            decay, echo = 1e-6 ** (0.01 / rng.uniform(0.2, 0.9)), rng.uniform(0.1, 0.6)
            speech = (1 - echo) * speech + echo * lfilter([0, 1 - decay], [1, -decay], speech, axis=0)
        noise, grain = (
            source.take(rng.integers(len(source)) + np.arange(len(speech)), axis=0, mode="wrap")
            for source in (self._noises[rng.integers(N_NOISES)], self._grain)
        )
        mixed = speech + noise @ _TO_BANDS * grain * (LEVEL / 2 * 10 ** (-rng.uniform(*SNR_DB) / 10))
        return mixed * (_within(300, 3600) if rng.random() < NARROW_SHARE else 1), int(before)
