"""A reader of the manual: the files that its examples name, a microphone, and a home folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayagain.audio.wav import to_wav
from sayagain.evaluation.noise import engine_noise
from sayagain.home import Home
from tests.support.microphone import run_until, with_microphone
from tests.support.pages import run_block
from tests.support.takes import COMMANDS, spoken, take_folder, try_file
from tests.support.tools import user_env


@dataclass
class Reader:
    folder: Path
    env: dict[str, str]

    @classmethod
    def at(cls, folder: Path, home: Home, says: str = "gear up") -> Reader:
        take_folder(folder / "takes")
        speech, noise = spoken(["gear up"]), engine_noise(10, np.random.default_rng(0))
        roar = 0.2 * noise[: len(speech)]
        shutil.copy(try_file("gear up"), folder / "gear-up.wav")
        (folder / "flight.wav").write_bytes(to_wav(spoken(COMMANDS)))
        (folder / "engine.wav").write_bytes(to_wav(noise))
        (folder / "two-microphones.wav").write_bytes(to_wav(np.stack([speech + roar, roar], axis=1)))
        heard = np.concatenate([gain * spoken([says]) for gain in (1.0, 0.9, 0.8, 0.7, 0.6)])
        return cls(folder, with_microphone(user_env(home.store.path), folder, heard))

    def run(self, body: str, language: str = "sh") -> str:
        return run_block(body, language, cwd=self.folder, env=self.env)

    def run_until(self, text: str, body: str) -> str:
        """For a command that ends only on Ctrl-C."""
        status, output = run_until(text, body, cwd=self.folder, env=self.env)
        assert status == 0, output
        return output
