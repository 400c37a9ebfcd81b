"""The demo's headings, trained with the quick voters."""

from functools import cache

import numpy as np

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.demo import HEADINGS, SENTENCES
from sayagain.model import Model
from sayagain.settings import Settings
from sayagain.training import train
from tests.support.takes import take_files

GRAMMAR = (SENTENCES / "sentences.yaml").read_text()
QUICK = Settings(voters=("ccp", "dtw", "gmm", "hmm", "kohonen"))
WHOLE = ("gear up", "landing lights")


def takes_of(*commands: str) -> dict[str, list[Audio]]:
    return {command: [decode(path) for path in take_files(command)] for command in commands}


def sentence_takes() -> dict[str, list[Audio]]:
    return {path.parent.name: [decode(path)] for path in sorted(SENTENCES.glob("*/1.flac"))}


@cache
def headings_model() -> Model:
    return train("v", "", sentence_takes() | takes_of(*WHOLE), QUICK, sentences=GRAMMAR, thorough=False)


def heading(digits: str) -> np.ndarray:
    """One that was not taught, such as "two seven zero". It has 0.25 s of room tone at each end."""
    return decode(HEADINGS / f"heading {digits}.flac").samples


def in_a_room(*parts: np.ndarray | float) -> Audio:
    """Sounds and pauses of so many seconds, over faint hiss."""
    samples = np.concatenate([np.zeros(round(p * RATE_HZ)) if np.isscalar(p) else p for p in parts])
    return Audio((samples + np.random.default_rng(0).normal(0, 5e-4, len(samples))).astype(np.float32))
