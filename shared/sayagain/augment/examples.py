"""Training examples, each drawn anew from the takes in the mel power domain."""

from collections.abc import Sequence

import numpy as np

from sayagain.acoustic.network import FIRST_STATE, NOISE, OTHER, inputs
from sayagain.arrays import Bools, Floats, Ints
from sayagain.audio.spectrum import N_BANDS, VOICE_BAND, bands_within
from sayagain.augment import noises
from sayagain.augment.voices import Voice
from sayagain.features.cepstrum import TO_MFCC, log_steps
from sayagain.voters.base import Take

MARGIN_STEPS = (2, 7)  # of noise on either side of a word
SCENE_WORDS = 3  # in one noise: if it changed before every word, the change would give the word away
STEADY_SHARE = 0.4  # of the noises, which do not drift
SNR_DB = (-6.0, 12.0)  # of most examples: quiet is easy, and needs few
QUIET_SHARE = 0.17
NARROW_SHARE = 0.06  # heard down a telephone line
LEVEL_SPREAD = 1.0  # nepers: in heavy noise, the endpoint stage's estimate of the level is this far out
BABBLE_SPREAD = 4.0  # the voices in the babble are other people's
ONE_VOICE, MANY_VOICES = 3.0, 3.8  # how far apart the mean cepstra of a command's takes lie

_PHASE = np.linspace(3.4, 1.4, N_BANDS, dtype=np.float32)
_AROUND = np.concatenate([np.arange(-60, 0, 3), np.arange(70, 100, 3)])  # frames, from a scene's first


def variety(takes: Sequence[Sequence[Take]]) -> float:
    """0 if the takes sound like one person's, 1 if like a crew's, whose next member will differ again."""
    variances = [
        np.var(
            [log_steps(take.clean)[take.word].mean(axis=0) @ TO_MFCC[:, 2:16] for take in own], 0, ddof=1
        ).sum()
        for own in takes
        if len(own) > 1
    ]
    return float(np.interp(np.sqrt(np.mean(variances or [0])), [ONE_VOICE, MANY_VOICES], [0, 1]))


def is_multi_speaker(takes: Sequence[Sequence[Take]]) -> bool:
    return variety(takes) > 0.7


