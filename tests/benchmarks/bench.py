"""What the sections share: their sizes, the trained vocabularies, the audio, and a way to time and print."""

import multiprocessing
import os
import platform
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from sayagain.evaluation.noise import in_noise
from sayagain.home import Home
from sayagain.voters.table import CORE_VOTERS
from tests.benchmarks.workers import VOCAB
from tests.support.corpus import Corpus, Speaker, load
from tests.support.takes import quiet_home, try_file

CORES = len(os.sched_getaffinity(0))
LOW_EFFORT = 0.05  # Where only speed is measured: the network is as large, and costs as much to run.
TURN = 20  # inputs that one contender gets before the next has its turn


class Shape(NamedTuple):
    commands: int
    takes: int

    def __str__(self) -> str:
        return f"{self.commands} commands of {self.takes} takes"


class Sizes(NamedTuple):
    speaker: int = 7  # No constant was chosen on speakers 7 and up.
    effort: float = 1.0
    small: Shape = Shape(10, 5)
    usual: Shape = Shape(40, 5)
    wide: Shape = Shape(400, 5)
    deep: Shape = Shape(10, 50)
    repeats: int = 20  # of a single request
    files: int = 500
    most_files: int = 5000  # The command line gets at least these.
    streams: int = 400
    stream_s: int = 25

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return self.small, self.usual, self.wide, self.deep


SMOKE = Sizes(7, 0.01, Shape(2, 3), Shape(3, 3), Shape(6, 3), Shape(2, 6), 2, 6, 12, 3, 6)


class Training(NamedTuple):
    quick_s: float  # until the five quick voters answer
    cpu_s: float
    peak_mb: float


def _train(path: Path, vocab: str, takes: list[NewTake], effort: float) -> Training:
    published = []
    home = Home(path, published=lambda model: published.append(time.monotonic() - started))
    home.configure(vocab, {"hybrid": {"effort": effort}, "voters": CORE_VOTERS})
    started, started_cpu = time.monotonic(), time.process_time()
    home.enroll(vocab, takes)
    # Not getrusage, whose peak starts at that of the parent.
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    cpu_s = time.process_time() - started_cpu
    return Training(published[0], cpu_s, peak_kib * 1024 / 1e6)


class Trained(NamedTuple):
    home: Home
    vocab: str
    training: Training


class Bench:
    """Each vocabulary is trained when a section first asks for it, in a new process."""

    def __init__(self, corpus: Corpus, folder: Path, sizes: Sizes) -> None:
        self.corpus, self.folder, self.sizes = corpus, folder, sizes
        self.speaker = corpus.speaker(sizes.speaker).only(sizes.usual.commands)
        # Compile now whatever numba has not cached, so that no section times the compiler.
        home = quiet_home(folder / "warm")
        home.enroll(VOCAB, self.speaker.only(2).new_takes(2), wait=False)
        home.recognize(VOCAB, try_file("gear up"))

    def train(self, home: str, vocab: str, takes: list[NewTake], effort: float) -> Trained:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            training = pool.submit(_train, self.folder / home, vocab, takes, effort).result()
        return Trained(quiet_home(self.folder / home), vocab, training)

    @cached_property
    def main(self) -> Trained:
        """The speaker's commands with default settings, alone in their home."""
        return self.train("main", VOCAB, self.speaker.new_takes(self.sizes.usual.takes), self.sizes.effort)

    @cached_property
    def shaped(self) -> dict[Shape, Trained]:
        """A vocabulary of each shape, all in one home."""
        return {
            shape: self.train("shaped", str(shape), self._takes(shape), LOW_EFFORT)
            for shape in self.sizes.shapes
        }

    def _takes(self, shape: Shape) -> list[NewTake]:
        """Other speakers supply what one lacks: each of their words as a new command, or as more takes."""
        everyone = self.corpus.speakers()
        speakers = [everyone.pop(self.sizes.speaker - 1), *everyone]
        usual = self.sizes.usual
        if shape.commands > usual.commands:
            return [
                NewTake(f"{take.command} {number}" if number else take.command, take.audio)
                for number, speaker in enumerate(speakers[: shape.commands // usual.commands])
                for take in speaker.only(usual.commands).new_takes(shape.takes)
            ]
        lenders = speakers[: shape.takes // usual.takes]
        return [take for speaker in lenders for take in speaker.only(shape.commands).new_takes(usual.takes)]

    def clips(self, seconds: int, count: int) -> list[bytes]:
        """WAV files of the commands that every shape knows, each in the middle of noise at 12 dB."""
        tests = self.speaker.only(self.sizes.small.commands).tests()
        clips = []
        for number, (_, path) in enumerate(islice(cycle(tests), count)):
            mixed = _in_noise(self.speaker, np.pad(load(path), seconds * RATE_HZ // 2), number)
            start = (len(mixed) - seconds * RATE_HZ + round(0.3 * RATE_HZ)) // 2  # The lead is the longer.
            clips.append(to_wav(mixed[start : start + seconds * RATE_HZ]))
        return clips


def _in_noise(speaker: Speaker, speech: np.ndarray, number: int) -> np.ndarray:
    rng, kinds = np.random.default_rng(number), speaker.corpus.noise_kinds
    return in_noise(speech, speaker.corpus.noise(kinds[number % len(kinds)], rng), 12, rng)


def cpu_ms(contenders: Mapping[object, Callable], inputs: Sequence) -> dict[object, float]:
    """Each one's median CPU for an input. They take turns, so a change in the machine's pace is shared."""
    spent = defaultdict(list)
    for first in range(0, len(inputs), TURN):
        for name, work in contenders.items():
            work(inputs[first - 1])  # Loads its model, and brings it back into the processor's caches.
            for item in inputs[first : first + TURN]:
                started = time.process_time()
                work(item)
                spent[name].append(time.process_time() - started)
    return {name: 1000 * float(np.median(times)) for name, times in spent.items()}


def table(caption: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown. A float gets about three significant digits."""

    def cell(value: object) -> str:
        if isinstance(value, float | np.floating):
            return f"{value:,.{0 if value > 100 else 1 if value >= 10 else 2}f}"
        return str(value)

    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    print(f"\n{caption}\n", *(f"| {' | '.join(map(cell, line))} |" for line in lines), sep="\n")


def machine() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernels = {pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}
    forced = ", forced by OPENBLAS_CORETYPE" if "OPENBLAS_CORETYPE" in os.environ else ""
    return (
        f"{CORES} cores of {named[1] if named else platform.machine()}, load {os.getloadavg()[0]:.1f} at the "
        f"start. Python {platform.python_version()}, numpy {np.__version__}, OpenBLAS on one thread with its "
        f"{' and '.join(sorted(kernels))} kernels{forced}."
    )
