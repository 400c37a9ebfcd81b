"""A tiny vocabulary from the demo's synthetic takes, for tests that need no real speech."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pytest

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ
from sayagain.backend import NewTake
from sayagain.demo import TAKES, TRIES
from sayagain.errors import SayagainError
from sayagain.evaluation.noise import engine_noise, in_noise
from sayagain.home import Home
from tests.support.cache import copy_of

COMMANDS = ("flaps down", "gear up", "landing lights")
VOCAB = "cockpit"
FAST = {"hybrid": {"effort": 0.05}}
QUICK = {"voters": ["hmm", "gmm"]}


def take_files(command: str) -> list[Path]:
    return sorted((TAKES / command).iterdir())


def new_takes(commands: Iterable[str] = COMMANDS, count: int = 5) -> list[NewTake]:
    return [NewTake(c, path.read_bytes(), path.name) for c in commands for path in take_files(c)[:count]]


def take_folder(folder: Path, commands: Iterable[str] = COMMANDS) -> Path:
    """A folder to enroll."""
    for command in commands:
        shutil.copytree(TAKES / command, folder / command)
    return folder


def try_file(command: str, number: int = 1) -> Path:
    """A take that is never enrolled. There are two of each command."""
    return TRIES / command / f"{number}.flac"


def noisy(command: str, snr_db: float, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return in_noise(decode(try_file(command)).samples, engine_noise(5, rng), snr_db, rng)


def spoken(commands: Iterable[str], pause_s: float = 1.0) -> np.ndarray:
    """A recording of these commands, one after another, over faint hiss."""
    pause = np.zeros(round(pause_s * RATE_HZ), np.float32)
    samples = np.concatenate([pause, *(p for c in commands for p in (decode(try_file(c)).samples, pause))])
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)


def quiet_home(path: Path) -> Home:
    """A home that never starts a background process."""
    return Home(path, finish_later=lambda vocab: None)


def _train_every_voter(path: Path) -> None:
    home = quiet_home(path)
    home.configure(VOCAB, FAST)
    home.enroll(VOCAB, new_takes())


def _train_two_voters(path: Path) -> None:
    home = quiet_home(path)
    home.configure(VOCAB, QUICK)
    home.enroll(VOCAB, new_takes(count=3))


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory) -> Home:
    """VOCAB with COMMANDS and every voter trained. It is shared: to change it, use `home`."""
    return quiet_home(copy_of(_train_every_voter, tmp_path_factory.mktemp("trained")))


@pytest.fixture
def home(trained_home, tmp_path) -> Home:
    """A copy of `trained_home` for one test."""
    return quiet_home(shutil.copytree(trained_home.store.path, tmp_path / "home"))


@pytest.fixture
def quick_home(tmp_path) -> Home:
    """VOCAB with COMMANDS and two voters, for tests that train again and again."""
    return quiet_home(copy_of(_train_two_voters, tmp_path / "home"))


def contents(folder: Path) -> dict[Path, bytes]:
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def refusal(action: Callable, *args, **options) -> SayagainError:
    with pytest.raises(SayagainError) as raised:
        action(*args, **options)
    return raised.value
