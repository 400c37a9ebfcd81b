"""Made-up noise to train in: hiss, engines, rotors, clatter, tunes, and a babble of the user's own takes."""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.spectrum import BIN_HZ, EMPHASIS, FILTERS, HOP, N_BANDS, VOICE_BAND, WINDOW, mel_power
from sayagain.features.cepstrum import dct

LENGTH = 320  # frames in each noise
_CURVES = dct(9).T[1:] * np.float32(np.sqrt(N_BANDS / 2))
_BAND_PLACE = np.linspace(-1, 1, N_BANDS, dtype=np.float32)


def colour(rng: np.random.Generator, count: int, spread: float) -> Floats:
    """(count, n_bands) smooth random gains. `spread` is that of the broadest curve, in nepers of power."""
    weights = rng.standard_normal((count, len(_CURVES)), np.float32) * spread
    gains: Floats = np.exp((weights / np.arange(1, len(_CURVES) + 1, dtype=np.float32) ** 0.7) @ _CURVES)
    return gains


def wander(rng: np.random.Generator, frames_a_turn: float, length: int = LENGTH) -> Floats:
    """(length,) a random line of about unit spread."""
    turns = rng.standard_normal(int(length / frames_a_turn) + 2)
    return np.interp(np.arange(length) / frames_a_turn, np.arange(len(turns)), turns)


def _unit(mel: Floats) -> Floats:
    return np.asarray(mel / ((mel @ VOICE_BAND).mean() + 1e-12), np.float32)


class _Workshop:
    def __init__(self, speech: Sequence[Floats], rng: np.random.Generator) -> None:
        self.speech, self.rng = speech, rng
        self.white = mel_power(rng.standard_normal(20 * LENGTH * HOP + WINDOW, np.float32))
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
        throttle = wander(rng, rng.uniform(15, 120)) * rng.choice([0.02, 0.3, 1.0])
        tones = self.harmonics(np.exp(rng.uniform(np.log(50), np.log(450)) + 0.2 * throttle), 60)
        mixed = _unit(tones * colour(rng, 1, 0.8)) + self.hiss() * 10 ** rng.uniform(-1.3, 0.3)
        return _unit(mixed * np.exp(0.7 * np.outer(throttle, 1 + rng.uniform(0, 0.8) * _BAND_PLACE)))

    def rotor(self) -> Floats:
        turn = 2 * np.pi * self.rng.uniform(3, 30) * np.arange(LENGTH) * HOP / RATE_HZ
        beat = np.exp(self.rng.uniform(0.3, 2) * np.sin(turn))
        return _unit(_unit(self.hiss() * beat[:, None]) + self.rng.uniform(0, 1) * self.hiss())

    def gusts(self) -> Floats:
        rng = self.rng
        layers = [self.hiss() * np.exp(wander(rng, rng.uniform(4, 60)))[:, None] for _ in range(3)]
        return _unit(np.sum(layers, axis=0))

    def clatter(self) -> Floats:
        rng, mel = self.rng, self.hiss()
        for start in rng.integers(LENGTH, size=rng.integers(2, 25)):
            ring = rng.uniform(0.2, 0.88) ** np.arange(min(40, LENGTH - start)) * 10 ** rng.uniform(-0.5, 1.2)
            body = _unit(colour(rng, 1, 1.5) * np.exp(rng.normal(0, 0.8, N_BANDS)))
            mel[start : start + 40] += ring[:, None] * body * self.grain()[: len(ring)]
        return _unit(mel)

    def tune(self) -> Floats:
        rng, mel = self.rng, self.hiss() * 10 ** self.rng.uniform(-2, 0)
        for _ in range(rng.integers(1, 4)):
            note, age = np.divmod(np.arange(LENGTH) + rng.integers(50), rng.integers(12, 60))
            pitch_hz = rng.uniform(110, 700) * 2 ** (rng.integers(13, size=note[-1] + 1) / 12)
            mel += _unit(self.harmonics(pitch_hz[note], 12) * (rng.uniform(0.88, 1) ** age)[:, None])
        return _unit(mel)

    def babble(self) -> Floats:
        """Several voices at once: the takes as others might say them, some backwards or at twice the pace."""
        rng, mel = self.rng, np.zeros((LENGTH, N_BANDS), np.float32)
        for _ in range(rng.integers(2, 10)):
            scraps = [
                self.speech[index][:: rng.choice([-2, -1, 1, 2])]
                for index in rng.integers(len(self.speech), size=12)
            ]
            talker = np.resize(np.concatenate(scraps)[rng.integers(20) :], (LENGTH, N_BANDS))
            stress = np.exp(0.7 * wander(rng, 15))[:, None]
            mel += talker * colour(rng, 1, 0.6) * stress * 10 ** rng.uniform(-0.5, 0)
        return _unit(_unit(mel * self.grain() ** 0.6) + self.hiss() * 10 ** rng.uniform(-2, -0.2))


def make_noises(speech: Sequence[Floats], count: int, rng: np.random.Generator) -> Floats:
    """(count, LENGTH, n_bands) mel power, each of unit power in the voice band."""
    shop = _Workshop(speech, rng)
    kinds = [shop.hiss, shop.engine, shop.engine, shop.rotor, shop.gusts, shop.clatter, shop.tune]
    kinds += [shop.babble] * 4
    return np.array([kinds[index % len(kinds)]() for index in range(count)])
