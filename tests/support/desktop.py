"""A virtual screen with a window that logs its keys, and a virtual room with a microphone in it."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from sayagain.audio.wav import to_wav
from tests.support.servers import running
from tests.support.stack import wait_for
from tests.support.tools import require


class Screen:
    def __init__(self, display: str, log: Path) -> None:
        self.env, self._log = {"DISPLAY": display}, log

    def xdotool(self, *arguments: str) -> None:
        subprocess.run([require("xdotool"), *arguments], env=os.environ | self.env, check=True)

    def key_events(self) -> list[str]:
        """What the window got, as "+g" and "-g". Synthetic events, which games ignore, do not count."""
        events = re.findall(
            r"Key(Press|Release) event, serial \d+, synthetic NO.*\n.*\n.*keysym \w+, (\w+)", self._text()
        )
        return [f"{'+' if kind == 'Press' else '-'}{key}" for kind, key in events]

    def _text(self) -> str:
        return self._log.read_text(errors="replace")


@contextmanager
def virtual_screen(folder: Path) -> Iterator[Screen]:
    log = folder / "keys.log"
    options = (
        "-displayfd",
        1,
        "-screen",
        0,
        "200x200x24",
        "-nolisten",
        "tcp",
        "-r",
    )  # -r: keys do not repeat
    with running(require("Xvfb"), *options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        screen = Screen(f":{int(server.stdout.readline())}", log)
        window = ("stdbuf", "-oL", require("xev"), "-geometry", "200x200+0+0")  # It lies under the pointer.
        with log.open("w") as output, running(*window, stdout=output, env=os.environ | screen.env):
            wait_for(lambda: "Expose" in screen._text(), "the window")
            yield screen
        server.terminate()  # So that it removes its socket.
        server.wait()


class Room(ExitStack):
    """A PulseAudio server whose default input hears whatever its default output plays."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._socket = folder, folder / "pulse"
        (folder / "alsa.conf").write_text("pcm.default { type pulse }\nctl.default { type pulse }\n")
        self.env = {
            "PULSE_SERVER": f"unix:{self._socket}",
            "PULSE_RUNTIME_PATH": str(folder / "runtime"),
            "PULSE_STATE_PATH": str(folder / "state"),
            "PULSE_COOKIE": str(folder / "cookie"),
            "ALSA_CONFIG_PATH": str(folder / "alsa.conf"),
        }
        self.plug_in()

    def plug_in(self) -> None:
        self._socket.unlink(missing_ok=True)
        server = self.enter_context(
            running(
                require("pulseaudio"),
                *("-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"),
                *("-L", "module-null-sink rate=16000 channels=1 norewinds=1"),
                *("-L", f"module-native-protocol-unix auth-anonymous=1 socket={self._socket}"),
                env=os.environ | self.env,
                stderr=subprocess.DEVNULL,
            )
        )
        wait_for(lambda: self._socket.exists() or server.poll() is not None, "the sound server")
        hiss = self._wav("hiss", np.random.default_rng(0).normal(0, 1e-3, 16_000 * 300))
        self.enter_context(running(require("paplay"), hiss, env=os.environ | self.env))

    def unplug(self) -> None:
        self.close()

    def play(self, samples: np.ndarray) -> None:
        command = [require("paplay"), "--latency-msec=100", self._wav("said", samples)]
        subprocess.run(command, env=os.environ | self.env, check=True)

    def _wav(self, name: str, samples: np.ndarray) -> Path:
        (path := self._folder / f"{name}.wav").write_bytes(to_wav(samples))
        return path
