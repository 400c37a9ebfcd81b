"""Other ways in which a take might have been said, and other things that the same voice might have said."""

import math
from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import BIN_HZ, FILTERS, HOP, N_FFT, VOICE_BAND, power_spectrum
from sayagain.augment.noises import wander
from sayagain.voters.base import Take

TRACT_SPREAD = 0.03  # one person's, as the standard deviation of the log of a factor
PITCH_SPREAD = 0.07
FORMANT_SPREAD = 0.025  # each on its own, and changing within the word
CONTRAST_SPREAD = 0.06  # of loud against weak sounds, formants against valleys, and harmonics against breath
BLEND = (-0.3, 0.7)  # how far towards another take a version moves; below 0, away from it
ROOM_SHARE = 0.15
CHANGED = (0.35, 0.65)  # of a word, to make it another: less would reject the user's own slips
ENVELOPE_CEPSTRA = 28  # below the period of any voice
TAIL_STEPS = 6  # kept on either side of the word: breath and echo, which are no part of it

_BINS = np.arange(len(BIN_HZ))
_LIFTER = np.minimum(np.arange(N_FFT), N_FFT - np.arange(N_FFT)) < ENVELOPE_CEPSTRA
_ENVELOPE = np.fft.rfft(np.fft.irfft(np.eye(len(_BINS))) * _LIFTER).real.astype(np.float32)


def _stretched(rows: Floats, log_factor: Floats | float) -> Floats:
    place = np.minimum(_BINS / np.exp(log_factor), len(_BINS) - 1.001)
    low = place.astype(int)
    share = (place - low).astype(np.float32)
    return np.asarray(rows[:, low] * (1 - share) + rows[:, low + 1] * share)


def _articulated(envelope: Floats, tract: float, rng: np.random.Generator, spread: float) -> Floats:
    """The envelope from another vocal tract, with other vowels, stress and crispness."""
    one, other = (
        _stretched(envelope, tract + np.interp(BIN_HZ, [300, 800, 1700, 3000, 5500], shifts))
        for shifts in rng.normal(0, spread * FORMANT_SPREAD, (2, 5))
    )
    share = (0.5 + 0.5 * np.tanh(1.5 * wander(rng, 12, len(envelope)))).astype(np.float32)[:, None]
    envelope = one * share + other * (1 - share)
    power = np.exp(envelope).sum(axis=1, keepdims=True)
    shape = envelope - np.log(power)
    shape -= np.average(shape, axis=0, weights=np.sqrt(power[:, 0]))
    stress, crispness = np.expm1(spread * CONTRAST_SPREAD * rng.standard_normal(2, np.float32))
    return np.asarray(envelope + stress * np.log(power / power.max()) + crispness * shape.clip(-4, 4))


def _loudest(mel: Floats) -> float:
    return float(np.convolve(mel @ VOICE_BAND, np.ones(20)).max()) + 1e-9


