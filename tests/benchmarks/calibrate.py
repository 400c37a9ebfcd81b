"""Fit what the voters' scores are worth, and write the two files in shared/sayagain/calibration.

    python -m tests.benchmarks.calibrate CORPUS

Run it after any change to the front end or a voter; it takes about half an hour of one core. It reads only
the enrollment takes of the first half of the speakers, and makes its own noise and rooms. The other
speakers are left to check the result on.
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import sayagain.calibration
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.calibration.fit import Trial, cautious, fit
from sayagain.calibration.weights import Calibration, file_name
from sayagain.endpoint.clip import cut
from sayagain.engine import Engine
from sayagain.evaluation.noise import engine_noise, in_noise, speech_power
from sayagain.model import Model
from sayagain.settings import Settings
from sayagain.training import train
from tests.support import conditions
from tests.support.corpus import ENROLLED_TAKES, Corpus, Speaker, load


class Plan(NamedTuple):
    """One vocabulary. Speakers count from 1. If `tried` is empty, the teacher's other takes are tried."""

    words: str
    teachers: tuple[int, ...]
    n_commands: int
    n_takes: int  # of each command from each teacher
    tried: tuple[int, ...] = ()
    n_trials: int = 700


PLANS = (
    *(Plan("arabic", (speaker,), 26, 4, n_trials=1000) for speaker in range(1, 7)),
    *(Plan("digits", (speaker,), 7, 4) for speaker in (1, 2)),
    *(Plan("arabic", (speaker,), 1, 4 - speaker % 2, n_trials=300) for speaker in range(1, 7)),
    *(Plan("arabic", (speaker,), 3, 3, n_trials=400) for speaker in (2, 5, 6)),
    Plan("arabic", (1,), 10, 1),
    Plan("arabic", (4,), 10, 2),
    Plan("arabic", (1, 2, 3, 4), 28, 2, (5, 6), 900),
    Plan("arabic", (3, 4, 5, 6), 28, 2, (1, 2), 900),
    Plan("arabic", (1, 2, 5, 6), 8, 1, (3, 4), 400),
    Plan("arabic", (1, 2, 4, 5, 6), 3, 2, (3,), 400),
    *(
        Plan("digits", (speaker,), n_commands, 4, n_trials=500)
        for speaker in (1, 2)
        for n_commands in (5, 6, 8)
    ),
    *(Plan("arabic", (speaker,), 14, 4) for speaker in range(1, 7)),
)
SNRS_DB = (None, None, 20, 15, 12, 9, 6, 6, 3, 0)
CHANGED_SHARE, PHRASE_SHARE, KNOWN_SHARE = 0.5, 0.1, 0.45
# A word that rhymes with a command gets through every time that it is said, and in quiet, turning it away
# costs few commands. More words rhyme in a telephone's band. These log-odds hold other words to about
# 3% on the first half of the speakers.
CAUTION = {"quiet*rivals": 1.6, "quiet*narrow": 2.0}
UNKNOWN_SHARE = 0.3  # of what a user says to a large vocabulary; a small one hears more that it lacks


def talker(speakers: list[Speaker], rng: np.random.Generator) -> np.ndarray:
    """Twenty seconds of one speaker's words."""
    paths = [p for own in speakers[rng.integers(len(speakers))].takes.values() for p in own[:ENROLLED_TAKES]]
    takes = (load(paths[index]) for index in rng.integers(len(paths), size=70))
    words = [take[conditions.span(take)] / np.sqrt(speech_power(take)) for take in takes]
    return np.resize(np.concatenate(words)[rng.integers(9999) :], 20 * RATE_HZ)


def noises(others: list[Speaker], rng: np.random.Generator) -> list[np.ndarray]:
    """An engine, a saw, a gusty hiss, a rumble with knocks, and two babbles of other speakers."""
    length = 20 * RATE_HZ

    def wandering(turns: int, spread: float) -> np.ndarray:
        return np.exp(
            np.interp(np.arange(length), np.linspace(0, length, turns), rng.normal(0, spread, turns))
        )

    hiss = rng.standard_normal(length)
    saw = (np.cumsum(150 * (revs := wandering(25, 0.25))) / RATE_HZ % 1 - 0.5 + 0.04 * hiss) * revs
    rumble = conditions.coloured(hiss, [100, 1000, 4000], [20, 0, -12]) * (1 + wandering(600, 1) ** 2 / 20)
    babbles = [sum(talker(others, rng) for _ in range(count)) for count in (5, 12)]
    return [engine_noise(20, rng), saw, hiss * wandering(60, 0.3), rumble, *babbles]