class Examples:
    def __init__(
        self, takes: Sequence[Sequence[Take]], sizes: Ints, n_updates: int, rng: np.random.Generator
    ) -> None:
        """Keeps a stock of voices and noises in proportion to the number of batches that will be drawn."""
        self._rng, self._variety = rng, variety(takes)
        self._n_bands = max(take.frames.n_bands for own in takes for take in own)
        # The fewer the commands, the less they teach each other of what a command is not.
        self._other_share = 0.13 + 0.42 / len(takes) ** 0.7
        mels, labels, counts, babblers, donors = [], [], [], [], []
        for own, first in zip(takes, FIRST_STATE + np.cumsum(sizes) - sizes, strict=True):
            voices = [Voice(take) for take in own]
            counts.append(max(len(own), int(np.clip(3 * n_updates / len(takes), 20, 200))))
            for index in range(counts[-1]):
                voice = voices[index % len(own)]
                mels.append(voice.vary(voices, rng, 1.15 + 2 * self._variety))
                labels.append(np.full(len(mels[-1]), NOISE, np.int32))
                labels[-1][voice.word] = first + voice.states
            for index in range(1 + min(n_updates, 400) // len(takes)):
                voice = voices[index % len(own)]
                babblers.append(voice.vary(voices, rng, BABBLE_SPREAD)[voice.word])
            donors += voices[: 1 + 200 // len(takes)]
        counts.append(min(4 * n_updates, 3000))
        for index in rng.integers(len(donors), size=counts[-1]):
            mels.append(
                donors[index].garble(donors, rng, rng.choice([1.2 + 2 * self._variety] * 2 + [BABBLE_SPREAD]))
            )
            labels.append(np.full(len(mels[-1]), OTHER, np.int32))
        self._noises = noises.make_noises(babblers, int(np.clip(n_updates, 22, 1100)), rng)
        self._noise_means = self._noises.mean(axis=1)

        silence = np.zeros((2, N_BANDS), np.float32)
        self._mel, self._label = np.concatenate([silence, *mels]), np.concatenate([[NOISE, NOISE], *labels])
        self._length = np.array([len(mel) for mel in mels])
        self._start = len(silence) + np.cumsum(self._length) - self._length
        self._word_start = self._start + np.array([(label != NOISE).argmax() for label in labels])
        self._word_length = np.array([np.count_nonzero(label != NOISE) for label in labels])
        self._count = np.array(counts)  # of each class's versions; the garbled ones come last
        self._first_version = np.cumsum(counts) - self._count

    def batch(self, n_steps: int, classes: Ints) -> tuple[Floats, Ints]:
        """Examples of these classes, end to end: (n_steps, N_INPUTS) inputs and (n_steps,) outputs."""
        rng, n = self._rng, n_steps // (2 * MARGIN_STEPS[0])
        other = rng.random(n) < self._other_share  # for each scene
        chosen = np.resize(rng.permutation(classes), n)
        chosen[other.repeat(SCENE_WORDS)[:n]] = len(self._count) - 1
        version = self._first_version[chosen] + rng.integers(self._count[chosen])
        pace = np.exp(rng.normal(0, 0.11 + 0.06 * self._variety, n))
        frames = np.maximum(2, self._word_length[version] * pace)
        before, after = 2 * rng.integers(*MARGIN_STEPS, (2, n))
        total = before + 2 * np.ceil(frames / 2).astype(int) + after
        n = int(np.searchsorted(np.cumsum(total), 2 * n_steps)) + 1
        which = np.repeat(np.arange(n), total[:n])[: 2 * n_steps]  # each frame's example
        time = np.arange(2 * n_steps) - (np.cumsum(total) - total)[which]

        # Where in the word each frame is, from 0 to 1, at a pace that varies within the word.
        place = (time - before[which]) / frames[which]
        for turns in (1, 2, 3):
            place += rng.normal(0, 0.045 / turns, n)[which] * np.sin(np.pi * turns * place.clip(0, 1))
        mel, label = self._speech(version[which], place)
        microphone = noises.colour(rng, n, 0.25 + 0.6 * self._variety)
        microphone /= microphone[:, VOICE_BAND > 0].mean(axis=1, keepdims=True)
        mel *= (microphone * np.exp(0.3 * rng.standard_normal((n, 1), np.float32)))[which]
        mel *= self._drift(len(mel))

        scene = which // SCENE_WORDS
        n = int(scene[-1]) + 1
        mel, noise = self._in_noise(mel, scene, other[:n])
        bands = np.where(rng.random(n) < NARROW_SHARE, bands_within(4000), N_BANDS).clip(0, self._n_bands)
        level = np.exp(rng.normal(0, LEVEL_SPREAD, (n, 1))) * (np.arange(N_BANDS) < bands[:, None])
        level = level.astype(np.float32)
        return inputs(mel * level[scene], (noise * level)[scene]), label[::2]

    def _drift(self, n_frames: int, frames_a_turn: int = 12) -> Floats:
        """(n_frames, n_bands) changing gains: no two takes have their sounds equally loud or bright."""
        count = n_frames // frames_a_turn + 2
        turns = noises.colour(self._rng, count, 0.25)
        turns *= np.exp(0.4 * self._rng.standard_normal((count, 1), np.float32))
        share = (np.arange(frames_a_turn, dtype=np.float32) / frames_a_turn)[:, None]
        gains: Floats = turns[:-1, None] * (1 - share) + turns[1:, None] * share
        return gains.reshape(-1, N_BANDS)[:n_frames]

    def _speech(self, version: Ints, place: Floats) -> tuple[Floats, Ints]:
        """Each frame's mel power and output, from its version and its place in the word."""
        frame = self._word_start[version] + place * self._word_length[version]
        inside = (frame >= self._start[version]) & (frame < self._start[version] + self._length[version] - 1)
        frame = np.where(inside, frame, 0)
        whole, share = frame.astype(int), (frame % 1).astype(np.float32)[:, None]
        return self._mel[whole] * (1 - share) + self._mel[whole + 1] * share, self._label[whole]

    def _in_noise(self, speech: Floats, scene: Ints, other: Bools) -> tuple[Floats, Floats]:
        """The mixture, and each scene's noise as it would be estimated from before and after a word."""
        rng, n = self._rng, len(other)
        time = np.arange(len(scene)) - np.searchsorted(scene, scene)
        snr_db = np.where(rng.random(n) < QUIET_SHARE, rng.uniform(SNR_DB[1], 45, n), rng.uniform(*SNR_DB, n))
        # A rhyme cannot be told from its command in the worst noise, and trying costs accuracy there.
        snr_db = np.where(other, np.maximum(snr_db, rng.uniform(0, 10, n)), snr_db)
        noise, heard = np.zeros_like(speech), np.zeros((n, N_BANDS), np.float32)
        second = rng.random(n) ** 2 / 2
        for share in (1 - second, second):
            kind, start = rng.integers(len(self._noises), size=n), rng.integers(noises.LENGTH, size=n)
            gain = noises.colour(rng, n, 0.4)
            power = (self._noise_means[kind] * gain) @ VOICE_BAND
            gain *= (0.5 * share * 10 ** (-snr_db / 10) / power).astype(np.float32)[:, None]
            heard += (
                self._noises[kind[:, None], (start[:, None] + _AROUND) % noises.LENGTH].mean(axis=1) * gain
            )
            noise += self._noises[kind[scene], (start[scene] + time) % noises.LENGTH] * gain[scene]
        noise *= np.where((rng.random(n) < STEADY_SHARE)[scene, None], 1, self._drift(len(noise)))
        # Speech and noise also add with a phase, which averages out over a wide band.
        phase = (rng.random(speech.shape, np.float32) - 0.5) * _PHASE
        return speech + noise + np.sqrt(speech * noise) * phase, heard * noises.colour(rng, n, 0.3)
