"""Training examples, each drawn anew in the mel power domain: words, through a channel, in noise."""

import numpy as np

from sayagain.acoustic.network import inputs
from sayagain.arrays import Bools, Floats, Ints, kernel
from sayagain.audio.spectrum import N_BANDS, VOICE_BAND
from sayagain.augment import channels
from sayagain.augment.noises import LENGTH, Workshop, colour
from sayagain.augment.speech import Speech, Stock
from sayagain.voters.base import TrainingSet

STEADY_SHARE = 0.4  # of the noises, which do not drift
SNR_DB = (-6.0, 12.0)  # of most examples: quiet is easy, and needs few
QUIET_SHARE = 0.25
TALKER_SHARE, TALKER_DB = 0.12, (10.0, 22.0)  # someone else speaks, this far below the user
KNOCK_SHARE = 0.15  # of the scenes, in which a key clicks or something is put down
TRIMMED_SHARE = 0.06  # cut so close that the noise is taken for less than it is
LEVEL_SPREAD = (1.0, 0.5)  # nepers by which the endpoint stage misjudges the level: at 0 dB, and at 15

_PHASE = np.linspace(2.6, 1.0, N_BANDS, dtype=np.float32)
_AROUND = np.r_[-34:0:2, 36:50:2]  # steps, from a scene's first
_POOL_STEPS = 12_000


class Examples:
    def __init__(self, training_set: TrainingSet, draws: Floats, rng: np.random.Generator) -> None:
        """Keeps voices and noises in proportion to `draws`: how often each class will be said."""
        self._rng, self._variety = rng, training_set.variety
        self._stock = Stock(training_set, draws, rng)
        self.sizes = self._stock.sizes
        self._widest = np.array([take.frames.passband for own in training_set.takes for take in own]).max(0)
        shop, count = Workshop(self._stock.babblers, rng), int(np.clip(draws.sum() / 60, 22, 900))
        self._n_beds = count
        talkers, knocks = ([make() for _ in range(count // 10)] for make in (shop.talker, shop.knocks))
        self._noises = np.array([*shop.beds(count), *talkers, *knocks])
        self._noise_means = self._noises.mean(axis=1)
        # Drawing these anew for each batch would cost more than all else in it.
        self._grain = np.resize(shop.white, (_POOL_STEPS, N_BANDS))
        self._drift = _drift(rng)
        self._phase = (rng.random((_POOL_STEPS, N_BANDS), np.float32) - 0.5) * _PHASE

    def batch(self, n_steps: int) -> tuple[Floats, Ints]:
        """Examples end to end: (n_steps, N_INPUTS) inputs and (n_steps,) outputs."""
        rng, speech = self._rng, self._stock.say(n_steps)
        scene, n = speech.scene, len(speech.garbled)

        def some(pool: Floats) -> Floats:
            return pool[rng.integers(len(pool) - n_steps) :][:n_steps]

        said = speech.mel * some(self._drift)
        mel = channels.transmitted(said, scene, some(self._grain), self._stock.spectrum, self._variety, rng)
        snr_db = self._snr_db(speech)
        kinds, starts, gains = self._sources(snr_db)
        steady = rng.random(n) < STEADY_SHARE
        noise = _noise(self._noises, scene, kinds, starts, gains, some(self._drift), steady)
        # Speech and noise also add with a phase, which averages out over a wide band.
        mel += noise + np.sqrt(mel * noise) * some(self._phase)

        around = self._noises[kinds[:, :3, None], (starts[:, :3, None] + _AROUND) % LENGTH].mean(axis=2)
        heard = (around * gains[:, :3]).sum(axis=1) * colour(rng, n, 0.3)
        heard *= np.where(rng.random((n, 1)) < TRIMMED_SHARE, rng.uniform(0.15, 1, (n, 1)), 1)
        level = np.exp(rng.normal(0, np.interp(snr_db, [0, 15], LEVEL_SPREAD))).astype(np.float32)[:, None]
        passband = channels.bands(n, self._widest, rng)
        return inputs(mel * level[scene], (heard * level)[scene], passband[scene]), speech.outputs

    def _snr_db(self, speech: Speech) -> Floats:
        rng, n = self._rng, len(speech.garbled)
        quiet = SNR_DB[1] + 33 * rng.random(n) ** 1.5
        snr_db = np.where(rng.random(n) < QUIET_SHARE, quiet, rng.uniform(*SNR_DB, n))
        # A rhyme cannot be told from its command in the worst noise, and trying costs accuracy there.
        return np.where(speech.garbled, np.maximum(snr_db, rng.uniform(0, 12, n)), snr_db)

    def _sources(self, snr_db: Floats) -> tuple[Ints, Ints, Floats]:
        """Each scene's two beds of noise, talker and knocks: which, from where on, and each band's gain."""
        rng, n, beds, few = self._rng, len(snr_db), self._n_beds, self._n_beds // 10
        firsts, ends = (0, 0, beds, beds + few), (beds, beds, beds + few, beds + 2 * few)
        kinds = rng.integers(firsts, ends, size=(n, 4))
        second, bed = rng.random(n) ** 2 / 2, 0.5 * 10 ** (-snr_db / 10)
        talker = 0.5 * 10 ** (-rng.uniform(*TALKER_DB, n) / 10) * (rng.random(n) < TALKER_SHARE)
        knocks = np.exp(rng.uniform(-6, -2.5, n)) * (rng.random(n) < KNOCK_SHARE)
        gains = colour(rng, 4 * n, 0.4).reshape(n, 4, N_BANDS)
        powers = np.c_[(1 - second) * bed, second * bed, talker, knocks]
        gains *= (powers / ((self._noise_means[kinds] * gains) @ VOICE_BAND))[:, :, None]
        return kinds, rng.integers(LENGTH, size=(n, 4)), gains


def _drift(rng: np.random.Generator, steps_a_turn: int = 6) -> Floats:
    """(_POOL_STEPS, n_bands) changing gains: no two takes have their sounds equally loud or bright."""
    count = _POOL_STEPS // steps_a_turn + 1
    turns = colour(rng, count, 0.25) * np.exp(0.4 * rng.standard_normal((count, 1), np.float32))
    share = (np.arange(steps_a_turn, dtype=np.float32) / steps_a_turn)[:, None]
    gains: Floats = turns[:-1, None] * (1 - share) + turns[1:, None] * share
    return gains.reshape(-1, N_BANDS)


@kernel
def _noise(
    noises: Floats, scene: Ints, kinds: Ints, starts: Ints, gains: Floats, drift: Floats, steady: Bools
) -> Floats:
    out, time = np.zeros((len(scene), N_BANDS), np.float32), 0
    for step, own in enumerate(scene):
        time = time + 1 if step and own == scene[step - 1] else 0
        for source in range(kinds.shape[1]):
            row = noises[kinds[own, source], (starts[own, source] + time) % LENGTH]
            for band in range(N_BANDS):
                out[step, band] += row[band] * gains[own, source, band]
        if not steady[own]:
            for band in range(N_BANDS):
                out[step, band] *= drift[step, band]
    return out
