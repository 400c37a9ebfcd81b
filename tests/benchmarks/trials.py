"""The tables of docs/accuracy.md, on the second half of the speakers: no constant was chosen on them."""

import json
import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import Self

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

    engine: Engine

    def __init__(self, corpus: Corpus, sizes: Sizes, example: Path) -> None:
        """`example` is any file of the data set."""
        self.corpus, self.marks, self.rng = corpus, defaultdict(list), np.random.default_rng(0)
        self.rate_hz = min(soundfile.info(example).samplerate, RATE_HZ)
        self._settings = Settings(hybrid=HybridSettings(sizes.effort))

    def teach(self, takes: dict[str, list[Path]], sentences: str | None = None) -> Self:
        heard = {name: [self.audio(load(path)) for path in paths] for name, paths in takes.items()}
        self.engine = Engine(train("trial", "", heard, self._settings, sentences=sentences, thorough=True))
        self.commands = self.engine.manifest.commands
        return self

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

    def sentences(self, name: str, said: list[tuple[np.ndarray, dict | None]]) -> None:
        """Each sound has its command and slots, or None if it breaks off."""
        for (column, snr_db), (speech, label) in product(NOISES.items(), said):
            result = self.engine.recognize(self.audio(self.noisy(speech, snr_db)))
            rows = {"broken sentences accepted": bool(result.command)}
            if label:
                right = result.best == label["command"] and label["slots"].items() <= result.slots.items()
                rows = {"named": right, "accepted": right and bool(result.command)}
                rows["accepted as another"] = bool(result.command) and not right
            for row, value in rows.items():
                self.marks[name, row, column].append(100 * value)


def _some(speaker: Speaker, count: int | None = None) -> list[str]:
    """By default three quarters of the words, and other ones for each speaker."""
    rng = np.random.default_rng(list(speaker.tests()[0][1].parent.parent.name.encode()))
    return list(map(str, rng.permutation(speaker.commands)[: count or round(0.76 * len(speaker.commands))]))


def _taught(
    corpus: Corpus, sizes: Sizes, teachers: list[Speaker], words: Iterable[str], n_takes: int
) -> Trial:
    takes = {name: [path for own in teachers for path in own.takes[name][:n_takes]] for name in words}
    return Trial(corpus, sizes, teachers[0].tests()[0][1]).teach(takes)


def _own_voice(corpus: Corpus, sizes: Sizes, words: str, number: int) -> Marks:
    speaker = corpus.speaker(number, words).only(sizes.usual.commands)
    trial = _taught(corpus, sizes, [speaker], _some(speaker), ENROLLED_TAKES)
    trial.clips(f"{words.capitalize()}, {len(trial.commands)} commands", [speaker], NOISES)
    if words == "arabic":
        trial.field(speaker)
        trial.stream(speaker, corpus.talk[: 2 * sizes.usual.commands])
    return trial.marks


def _one_command(corpus: Corpus, sizes: Sizes, words: str, number: int) -> Marks:
    speaker = corpus.speaker(number, words).only(sizes.usual.commands)
    trial = _taught(corpus, sizes, [speaker], _some(speaker, 1), ENROLLED_TAKES)
    trial.clips("A single command", [speaker, *[speaker.only(trial.commands)] * 3], ("clean", "6 dB"))
    return {key: marks for key, marks in trial.marks.items() if "named" not in key[0] + key[1]}


def _strangers(corpus: Corpus, sizes: Sizes, words: str, half: int) -> Marks:
    speakers = [own.only(sizes.usual.commands) for own in corpus.speakers(words)]
    trial = _taught(corpus, sizes, speakers[:half], _some(speakers[0]), 2)
    trial.clips("Strangers", speakers[half:], ("clean", "6 dB"))
    return trial.marks


def _sentences(corpus: Corpus, sizes: Sizes, name: str, count: int) -> Marks:
    """The last `count` sentences of a set, and as large a share of those that break off."""
    folder = corpus.root / "sentences" / name
    labels = {
        folder / "try" / file: own for file, own in json.loads((folder / "labels.json").read_text()).items()
    }
    whole, broken = (
        [path for path, label in labels.items() if bool(label) == kind] for kind in (True, False)
    )
    tried = whole[-count:] + broken[-count * len(broken) // len(whole) :]
    takes = {own.name: sorted(own.iterdir()) for own in sorted((folder / "teach").iterdir()) if own.is_dir()}
    trial = Trial(corpus, sizes, whole[0]).teach(takes, (folder / "teach/sentences.yaml").read_text())
    title = f"{'Recorded' if takes else 'Typed'} sentences: {name}"
    trial.sentences(title, [(load(path), labels[path]) for path in tried[:: 40 // sizes.usual.commands]])
    return trial.marks


def _typed_digits(corpus: Corpus, sizes: Sizes, words: str, half: int) -> Marks:
    speakers = [own.only(sizes.usual.commands) for own in corpus.speakers(words)[half:]]
    intents = {word: {"data": [{"sentences": [word]}]} for word in _some(speakers[0])}
    trial = Trial(corpus, sizes, speakers[0].tests()[0][1])
    trial.teach({}, json.dumps({"language": "en", "intents": intents}))
    trial.clips("Typed digits", speakers, ("clean", "12 dB"))
    return {key: marks for key, marks in trial.marks.items() if "each voter" not in key[0]}


def _jobs(corpus: Corpus) -> Iterator[tuple[Callable, str, int]]:
    arabic, digits = (len(corpus.speakers(words)) for words in ("arabic", "digits"))
    yield from ((_own_voice, "arabic", number + 1) for number in range(arabic // 2, arabic))
    yield from ((_own_voice, "digits", number + 1) for number in range(digits // 2, digits))
    yield _strangers, "arabic", arabic // 2
    yield from ((_sentences, "grid", 125), (_sentences, "coffee", 60), (_typed_digits, "digits", digits // 2))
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
