"""Running commands that use the microphone, on a stand-in device."""

import os
import signal
import subprocess
from pathlib import Path

import numpy as np

from sayagain.audio.wav import to_wav


def with_microphone(env: dict[str, str], folder: Path, samples: np.ndarray) -> dict[str, str]:
    """The environment of a process whose microphone hears these samples in a loop."""
    sound = folder / "microphone.wav"
    sound.write_bytes(to_wav(samples))
    return {**env, "PYTHONPATH": str(Path(__file__).parent / "stand_in"), "STAND_IN_SOUND": str(sound)}


def run_until(text: str, command: str, *, cwd: Path, env: dict[str, str]) -> tuple[int, str]:
    """Run a shell command until it prints this text, then press Ctrl-C. Gives its exit status and output."""
    with subprocess.Popen(
        ["bash", "-c", command],
        cwd=cwd,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        output = ""
        try:
            while text not in output:
                line = process.stdout.readline()
                assert line, f"{command} ended before it printed {text!r}:\n{output}"
                output += line
        finally:
            os.killpg(process.pid, signal.SIGINT)
        output += process.stdout.read()
        return process.wait(), output
