"""The tables of docs/accuracy.md, on the second half of the speakers: no constant was chosen on them."""

import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import soundfile
import soxr

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.live import Segmenter
from sayagain.engine import Engine
from sayagain.evaluation.noise import band_power, in_noise, speech_power
from sayagain.result import Result
from sayagain.settings import HybridSettings, Settings
from sayagain.training import train
from tests.benchmarks.bench import CORES, Bench, Sizes, table
from tests.support import conditions
from tests.support.corpus import ENROLLED_TAKES, Corpus, Speaker, load

NOISES = {"clean": None, "12 dB": 12, "6 dB": 6, "0 dB": 0}
FIELD = ("same", *conditions.OF_THE_SPEECH, *conditions.OF_THE_CHANNEL, "talker", "phrase")
FIELD_DB, STREAM_DB, SCENE_S = 15, 12, 40

type Marks = dict[tuple[str, str, str], list[float]]  # by table, row and column


class Trial:
    """One vocabulary, and the marks that it earns."""

    def __init__(
        self, corpus: Corpus, sizes: Sizes, teachers: list[Speaker], n_commands: int, n_takes: int
    ) -> None:
        self.corpus, self.marks, self.rng = corpus, defaultdict(list), np.random.default_rng(0)
        first = teachers[0].tests()[0][1]
        self.rate_hz, order = (
            min(soundfile.info(first).samplerate, RATE_HZ),
            list(first.parent.parent.name.encode()),
        )
        self.commands = list(
            map(str, np.random.default_rng(order).permutation(teachers[0].commands)[:n_commands])
        )
        takes = {
            name: [self.audio(load(path)) for own in teachers for path in own.takes[name][:n_takes]]
            for name in self.commands
        }
        self.engine = Engine(
            train("trial", "", takes, Settings(hybrid=HybridSettings(sizes.effort)), thorough=True)
        )

    def audio(self, samples: np.ndarray) -> Audio:
        """As from a 16-bit file at the data set's own rate."""
        samples = soxr.resample(np.float32(samples), RATE_HZ, self.rate_hz)
        samples = np.round(samples / max(1, np.abs(samples).max()) * 32767) / 32768
        return Audio(soxr.resample(samples, self.rate_hz, RATE_HZ), self.rate_hz // 2)

    def noisy(self, speech: np.ndarray, snr_db: float | None) -> np.ndarray:
        if snr_db is None:
            return speech
        return in_noise(
            speech, self.corpus.noise(self.rng.choice(self.corpus.noise_kinds), self.rng), snr_db, self.rng
        )

    def mark(self, name: str, column: str, said: str, result: Result) -> None:
        if said in self.commands:
            rows = {"named": result.best == said, "accepted": result.command == said}
            rows["accepted as another"] = result.command not in (None, said)
        else:
            rows = {"other words accepted": result.command is not None}
        for row, value in rows.items():
            self.marks[name, row, column].append(100 * value)

    def clips(self, name: str, speakers: Iterable[Speaker], columns: Iterable[str]) -> None:
        for column in columns:
            for said, path in (test for speaker in speakers for test in speaker.tests()):
                result = self.engine.recognize(self.audio(self.noisy(load(path), NOISES[column])))
                self.mark(name, column, said, result)
                self.marks[name, "calibration error", column].append((result.confidence, result.best == said))
                for voter, named in result.votes.items() if said in self.commands else ():
                    self.marks[f"{name}: named by each voter", f"`{voter}`", column].append(
                        100 * (named == said)
                    )

    def field(self, speaker: Speaker) -> None:
        tests, rng = speaker.tests(), self.rng
        others = [path for said, path in tests if said not in self.commands]
        for change in FIELD:
            for said, path in tests:
                speech = conditions.OF_THE_SPEECH.get(change, lambda samples, _: samples)(load(path), rng)
                if change == "phrase":
                    pair = [speech, load(others[rng.integers(len(others))])][:: rng.choice([1, -1])]
                    said, speech = "", conditions.joined(*pair, rng.uniform(0, 0.2))
                samples = self.noisy(speech, FIELD_DB)
                if change == "talker":
                    talk = load(self.corpus.talk[rng.integers(len(self.corpus.talk))])
                    gain = np.sqrt(speech_power(speech) / speech_power(talk)) / 4
                    samples = samples + gain * np.resize(talk[rng.integers(len(talk) // 2) :], len(samples))
                samples = conditions.OF_THE_CHANNEL.get(change, lambda samples, _: samples)(samples, rng)
                self.mark(
                    "Other rooms, microphones and voices",
                    change,
                    said,
                    self.engine.recognize(self.audio(samples)),
                )

    def listen(self, sounds: Iterable[np.ndarray]) -> tuple[list[Result], list[tuple[float, float]]]:
        """The results for these sounds, 1-2 s apart in a changing noise, and each sound's start and end."""
        pieces, spans, at = [], [], 0
        for sound in sounds:
            pause, own = self.rng.integers(RATE_HZ, 2 * RATE_HZ), conditions.span(sound)
            pieces.append(np.pad(0.03 * sound / np.sqrt(speech_power(sound)), (pause, 0)))
            spans.append(((at + pause + own.start) / RATE_HZ, (at + pause + own.stop) / RATE_HZ))
            at += len(pieces[-1])
        samples = np.pad(np.concatenate(pieces), (0, RATE_HZ))
        for scene in np.split(samples, range(SCENE_S * RATE_HZ, len(samples), SCENE_S * RATE_HZ)):
            noise = self.corpus.noise(self.rng.choice(self.corpus.noise_kinds), self.rng)
            noise = np.pad(noise, (0, max(0, len(scene) - len(noise))), "reflect")[: len(scene)]
            scene += noise * 0.03 / np.sqrt(band_power(noise).mean() * 10 ** (STREAM_DB / 10))
        found = Segmenter(self.engine.manifest.endpoint).feed(self.audio(samples))
        return [self.engine.judge(utterance) for utterance in found], spans

    def stream(self, speaker: Speaker, passages: list[Path]) -> None:
        name, column = "Continuous listening", f"{STREAM_DB} dB"
        tests = [speaker.tests()[at] for at in self.rng.permutation(len(speaker.tests()))]
        results, spans = self.listen(load(path) for _, path in tests)
        for (said, _), (start_s, end_s) in zip(tests, spans, strict=True):
            during = (r for r in results if r.start_s is not None and r.start_s < end_s and r.end_s > start_s)
            result = max(during, key=lambda result: result.confidence, default=Result())
            self.mark(name, column, said, result)
            if result.command == said:
                self.marks[name, "delay, ms", column].append(1000 * (result.emitted_s - end_s))
        results, spans = self.listen(map(load, passages))
        for row, field in (("false alarms an hour", "command"), ('"say again" an hour', "say_again")):
            count = sum(bool(getattr(result, field)) for result in results)
            self.marks[name, row, column].append(count * 3600 / spans[-1][1])


def _own_voice(corpus: Corpus, sizes: Sizes, words: str, number: int) -> Marks:
    speaker = corpus.speaker(number, words).only(sizes.usual.commands)
    trial = Trial(corpus, sizes, [speaker], round(0.76 * len(speaker.commands)), ENROLLED_TAKES)
    trial.clips(f"{words.capitalize()}, {len(trial.commands)} commands", [speaker], NOISES)
    if words == "arabic":
        trial.field(speaker)
        trial.stream(speaker, corpus.talk[: 2 * sizes.usual.commands])
    return trial.marks


def _one_command(corpus: Corpus, sizes: Sizes, words: str, number: int) -> Marks:
    speaker = corpus.speaker(number, words).only(sizes.usual.commands)
    trial = Trial(corpus, sizes, [speaker], 1, ENROLLED_TAKES)
    trial.clips("A single command", [speaker, *[speaker.only(trial.commands)] * 3], ("clean", "6 dB"))
    return {key: marks for key, marks in trial.marks.items() if "named" not in key[0] + key[1]}


def _strangers(corpus: Corpus, sizes: Sizes, words: str, half: int) -> Marks:
    speakers = [own.only(sizes.usual.commands) for own in corpus.speakers(words)]
    trial = Trial(corpus, sizes, speakers[:half], round(0.76 * len(speakers[0].commands)), 2)
    trial.clips("Strangers", speakers[half:], ("clean", "6 dB"))
    return trial.marks


def _jobs(corpus: Corpus) -> Iterator[tuple[Callable, str, int]]:
    arabic, digits = (len(corpus.speakers(words)) for words in ("arabic", "digits"))
    yield from ((_own_voice, "arabic", number + 1) for number in range(arabic // 2, arabic))
    yield from ((_own_voice, "digits", number + 1) for number in range(digits // 2, digits))
    yield _strangers, "arabic", arabic // 2
    yield from ((_one_command, "arabic", number + 1) for number in range(arabic // 2, arabic))


def _cell(row: str, marks: list) -> str:
    if row == "calibration error":
        confidence, right = np.array(marks).T
        bins = np.minimum(10 * confidence, 9).astype(int)
        return f"{100 * np.abs(np.bincount(bins, confidence - right)).sum() / len(right):.1f}"
    if row.startswith("delay"):
        return "{:.0f}, and {:.0f} at the 95th percentile".format(*np.percentile(marks, [50, 95]))
    return f"{np.mean(marks):.1f}" if marks else ""


def run(bench: Bench) -> None:
    tables = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(job, bench.corpus, bench.sizes, *rest) for job, *rest in _jobs(bench.corpus)]
        for job in jobs:
            for (name, row, column), marks in job.result().items():
                tables[name][row][column] += marks
    for name, rows in tables.items():
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        table(
            name, ["", *columns], [[row, *(_cell(row, own[c]) for c in columns)] for row, own in rows.items()]
        )