class Voice:
    """A take, split into the vocal tract's envelope and the pitch's harmonics."""

    def __init__(self, take: Take) -> None:
        first = max(0, take.word.start - TAIL_STEPS)
        frames = slice(2 * first, 2 * (take.word.stop + TAIL_STEPS))
        clean, utterance = take.clean[frames], take.frames.utterance
        power = power_spectrum(np.pad(utterance.samples, (0, HOP)))[: len(take.clean)][frames]
        # The share of each bin that is speech, from that of its bands.
        kept = (clean / (take.frames.mel[frames] + 1e-12)) @ (FILTERS / (FILTERS.sum(axis=0) + 1e-6))
        log_power = np.log(power * kept / np.float32(utterance.level) + 1e-7)
        self._envelope = log_power @ _ENVELOPE
        self._harmonics = log_power - self._envelope
        self._power, self._n_bands = _loudest(clean), take.frames.n_bands
        self.word = slice(2 * (take.word.start - first), 2 * (take.word.stop - first))
        self.states = np.repeat(take.states, 2)
        # Each frame's place on a scale that all takes of the command share.
        self._place = np.convolve(np.pad(self.states, 2, "edge"), np.ones(5) / 5, "valid")
        self._place += np.linspace(-0.3, 0.3, len(self.states))

    def vary(self, others: Sequence[Voice], rng: np.random.Generator, spread: float) -> Floats:
        """(n_frames, n_bands) the same command. `spread` is 1 for the same person, and about 3 for anyone."""
        envelope, other = self._envelope.copy(), others[int(rng.integers(len(others)))]
        frames = np.interp(self._place, other._place, np.arange(other.word.start, other.word.stop))
        towards = other._envelope[frames.round().astype(int)] - envelope[self.word]
        envelope[self.word] += np.float32(rng.uniform(*BLEND)) * towards.clip(-4, 4)
        return self._rendered(envelope, self._harmonics, rng, spread)

    def garble(self, others: Sequence[Voice], rng: np.random.Generator, spread: float) -> Floats:
        """(n_frames, n_bands) what is no command: a rhyme, another word, a part, or the word and more."""
        word = np.stack([self._envelope, self._harmonics])[:, self.word]
        length = word.shape[1]
        size = max(1, round(length * rng.uniform(*CHANGED)))
        start = int(np.clip(rng.integers(-size // 2, length - size // 2), 0, length - size))
        scraps = [others[index]._scrap(size, rng) for index in rng.integers(len(others), size=3)]
        shares, forms = zip(
            (0.35, [word[:, :start], scraps[0], word[:, start + size :]]),
            (0.40, scraps[: rng.integers(1, 4)]),
            (0.05, [word[:, size - 1 :]]),
            (0.05, [word[:, : length - size + 1]]),
            (0.075, [scraps[0], word[:, size // 2 :]]),
            (0.075, [word[:, : length - size // 2], scraps[0]]),
            strict=True,
        )
        envelope, harmonics = np.concatenate(forms[rng.choice(len(forms), p=shares)], axis=1)
        around = np.pad(envelope, ((1, 1), (0, 0)), "edge")  # An abrupt joint would give it away.
        return self._rendered((around[:-2] + 2 * envelope + around[2:]) / 4, harmonics, rng, spread)

    def _scrap(self, size: int, rng: np.random.Generator) -> Floats:
        """(2, size, n_bins) envelope and harmonics of some of the word, forwards or backwards."""
        length = self.word.stop - self.word.start
        frames = self.word.start + (rng.integers(length) + rng.choice([-1, 1]) * np.arange(size)) % length
        envelope = self._envelope[frames]
        if rng.random() < 0.7:
            # Each formant moves on its own, which makes another vowel rather than another speaker.
            shifts = rng.choice([-1, 1], 2) * rng.uniform(0.15, 0.5, 2)
            envelope = _stretched(envelope, np.interp(BIN_HZ, [100, 500, 1500, 3500], [0, *shifts, 0]))
        return np.stack([envelope, self._harmonics[frames]])

    def _rendered(
        self, envelope: Floats, harmonics: Floats, rng: np.random.Generator, spread: float
    ) -> Floats:
        tract = spread * rng.normal(0, TRACT_SPREAD)
        pitch = tract + spread * rng.normal(0, PITCH_SPREAD)
        harmonics = _stretched(harmonics, pitch) * math.exp(spread * rng.normal(0, CONTRAST_SPREAD))
        mel = np.exp(_articulated(envelope, tract, rng, spread) + harmonics) @ FILTERS.T
        if rng.random() < ROOM_SHARE:
            lag = np.subtract.outer(np.arange(len(mel)), np.arange(len(mel)))
            decay = rng.uniform(0.6, 0.85)  # a frame: reverberation times of 0.3 to 0.8 s
            echo = np.where(lag > 0, decay ** np.abs(lag), 0) * (1 - decay) * rng.uniform(0.1, 0.6)
            mel += echo.astype(np.float32) @ mel
        mel[:, self._n_bands :] = 0
        return np.asarray(mel * (self._power / _loudest(mel)), np.float32)
