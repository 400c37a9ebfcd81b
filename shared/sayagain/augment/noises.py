"""Made-up noise to train in: hiss, engines, rotors, clatter, tunes, and a babble of the user's own takes."""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import (
    BIN_HZ,
    EMPHASIS,
    FILTERS,
    N_BANDS,
    STEP,
    STEP_S,
    VOICE_BAND,
    WINDOW,
    mel_power,
)
from sayagain.features.cepstrum import dct, paired

LENGTH = 160  # steps in each noise
_CURVES = dct(9).T[1:] * np.float32(np.sqrt(N_BANDS / 2))
_BAND_PLACE = np.linspace(-1, 1, N_BANDS, dtype=np.float32)


def colour(rng: np.random.Generator, count: int, spread: float) -> Floats:
    """(count, n_bands) smooth random gains. `spread` is that of the broadest curve, in nepers of power."""
    weights = rng.standard_normal((count, len(_CURVES)), np.float32) * spread
    gains: Floats = np.exp((weights / np.arange(1, len(_CURVES) + 1, dtype=np.float32) ** 0.7) @ _CURVES)
    return gains


def wander(rng: np.random.Generator, steps_a_turn: float, length: int = LENGTH) -> Floats:
    """(length,) a random line of about unit spread."""
    turns = rng.standard_normal(int(length / steps_a_turn) + 2)
    return np.interp(np.arange(length) / steps_a_turn, np.arange(len(turns)), turns)


def _unit(mel: Floats) -> Floats:
    return np.asarray(mel / ((mel @ VOICE_BAND).mean() + 1e-12), np.float32)


class Workshop:
    """Each noise is (LENGTH, n_bands) mel power every 20 ms, of unit power in the voice band."""

    def __init__(self, speech: Sequence[Floats], rng: np.random.Generator) -> None:
        self.speech, self.rng = speech, rng
        self.white = paired(mel_power(rng.standard_normal(20 * LENGTH * STEP + WINDOW, np.float32))[1:])
        self.white /= self.white.mean(axis=0)
        # What a steady tone at each bin leaves in the bands.
        spread = np.exp(-0.5 * (np.subtract.outer(BIN_HZ, BIN_HZ) / 23) ** 2)
        self.tone = (spread @ FILTERS.T * EMPHASIS).astype(np.float32)

    def grain(self) -> Floats:
        start = self.rng.integers(len(self.white) - LENGTH)
        return self.white[start : start + LENGTH]

    def hiss(self) -> Floats:
        slope = np.exp(self.rng.uniform(-4.5, 0.5) * _BAND_PLACE)
        return _unit(self.grain() * EMPHASIS * FILTERS.sum(axis=1) * slope * colour(self.rng, 1, 0.8))

    def harmonics(self, pitch_hz: Floats, count: int) -> Floats:
        orders = np.arange(1, count + 1)
        strength = np.exp(self.rng.normal(0, 1, count)) / orders ** self.rng.uniform(0, 2)
        bins = np.minimum(np.outer(pitch_hz, orders) / BIN_HZ[1] + 0.5, len(BIN_HZ) - 1).astype(int)
        place = (bins + len(BIN_HZ) * np.arange(LENGTH)[:, None]).ravel()
        lines = np.bincount(place, (strength * (bins < len(BIN_HZ) - 1)).ravel(), LENGTH * len(BIN_HZ))
        return _unit(lines.reshape(LENGTH, -1).astype(np.float32) @ self.tone * self.grain() ** 0.4)

    def engine(self) -> Floats:
        rng = self.rng
        throttle = wander(rng, rng.uniform(8, 60)) * rng.choice([0.02, 0.3, 1.0])
        tones = self.harmonics(np.exp(rng.uniform(np.log(50), np.log(450)) + 0.2 * throttle), 60)
        mixed = _unit(tones * colour(rng, 1, 0.8)) + self.hiss() * 10 ** rng.uniform(-1.3, 0.3)
        return _unit(mixed * np.exp(0.7 * np.outer(throttle, 1 + rng.uniform(0, 0.8) * _BAND_PLACE)))

    def rotor(self) -> Floats:
        turn = 2 * np.pi * self.rng.uniform(3, 24) * np.arange(LENGTH) * STEP_S
        beat = np.exp(self.rng.uniform(0.3, 2) * np.sin(turn))
        return _unit(_unit(self.hiss() * beat[:, None]) + self.rng.uniform(0, 1) * self.hiss())

    def gusts(self) -> Floats:
        rng = self.rng
        layers = [self.hiss() * np.exp(wander(rng, rng.uniform(2, 30)))[:, None] for _ in range(3)]
        return _unit(np.sum(layers, axis=0))

    def knocks(self, most: int = 6, longest: float = 0.3) -> Floats:
        """Clicks and bangs in silence. Each keeps up to `longest` of its power from one step to the next."""
        rng, mel = self.rng, np.zeros((LENGTH, N_BANDS), np.float32)
        for start in rng.integers(LENGTH, size=rng.integers(2, most)):
            ring = rng.uniform(0.02, longest) ** np.arange(min(20, LENGTH - start)) * 10 ** rng.uniform(
                0, 1.5
            )
            body = colour(rng, 1, 1.2) * np.exp(
                rng.normal(0, 0.6, N_BANDS) + rng.uniform(0, 3.5) * _BAND_PLACE
            )
            mel[start : start + 20] += ring[:, None] * _unit(body) * self.grain()[: len(ring)]
        return _unit(mel)

    def clatter(self) -> Floats:
        return _unit(self.hiss() + self.knocks(25, 0.77) * 10 ** self.rng.uniform(-1, 0.2))

    def tune(self) -> Floats:
        rng, mel = self.rng, self.hiss() * 10 ** self.rng.uniform(-2, 0)
        for _ in range(rng.integers(1, 4)):
            note, age = np.divmod(np.arange(LENGTH) + rng.integers(25), rng.integers(6, 30))
            pitch_hz = rng.uniform(110, 700) * 2 ** (rng.integers(13, size=note[-1] + 1) / 12)
            mel += _unit(self.harmonics(pitch_hz[note], 12) * (rng.uniform(0.77, 1) ** age)[:, None])
        return _unit(mel)

    def talker(self) -> Floats:
        """The takes as someone else might say them, some backwards or at twice the pace."""
        rng = self.rng
        picks = zip(rng.integers(len(self.speech), size=12), rng.choice([-2, -1, 1, 2], 12), strict=True)
        scraps = np.concatenate([self.speech[index][::way] for index, way in picks])
        mel = np.resize(scraps[rng.integers(10) :], (LENGTH, N_BANDS))
        return _unit(mel * colour(rng, 1, 0.6) * np.exp(0.7 * wander(rng, 8)).astype(np.float32)[:, None])

    def babble(self) -> Floats:
        rng = self.rng
        mel = np.sum([self.talker() * 10 ** rng.uniform(-0.5, 0) for _ in range(rng.integers(2, 10))], axis=0)
        return _unit(_unit(mel * self.grain() ** 0.6) + self.hiss() * 10 ** rng.uniform(-2, -0.2))

    def beds(self, count: int) -> list[Floats]:
        """Noises that go on and on."""
        kinds = [self.hiss, self.engine, self.engine, self.rotor, self.gusts, self.clatter, self.tune]
        kinds += [self.babble] * 4
        return [kinds[index % len(kinds)]() for index in range(count)]
