"""Vocabularies for the example profiles, in the voice of espeak-ng."""

import subprocess
from functools import cache
from pathlib import Path

import numpy as np

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ
from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from tests.support.takes import quiet_home
from tests.support.tools import require

COMMANDS = {
    "cockpit": ("gear up", "raise the gear", "gear down", "brakes on", "brakes off", "eject", "confirm"),
    "robot": ("forward", "stop", "use the arm", "use the wheels", "let go", "confirm"),
    "home": ("computer", "never mind", "lights on", "turn on the lamp", "help me"),
}
DIGITS = ("zero", "two", "seven")
SENTENCES = """\
language: en
intents:
  heading: {data: [{sentences: ["heading {digit:degrees} {digit:degrees} {digit:degrees}"]}]}
lists:
  digit: {values: [{in: zero, out: "0"}, {in: two, out: "2"}, {in: seven, out: "7"}]}
"""
_VOICES = ((160, 45), (170, 56), (180, 48), (190, 53))  # words a minute, and pitch


@cache
def voice(text: str, speed: int = 175, pitch: int = 50) -> np.ndarray:
    """By default as espeak-ng speaks when it is given no options, which no take does."""
    command = [require("espeak-ng"), "--stdout", "-z", "-s", str(speed), "-p", str(pitch), text]
    return decode(subprocess.run(command, capture_output=True, check=True).stdout).samples / 2


def recording(*texts: str, pause_s: float = 1.0) -> np.ndarray:
    pause = np.zeros(round(pause_s * RATE_HZ), np.float32)
    samples = np.concatenate([pause, *(part for text in texts for part in (voice(text), pause))])
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)).astype(np.float32)


def teach_examples(path: Path) -> None:
    home = quiet_home(path)
    headings = [
        f"heading {a} {b} {c}"
        for a, b, c in zip(DIGITS * 2, sorted(DIGITS * 2), DIGITS[::-1] * 2, strict=True)
    ]
    for vocab, commands in COMMANDS.items():
        sentences = SENTENCES if vocab == "cockpit" else None
        takes = [
            NewTake(text, to_wav(np.pad(voice(text, *manner), RATE_HZ // 4)))
            for text in (*commands, *(headings if sentences else ()))
            for manner in _VOICES
        ]
        home.configure(vocab, {"voters": ["hmm", "gmm", "dtw"]})
        home.enroll(vocab, takes, sentences=sentences)
