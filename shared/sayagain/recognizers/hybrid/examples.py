"""Training examples, each drawn anew from the takes in the mel power domain."""

from collections.abc import Sequence

import numpy as np

from sayagain.arrays import Bools, Floats, Ints
from sayagain.audio.spectrum import N_BANDS, VOICE_BAND, bands_within
from sayagain.recognizers.base import Take
from sayagain.recognizers.hybrid import noises
from sayagain.recognizers.hybrid.network import FIRST_STATE, NOISE, OTHER, inputs, E
from sayagain.recognizers.hybrid.voices import Voice

N_VOICES = 3000  # versions of takes that are kept, in all
N_NOISES = E('NN',880)
N_STRANGERS = 400
N_GARBLED = 1200
STRANGER_SPREAD = E('BS',4.0)
MARGIN_STEPS = (2, E('MG',10))
SNR_DB = (E('LO',-7.0), E('HI',12.0))
QUIET_SHARE = E('Q',0.15)
OTHER_SHARE = E('OT',0.1)
NARROW_SHARE = 0.06  # heard down a telephone line


class Examples:
    def __init__(self, takes: Sequence[Sequence[Take]], sizes: Ints, rng: np.random.Generator) -> None:
        self._rng = rng
        self.first_output = FIRST_STATE + np.cumsum(sizes) - sizes
        self._n_bands = max(take.frames.n_bands for own in takes for take in own)
        mels, labels, counts, strangers, donors = [], [], [], [], []
        for own, first in zip(takes, self.first_output, strict=True):
            voices = [Voice(take) for take in own]
            counts.append(max(len(own), int(np.clip(N_VOICES / len(takes), 20, 200))))
            for index in range(counts[-1]):
                voice = voices[index % len(own)]
                mels.append(voice.vary(voices, rng))
                labels.append(np.full(len(mels[-1]), NOISE))
                labels[-1][voice.word] = first + voice.states
            for index in range(-(-N_STRANGERS // len(takes))):
                voice = voices[index % len(own)]
                strangers.append(voice.vary(voices, rng, STRANGER_SPREAD)[voice.word])
            donors += voices[:: 1 + len(takes) * len(own) // 400][:5] or voices[:1]
        counts.append(N_GARBLED)
        for index in rng.integers(len(donors), size=N_GARBLED):
            mels.append(donors[index].garble(donors, rng))
            labels.append(np.full(len(mels[-1]), OTHER))
        self._other_share = OTHER_SHARE + E('OS',0.45) / len(takes) ** 0.7
        self._noises = noises.make_noises(strangers, N_NOISES, rng)
        # Frame 0 is silence, and one more follows the last version.
        silence = np.zeros((1, N_BANDS), np.float32)
        self._mel = np.concatenate([silence, *mels, silence])
        self._label = np.concatenate([[NOISE], *labels, [NOISE]])
        self._length = np.array([len(mel) for mel in mels])
        self._start = 1 + np.cumsum(self._length) - self._length
        self._word_start = self._start + [(label != NOISE).argmax() for label in labels]
        self._word_length = np.array([np.count_nonzero(label) for label in labels])
        self._count = np.array(counts)
        self._first_version = np.cumsum(counts) - self._count

    def batch(self, n_steps: int, classes: Ints) -> tuple[Floats, Ints]:
        """Examples of these classes, end to end: (n_steps, N_INPUTS) inputs and (n_steps,) outputs."""
        rng = self._rng
        n = n_steps // 8
        other = rng.random(n) < self._other_share
        chosen = np.where(other, len(self._count) - 1, np.resize(rng.permutation(classes), n))
        version = self._first_version[chosen] + rng.integers(self._count[chosen])
        length = self._word_length[version]
        frames = np.maximum(2, length * np.exp(rng.normal(0, E('TS',0.11), n)))
        before, after = 2 * rng.integers(*MARGIN_STEPS, (2, n))
        total = before + 2 * np.ceil(frames / 2).astype(int) + after
        n = int(np.searchsorted(np.cumsum(total), 2 * n_steps)) + 1
        which = np.repeat(np.arange(n), total[:n])[: 2 * n_steps]
        time = np.arange(2 * n_steps) - (np.cumsum(total) - total)[which]

        # Where in the word each frame is, from 0 to 1, at a pace that varies within the word.
        place = (time - before[which]) / frames[which]
        for turns in (1, 2, 3):
            place += rng.normal(0, E('TW',0.14) / np.pi / turns, n)[which] * np.sin(np.pi * turns * place.clip(0, 1))
        mel, label = self._speech(version[which], place)

        gain = noises.colour(rng, n, E('EQ',0.2))
        gain /= gain[:, VOICE_BAND > 0].mean(axis=1, keepdims=True)
        mel *= gain[which]
        mel *= self._drift(len(mel))
        mel, noise = self._in_noise(mel, which, time, other[:n])
        level = np.exp(rng.normal(0, E('LV',1.0), (n, 1))).astype(np.float32)
        bands = np.where(rng.random(n) < NARROW_SHARE, bands_within(4000), N_BANDS).clip(0, self._n_bands)
        level = (level * (np.arange(N_BANDS) < bands[:, None]))[which]
        return inputs(mel * level, noise * level), label[::2]

    def _drift(self, n_frames: int) -> Floats:
        """No two takes have their sounds equally loud or bright."""
        count = n_frames // 12 + 2
        turns = noises.colour(self._rng, count, E('DR',0.25)) * np.exp(self._rng.normal(0, E('DG',0.4), (count, 1))).astype(np.float32)
        share = (np.arange(12, dtype=np.float32) / 12)[:, None]
        return (turns[:-1, None] * (1 - share) + turns[1:, None] * share).reshape(-1, N_BANDS)[:n_frames]

    def _speech(self, version: Ints, place: Floats) -> tuple[Floats, Ints]:
        """Each frame's mel power and output, from its version and its place in the word."""
        frame = self._word_start[version] + place * self._word_length[version]
        inside = (frame >= self._start[version]) & (frame < self._start[version] + self._length[version] - 1)
        whole = np.where(inside, frame, 0).astype(int)
        share = np.where(inside, frame - whole, 0).astype(np.float32)[:, None]
        return self._mel[whole] * (1 - share) + self._mel[whole + 1] * share, self._label[whole]

    def _in_noise(self, speech: Floats, which: Ints, time: Ints, other: Bools) -> tuple[Floats, Floats]:
        """The mixture, and the noise's mean as it would be heard before and after the word."""
        rng, n = self._rng, which[-1] + 1
        snr_db = np.where(rng.random(n) < QUIET_SHARE, rng.uniform(SNR_DB[1], 45, n), rng.uniform(*SNR_DB, n))
        snr_db = np.where(other, np.maximum(snr_db, rng.uniform(0, 10, n)), snr_db)
        noise, heard = np.zeros_like(speech), np.zeros((n, N_BANDS), np.float32)
        second = rng.random(n) ** 2 * E('N2',0.5)
        for share in (1 - second, second):
            kind, start = rng.integers(N_NOISES, size=n), rng.integers(noises.LENGTH, size=n)
            gain = noises.colour(rng, n, 0.4)
            power = (self._noises[kind, ::8].mean(axis=1) * gain) @ VOICE_BAND
            gain *= (0.5 * share * 10 ** (-snr_db / 10) / power).astype(np.float32)[:, None]
            heard += self._noises[kind[:, None], (start[:, None] + _AROUND) % noises.LENGTH].mean(axis=1) * gain
            noise += self._noises[kind[which], (start[which] + time) % noises.LENGTH] * gain[which]
        if E('ND',1): noise *= self._drift(len(noise))
        # Speech and noise also add with a phase, which averages out over a wide band.
        phase = rng.random(speech.shape, np.float32) - 0.5
        return speech + noise + np.sqrt(speech * noise) * phase * _PHASE, (heard * noises.colour(rng, n, E('NE',0.3)))[which]


_PHASE = np.linspace(3.4, 1.4, N_BANDS, dtype=np.float32)
_AROUND = np.concatenate([np.arange(-60, 0, 3), np.arange(70, 100, 3)])
