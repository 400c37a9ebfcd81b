"""What `sayagain run` costs while nobody speaks, and how soon an action follows its result."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil

from sayagain.acting.checks import load_profile
from sayagain.acting.runner import Runner
from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm
from sayagain.home import Home
from tests.benchmarks.bench import Bench, table
from tests.support.servers import Receiver, running
from tests.support.tools import BIN, user_env

CHUNK_S = 0.02  # as from a microphone
FORMATS = (PcmFormat(16_000), PcmFormat(48_000, 2))


def _profile(bench: Bench, action: str) -> Path:
    """Every command has this action."""
    home, vocab, _ = bench.main
    tables = [
        f"commands.{json.dumps(name, ensure_ascii=False)}.{action}" for name in home.describe(vocab).commands
    ]
    (path := bench.folder / "profile.toml").write_text("\n".join([f'vocab = "{vocab}"', *tables]), "utf-8")
    return path


def _idle(bench: Bench, pcm: PcmFormat) -> tuple[float, float]:
    """The share of a core in percent, and the memory in MB, while a quiet room is piped in at real time."""
    size = (round(pcm.rate_hz * CHUNK_S), pcm.channels)
    rng, profile = np.random.default_rng(0), _profile(bench, 'run = ["true"]')
    command = (
        BIN / "sayagain",
        "run",
        profile,
        "-",
        "--act",
        "--rate",
        pcm.rate_hz,
        "--channels",
        pcm.channels,
    )
    env = user_env(bench.main.home.store.path)
    with running(*command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:

        def play(seconds: float, *, paced: bool) -> None:
            started = time.monotonic()
            for number in range(round(seconds / CHUNK_S)):
                process.stdin.write(to_pcm(rng.normal(0, 1e-3, size)))
                time.sleep(max(0, started + (number + 1) * CHUNK_S - time.monotonic()) * paced)

        play(10, paced=False)  # More than a pipe holds, so it has started by the end of this.
        play(1, paced=True)
        watched = psutil.Process(process.pid)
        watched.cpu_percent()
        play(bench.sizes.stream_s, paced=True)
        return watched.cpu_percent(), watched.memory_info().rss / 1e6


class _Timed(Home):
    """Notes when each command is handed over."""

    def listen(self, *arguments, **options):
        self.handed_at = []
        for result in super().listen(*arguments, **options):
            self.handed_at += [time.time()] * (result.command is not None)
            yield result
            time.sleep(0.1)  # Live, the recognizers would now be waiting for audio.


def _hand_over(bench: Bench, action: str) -> list[float]:
    """Act on a recording, and return the time of each command's result."""
    home = _Timed(bench.main.home.store.path)
    audio = to_pcm(np.concatenate([decode(clip).samples for clip in bench.clips(3, bench.sizes.repeats)]))
    with Runner(load_profile(_profile(bench, action), home), home, act=True) as runner:
        list(runner.listen([audio], PcmFormat(RATE_HZ), live=False))
    return home.handed_at


def _delays_ms(bench: Bench) -> dict[str, np.ndarray]:
    log, arrivals = bench.folder / "started.log", []
    handed_at = _hand_over(bench, f'run = ["sh", "-c", "date +%s.%N >> {log.name}"]')
    delays = {"A program has started": np.loadtxt(log, ndmin=1) - handed_at}
    with Receiver() as receiver:
        receiver.verify_request = lambda *_: arrivals.append(time.time()) or True
        handed_at = _hand_over(bench, f'url = "{receiver.url}"')
    delays["A server has the connection"] = np.subtract(arrivals, handed_at)
    return {name: 1000 * seconds for name, seconds in delays.items()}


def run(bench: Bench) -> None:
    table(
        f"`sayagain run` in a quiet room, with {bench.sizes.usual}, for {bench.sizes.stream_s} s, piped.",
        ["Input", "% of a core", "MB"],
        [(f"{pcm.rate_hz // 1000} kHz, {pcm.channels} ch", *_idle(bench, pcm)) for pcm in FORMATS],
    )
    table(
        "From a result to its action, in ms.",
        ["Until", "Commands", "Median", "Longest"],
        [(name, len(each), np.median(each), each.max()) for name, each in _delays_ms(bench).items()],
    )
