"""Other ways in which a take might have been said, and other things that the same voice might have said."""

import math
from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats, Ints, kernel
from sayagain.audio.spectrum import BIN_HZ, FILTERS, N_FFT, STEP, VOICE_BAND, WINDOW, power_spectrum
from sayagain.features.cepstrum import paired
from sayagain.voters.base import Take

TRACT_SPREAD = 0.03  # one person's, as the standard deviation of the log of a factor
PITCH_SPREAD = 0.07
FORMANT_SPREAD = 0.025  # each on its own, and changing within the word
CONTRAST_SPREAD = 0.06  # of loud against weak sounds, formants against valleys, and harmonics against breath
BLEND = (-0.3, 0.7)  # how far towards another take a version moves; below 0, away from it
CHANGED = (0.15, 0.55)  # of a word, to make it another
SOUND_STEPS = 4  # at the least
NEAR_STEPS = 3  # on either side of a change, the word's own sounds count as changed
ENVELOPE_CEPSTRA = 28  # below the period of any voice
TAIL_STEPS = 6  # kept on either side of the word: breath and echo, which are no part of it

_LIFTER = np.minimum(np.arange(N_FFT), N_FFT - np.arange(N_FFT)) < ENVELOPE_CEPSTRA
_ENVELOPE = np.fft.rfft(np.fft.irfft(np.eye(len(BIN_HZ))) * _LIFTER).real.astype(np.float32)
_FORMANTS = np.array([np.interp(BIN_HZ, [300, 800, 1700, 3000, 5500], one) for one in np.eye(5)])
_VOWEL = np.array([np.interp(BIN_HZ, [100, 500, 1500, 3500], one) for one in np.eye(4)[1:3]])
_TO_MEL = np.ascontiguousarray(FILTERS.T)


@kernel
def _stretched(rows: Floats, log_factors: Floats) -> Floats:
    """(n_steps, n_bins), with each bin's content from lower down by its factor."""
    n_bins, out = rows.shape[1], np.empty_like(rows)
    place = np.minimum(np.arange(n_bins) * np.exp(-log_factors), n_bins - 1.001)
    low = place.astype(np.uint32)
    share = (place - low).astype(np.float32)
    for step in range(len(rows)):
        row = rows[step]
        for at in range(n_bins):
            out[step, at] = row[low[at]] + share[at] * (row[low[at] + np.uint32(1)] - row[low[at]])
    return out


def _articulated(envelope: Floats, tract: float, rng: np.random.Generator, spread: float) -> Floats:
    """The envelope from another vocal tract, with other vowels, stress and crispness."""
    shifts = tract + rng.normal(0, spread * FORMANT_SPREAD, (2, len(_FORMANTS))) @ _FORMANTS
    one, other = _stretched(envelope, shifts[0]), _stretched(envelope, shifts[1])
    turn = rng.uniform(0.15, 0.5) * np.arange(len(envelope), dtype=np.float32) + rng.uniform(0, 2 * np.pi)
    envelope = one + (0.5 + 0.5 * np.sin(turn))[:, None] * (other - one)
    power = np.exp(envelope).sum(axis=1, keepdims=True)
    shape, weights = envelope - np.log(power), np.sqrt(power.T)
    shape -= weights / weights.sum() @ shape
    stress, crispness = np.expm1(spread * CONTRAST_SPREAD * rng.standard_normal(2, np.float32))
    envelope += stress * np.log(power / power.max())
    envelope += crispness * shape.clip(-4, 4)
    return envelope


def _loudest(mel: Floats) -> float:
    return float(np.convolve(mel @ VOICE_BAND, np.ones(10)).max()) + 1e-9


