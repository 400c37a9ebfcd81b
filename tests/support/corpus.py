"""Real speech and real noise: commands/SET/SPEAKER/COMMAND/*.flac, noise/KIND/*.flac and talk/*.flac."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from sayagain.audio.signal import RATE_HZ
from sayagain.backend import NewTake
from sayagain.evaluation.noise import in_noise
from tests.support.tools import missing

ENROLLED_TAKES = 5  # The later takes are only ever tested on.


@cache
def load(path: Path) -> np.ndarray:
    """A recording of any length at RATE_HZ. It is shared, so do not write to it."""
    samples, rate_hz = soundfile.read(path, dtype="float32")
    return samples if rate_hz == RATE_HZ else soxr.resample(samples, rate_hz, RATE_HZ)


@dataclass(frozen=True)
class Speaker:
    corpus: Corpus
    takes: dict[str, list[Path]]

    @property
    def commands(self) -> list[str]:
        return list(self.takes)

    def only(self, commands: int | Iterable[str]) -> Speaker:
        """The first so many commands, or these."""
        names = self.commands[:commands] if isinstance(commands, int) else commands
        return Speaker(self.corpus, {name: self.takes[name] for name in names})

    def new_takes(self, count: int = ENROLLED_TAKES) -> list[NewTake]:
        return [NewTake(c, p.read_bytes(), p.name) for c, paths in self.takes.items() for p in paths[:count]]

    def tests(self) -> list[tuple[str, Path]]:
        """Each take that is not enrolled, with its command."""
        return [(command, path) for command, paths in self.takes.items() for path in paths[ENROLLED_TAKES:]]

    def clips(self, snr_db: float | None = None, seed: int = 0) -> Iterator[tuple[str, np.ndarray]]:
        """Each test take as recorded, or in one kind of noise after another."""
        rng, kinds = np.random.default_rng(seed), self.corpus.noise_kinds
        for number, (command, path) in enumerate(self.tests()):
            if snr_db is None:
                yield command, load(path)
            else:
                yield (
                    command,
                    in_noise(load(path), self.corpus.noise(kinds[number % len(kinds)], rng), snr_db, rng),
                )


@dataclass(frozen=True)
class Corpus:
    root: Path

    def speakers(self, name: str = "arabic") -> list[Speaker]:
        return [
            Speaker(self, {word.name: sorted(word.iterdir()) for word in sorted(folder.iterdir())})
            for folder in sorted((self.root / "commands" / name).iterdir())
        ]

    def speaker(self, number: int = 1, name: str = "arabic") -> Speaker:
        """Counted from 1."""
        return self.speakers(name)[number - 1]

    @property
    def noise_kinds(self) -> list[str]:
        return sorted(folder.name for folder in (self.root / "noise").iterdir())

    def noise(self, kind: str, rng: np.random.Generator | None = None) -> np.ndarray:
        """The first recording of this kind, or a random one."""
        files = sorted((self.root / "noise" / kind).iterdir())
        return load(files[0 if rng is None else rng.integers(len(files))])

    @property
    def talk(self) -> list[Path]:
        return sorted((self.root / "talk").glob("*.flac"))


def find_corpus() -> Corpus:
    root = os.environ.get("SAYAGAIN_CORPUS")
    if not root or not (Path(root) / "commands").is_dir():
        missing("a corpus of real speech in SAYAGAIN_CORPUS")
    return Corpus(Path(root).resolve())


@pytest.fixture(scope="session")
def corpus() -> Corpus:
    return find_corpus()