def heard(
    speech: np.ndarray, beds: list[np.ndarray], other: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The speech at some SNR and, half the time, with one more thing changed."""
    changes = [*conditions.OF_THE_SPEECH, *conditions.OF_THE_CHANNEL, "room", "talker", "tight"]
    change = rng.choice(changes) if rng.random() < CHANGED_SHARE else None
    snr_db = SNRS_DB[rng.integers(6 if change else len(SNRS_DB))]
    if change in conditions.OF_THE_SPEECH:
        speech = conditions.OF_THE_SPEECH[change](speech, rng)
    samples = (
        in_noise(speech, beds[rng.integers(len(beds))], snr_db or 0, rng) if snr_db is not None else speech
    )
    lead = 0 if snr_db is None else round(0.6 * RATE_HZ)
    if change == "talker":
        voice = np.resize(np.roll(other, rng.integers(len(other))), len(samples))
        samples = samples + voice * np.sqrt(speech_power(samples) * 10 ** -rng.uniform(1.1, 1.8))
    elif change == "tight":
        own, room = conditions.span(speech), rng.integers(RATE_HZ // 8)
        samples = samples[max(0, lead + own.start - room) : lead + own.stop + room]
    elif change in conditions.OF_THE_CHANNEL:
        samples = conditions.OF_THE_CHANNEL[change](samples, rng)
    return (np.round(samples * min(1, 1 / np.abs(samples).max()) * 32767) / 32768).astype(np.float32)


class Vocabulary:
    def __init__(self, corpus: Corpus, number: int) -> None:
        self.corpus, self.plan = corpus, (plan := PLANS[number])
        rng, speakers = np.random.default_rng(number), corpus.speakers(plan.words)
        words, order = list(map(str, rng.permutation(speakers[0].commands))), rng.permutation(ENROLLED_TAKES)
        commands = words[: plan.n_commands]

        def paths(numbers: tuple[int, ...], word: str, takes: np.ndarray) -> list[Path]:
            return [speakers[speaker - 1].takes[word][take] for speaker in numbers for take in takes]

        self.takes = {word: paths(plan.teachers, word, order[: plan.n_takes]) for word in commands}
        tried, untaught = plan.tried or plan.teachers, order if plan.tried else order[plan.n_takes :]
        self.known = [(word, path) for word in commands for path in paths(tried, word, untaught)]
        self.unknown = [
            (None, path) for word in words[plan.n_commands :] for path in paths(tried, word, order)
        ]
        self.bandwidth_hz = min(soundfile.info(self.known[0][1]).samplerate, RATE_HZ) // 2
        self._rng = rng

    def train(self) -> Model:
        takes = {
            w: [Audio(load(p), bandwidth_hz=self.bandwidth_hz) for p in own] for w, own in self.takes.items()
        }
        return train("calibration", "", takes, Settings(), thorough=True)

    def trials(self, model: Model) -> Iterator[Trial]:
        rng, plan, engine = self._rng, self.plan, Engine(model)
        others = [
            own
            for at, own in enumerate(self.corpus.speakers()[:6], 1)
            if at not in (plan.tried or plan.teachers)
        ]
        beds, other = noises(others, rng), talker(others, rng)
        unknown_share = UNKNOWN_SHARE + 0.4 / plan.n_commands
        for _ in range(plan.n_trials):
            alone, known = rng.random() > PHRASE_SHARE, rng.random() < KNOWN_SHARE
            pool = self.known if known or not alone else self.unknown
            said, path = pool[rng.integers(len(pool))]
            speech = load(path)
            if not alone:
                pair = [speech, load(self.unknown[rng.integers(len(self.unknown))][1])][
                    :: rng.choice([1, -1])
                ]
                speech = conditions.joined(*pair, 0.3 * rng.random() ** 2, rng.uniform(-3, 3))
            audio = Audio(heard(speech, beds, other, rng), bandwidth_hz=self.bandwidth_hz)
            utterance = cut(audio, model.manifest.endpoint)
            if not utterance.heard.problem:
                weight = (1 - unknown_share) / KNOWN_SHARE if said else unknown_share / (1 - KNOWN_SHARE)
                yield Trial(model.manifest, utterance.heard, engine.scores(utterance), said, alone, weight)


def collect(corpus: Corpus, number: int) -> list[Trial]:
    with threadpool_limits(1, "blas"):
        vocabulary = Vocabulary(corpus, number)
        return list(vocabulary.trials(vocabulary.train()))


def save(calibration: Calibration, *, multi_speaker: bool) -> None:
    file = Path(sayagain.calibration.__file__).with_name(file_name(multi_speaker=multi_speaker))
    file.write_bytes(msgspec.json.format(msgspec.json.encode(calibration), indent=1) + b"\n")


def main() -> None:
    with ProcessPoolExecutor() as pool:
        collected = list(pool.map(partial(collect, Corpus(Path(sys.argv[1]))), range(len(PLANS))))
    for several in (False, True):
        own = [trials for plan, trials in zip(PLANS, collected, strict=True) if bool(plan.tried) == several]
        save(cautious(fit([trial for trials in own for trial in trials]), CAUTION), multi_speaker=several)


if __name__ == "__main__":
    main()