class Voice:
    """A take, split into the vocal tract's envelope and the pitch's harmonics, every 20 ms."""

    def __init__(self, take: Take) -> None:
        tail = 0 if take.embedded else TAIL_STEPS
        first = max(0, take.word.start - tail)
        frames, utterance = slice(2 * first, 2 * (take.word.stop + tail)), take.frames.utterance
        clean = paired(take.clean[frames])
        samples = utterance.samples[first * STEP :][: len(clean) * STEP + WINDOW]
        power = paired(power_spectrum(np.pad(samples, (0, WINDOW)))[: 2 * len(clean)])
        # The share of each bin that is speech, from that of its bands.
        kept = clean / (paired(take.frames.mel[frames]) + 1e-12) @ (FILTERS / (FILTERS.sum(axis=0) + 1e-6))
        log_power = np.log(power * kept / np.float32(utterance.level) + 1e-7)
        self._envelope = log_power @ _ENVELOPE
        self._harmonics = log_power - self._envelope
        self._power = _loudest(clean)
        self.word = slice(take.word.start - first, take.word.stop - first)
        self.states = take.states
        # Each step's place on a scale that all takes of the command share.
        self._place = np.convolve(np.pad(self.states, 1, "edge"), np.ones(3) / 3, "valid")
        self._place += np.linspace(-0.3, 0.3, len(self.states))

    def vary(self, others: Sequence[Voice], rng: np.random.Generator, spread: float) -> Floats:
        """(n_steps, n_bands) the same command. `spread` is 1 for the same person, and about 3 for anyone."""
        envelope, other = self._envelope.copy(), others[int(rng.integers(len(others)))]
        steps = np.interp(self._place, other._place, np.arange(other.word.start, other.word.stop))
        towards = other._envelope[steps.round().astype(int)] - envelope[self.word]
        envelope[self.word] += np.float32(rng.uniform(*BLEND)) * towards.clip(-4, 4)
        return self._rendered(envelope, self._harmonics, rng, spread)

    def garble(self, others: Sequence[Voice], rng: np.random.Generator, spread: float) -> tuple[Floats, Ints]:
        """What is no command: a rhyme, another word, or a part of this one.

        Returns (n_steps, n_bands) mel power, and each step's state in this word, or -1 where it has changed.
        """
        word = np.stack([self._envelope[self.word], self._harmonics[self.word]])
        length = word.shape[1]
        size = min(length, max(SOUND_STEPS, round(length * rng.uniform(*CHANGED))))
        start = min(max(0, rng.integers(-size // 2, length - size // 2)), length - size)

        def scrap(size: int) -> Floats:
            return others[int(rng.integers(len(others)))]._scrap(size, rng)

        def rhyme(steps: slice) -> Floats:
            """Other sounds, which rise and fall as these do."""
            own, tries = word[0, steps], [scrap(len(word[0, steps])) for _ in range(3)]
            apart = [np.abs(other[0].max(axis=1) - own.max(axis=1)).mean() for other in tries]
            other = tries[int(np.argmin(apart))]
            other[0] += np.float32(rng.uniform(0, 0.8)) * (own.max(axis=1) - other[0].max(axis=1))[:, None]
            return other

        parts: list[slice | Floats]
        match int(rng.integers(20)):
            case 0:
                parts = [word[:, :0], slice(size - 1, None)]
            case 1:
                parts = [slice(length - size + 1), word[:, :0]]
            case 2:
                parts = [scrap(size), slice(size // 2, None)]
            case 3:
                parts = [slice(length - size // 2), scrap(size)]
            case form if form < 13:
                parts = [slice(start), rhyme(slice(start, start + size)), slice(start + size, None)]
            case form if form < 15:
                parts = (
                    [rhyme(slice(length // 2)), rhyme(slice(length // 2, None))] if length > 1 else [scrap(4)]
                )
            case form:
                parts = [scrap(size + 3) for _ in range(1 + form % 3)]
        sounds = [word[:, part] if isinstance(part, slice) else part for part in parts]
        envelope, harmonics = np.concatenate(sounds, axis=1)
        states = np.concatenate(
            [self.states[part] if isinstance(part, slice) else np.full(part.shape[1], -1) for part in parts]
        )
        for joint in np.cumsum([own.shape[1] for own in sounds[:-1]], dtype=int):
            pair = envelope[max(joint - 1, 0) : joint + 1]  # An abrupt joint would give it away.
            pair += 0.3 * (pair[::-1] - pair)
            states[max(joint - NEAR_STEPS, 0) : joint + NEAR_STEPS] = -1
        return self._rendered(envelope, harmonics, rng, spread), states

    def _scrap(self, size: int, rng: np.random.Generator) -> Floats:
        """(2, size, n_bins) envelope and harmonics of some of the word, forwards or backwards."""
        length, way = self.word.stop - self.word.start, 1 if rng.random() < 0.6 else -1
        steps = self.word.start + (rng.integers(length) + way * np.arange(size)) % length
        envelope = self._envelope[steps]
        if rng.random() < 0.6:
            # Each formant moves on its own, which makes another vowel rather than another speaker.
            shifts = rng.uniform(-0.35, 0.35, 2)
            envelope = _stretched(envelope, (shifts + 0.15 * np.sign(shifts)) @ _VOWEL)
        return np.stack([envelope, self._harmonics[steps]])

    def _rendered(
        self, envelope: Floats, harmonics: Floats, rng: np.random.Generator, spread: float
    ) -> Floats:
        tract = spread * rng.normal(0, TRACT_SPREAD)
        pitch = np.full(len(BIN_HZ), tract + spread * rng.normal(0, PITCH_SPREAD))
        spectrum = _articulated(envelope, tract, rng, spread)
        spectrum += _stretched(harmonics, pitch) * math.exp(spread * rng.normal(0, CONTRAST_SPREAD))
        mel: Floats = np.exp(spectrum, out=spectrum) @ _TO_MEL
        return mel * np.float32(self._power / _loudest(mel))
