"""What the workers cost: CPU against the same work in process, latency, memory, and live streams.

python -m tests.benchmarks.workers CORPUS [--home DIR] [--streams 400] [--seconds 25] [--only cpu,sizes]
"""

import argparse
import asyncio
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import psutil
import redis

from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_pcm, to_wav
from sayagain.evaluation.noise import in_noise
from sayagain.limits import MIB
from sayagain.queue import keys
from sayagain.queue.async_client import AsyncClient
from sayagain.queue.scripts import Script
from sayagain_services.stages import wanted_stages
from tests.support.corpus import Corpus, Speaker, load
from tests.support.stack import Stack, free_port
from tests.support.takes import FAST, quiet_home

VOCAB = "bench"
CHUNK_S, EVERY_S = 0.1, 5
TRACKS = 24  # different recordings, which the streams share
CONNECT_S = 3
MEASURES = "cpu,latency,idle,streams,sizes,link"


def processes(stack: Stack) -> dict[str, psutil.Process]:
    pids = {child.stage: child.process.pid for child in stack.children} | {"redis": stack.redis.process.pid}
    for child in psutil.Process().children():  # The nursery holds a share of every worker's pages.
        if child.pid not in pids.values() and "nursery" in " ".join(child.cmdline()):
            pids["nursery"] = child.pid
    return {name: psutil.Process(pid) for name, pid in pids.items()}


@contextmanager
def cpu_spent(stack: Stack) -> Iterator[dict[str, float]]:
    """Seconds for each process and its finished children, filled in at the end."""
    watched, spent = processes(stack), {}
    before = {name: sum(process.cpu_times()[:4]) for name, process in watched.items()}
    yield spent
    spent |= {name: sum(process.cpu_times()[:4]) - before[name] for name, process in watched.items()}


def shares(spent: dict[str, float], scale: float) -> str:
    return ", ".join(f"{name} {seconds * scale:.2f}" for name, seconds in spent.items())


def measure_cpu(stack: Stack, clips: list[bytes], count: int = 500) -> None:
    home, files = quiet_home(stack.home), list(islice(cycle(clips), count))
    for backend in (home, stack.client):
        list(backend.recognize_all(VOCAB, clips[:50]))
    started = time.process_time()
    list(home.recognize_all(VOCAB, files))
    direct_ms, started = 1000 * (time.process_time() - started) / count, time.monotonic()
    with cpu_spent(stack) as spent:
        assert not any(result.error or result.missing for result in stack.client.recognize_all(VOCAB, files))
        per_s = count / (time.monotonic() - started)
    through_ms = 1000 * sum(spent.values()) / count
    print(f"CPU a clip: {through_ms:.2f} ms through the workers, {direct_ms:.2f} ms in process", end="")
    print(f" ({through_ms / direct_ms:.2f} times), at {per_s:.0f} clips/s\n  {shares(spent, 1000 / count)}")


def measure_latency(stack: Stack, clips: list[bytes], count: int = 300) -> None:
    times_ms = []
    with cpu_spent(stack) as spent:
        for clip in islice(cycle(clips), count):
            time.sleep(0.05)
            started = time.perf_counter()
            assert stack.client.recognize(VOCAB, clip).error is None
            times_ms.append(1000 * (time.perf_counter() - started))
    home, started = quiet_home(stack.home), time.thread_time()
    for index, clip in enumerate(islice(cycle(clips), 101)):
        time.sleep(0.05)
        home.recognize(VOCAB, clip)
        started = started if index else time.thread_time()  # The first loads the model.
    direct_ms = 10 * (time.thread_time() - started)
    median, tail = np.percentile(times_ms, [50, 99])
    print(
        f"Push to result, one clip at a time: median {median:.1f} ms, 99th percentile {tail:.1f} ms", end=""
    )
    print(f"\n  CPU at this pace: {1000 * sum(spent.values()) / count:.2f} ms, {direct_ms:.2f} ms in process")
    print(f"  {shares(spent, 1000 / count)}")


def measure_idle(stack: Stack, seconds: int = 20) -> None:
    """This process stands in for `up`'s supervisor in CPU, but is larger: its memory is left out."""
    own = time.process_time()
    with cpu_spent(stack) as spent:
        time.sleep(seconds)
    spent["supervisor"] = time.process_time() - own
    print(f"Idle CPU: {100 * sum(spent.values()) / seconds:.1f}% of a core\n  {shares(spent, 100 / seconds)}")
    memory = {name: process.memory_full_info() for name, process in processes(stack).items()}
    resident, shared_out = (sum(getattr(m, kind) for m in memory.values()) / 1e6 for kind in ("rss", "pss"))
    print(f"Memory: {resident:.0f} MB resident, {shared_out:.0f} MB with shared pages counted once")
    print("  " + ", ".join(f"{name} {info.rss / 1e6:.0f}" for name, info in memory.items()))


def measure_sizes(stack: Stack, clips: list[bytes], count: int = 200) -> None:
    def traffic() -> np.ndarray:
        stats = stack.db.info("stats")
        return np.array([stats["total_net_input_bytes"], stats["total_net_output_bytes"]])

    before, files = traffic(), list(islice(cycle(clips), count))
    list(stack.client.recognize_all(VOCAB, files))
    into, out = (traffic() - before) / count / 1000
    results, parts = (stack.db.memory_usage(key, samples=0) for key in (keys.RESULTS, keys.PARTS))
    print(
        f"A clip of {sum(map(len, files)) / count / 1e3:.0f} kB: {into:.0f} kB into Redis, {out:.0f} kB out"
    )
    print(f"A result: {results / stack.db.xlen(keys.RESULTS):.0f} bytes. Model: {parts / MIB:.1f} MiB")


def measure_link(stack: Stack, count: int = 5000) -> None:
    """A script and a read, as in a hop: through `Link`, and through redis-py's pipeline and script cache."""
    script, link = Script("in_flight"), stack.client.link
    db = redis.Redis.from_url(stack.url, protocol=2)
    cached = db.register_script(script.source)

    def library() -> None:
        pipeline = db.pipeline(transaction=False)
        cached(client=pipeline)
        pipeline.xlen(keys.CLIPS).execute()

    cpu_us = {}
    for name, hop in {"Link": lambda: link.run(script(), ("XLEN", keys.CLIPS)), "redis-py": library}.items():
        started = time.thread_time()
        with cpu_spent(stack) as spent:
            for _ in range(count):
                hop()
        cpu_us[name] = 1e6 * (time.thread_time() - started + spent["redis"]) / count
    print(f"CPU for an empty hop, Redis's included, in microseconds: {shares(cpu_us, 1)}")


def recording(speaker: Speaker, seconds: int, number: int = 0) -> np.ndarray:
    """A command every EVERY_S in noise at 12 dB. Each number has its own noise, commands and timing."""
    rng, tests, kinds = np.random.default_rng(number), speaker.tests(), speaker.corpus.noise_kinds
    speech = np.zeros(seconds * RATE_HZ, np.float32)
    for at_s in np.arange(rng.uniform(0, min(EVERY_S, seconds - 3)), seconds - 3, EVERY_S):
        take = load(tests[rng.integers(len(tests))][1])
        speech[int(at_s * RATE_HZ) :][: len(take)] = 0.01 * take / take.std()
    rng = np.random.default_rng(number)
    return in_noise(speech, speaker.corpus.noise(kinds[number % len(kinds)], rng), 12, rng)[: len(speech)]


def stagger_s(number: int, count: int) -> float:
    """Streams that share a recording would otherwise all end their commands in the same instant."""
    return EVERY_S * number / count


def delay_ms(origin: float, emitted_s: float | None) -> float:
    """From when the chunk with the endpoint was due, until now."""
    return 1000 * (time.monotonic() - origin - math.ceil(round((emitted_s or 0) / CHUNK_S, 6)) * CHUNK_S)


def measure_streams(stack: Stack, tracks: list[bytes], count: int) -> None:
    """Each stream is sent in real time."""
    chunk_bytes, delays_ms, results = round(2 * RATE_HZ * CHUNK_S), [], []

    async def run(client: AsyncClient, pcm: bytes, origin: float) -> None:
        async with client.stream(VOCAB, PcmFormat(RATE_HZ)) as stream:

            async def send() -> None:
                for index, at in enumerate(range(0, len(pcm), chunk_bytes), 1):
                    await asyncio.sleep(origin + index * CHUNK_S - time.monotonic())
                    await stream.send(pcm[at : at + chunk_bytes])
                await stream.end()

            sending = asyncio.create_task(send())
            async for result in stream:
                delays_ms.append(delay_ms(origin, result.emitted_s))
                results.append(result)
            await sending

    async def main() -> None:
        async with AsyncClient(stack.url) as client:
            origin = time.monotonic() + CONNECT_S
            await asyncio.gather(
                *(run(client, tracks[n % len(tracks)], origin + stagger_s(n, count)) for n in range(count))
            )

    own = time.process_time()
    with cpu_spent(stack) as spent:
        asyncio.run(main())
    audio_s, sending_s = count * len(tracks[0]) / (2 * RATE_HZ), time.process_time() - own
    median, tail = np.percentile(delays_ms, [50, 99])
    late = sum(result.reason == "expired" or bool(result.missing or result.error) for result in results)
    accepted = sum(result.command is not None for result in results)
    print(f"{count} live streams: endpoint to result median {median:.0f} ms, 99th percentile {tail:.0f} ms")
    print(f"  {len(results)} results, {accepted} accepted, {late} late or short")
    print(f"  CPU ms for a second of a stream: {1000 * sum(spent.values()) / audio_s:.2f}", end="")
    print(f", and {1000 * sending_s / audio_s:.2f} to send it\n  {shares(spent, 1000 / audio_s)}")


def run(corpus: Corpus, folder: Path, streams: int, seconds: int, only: str) -> None:
    speaker = corpus.speaker(1)
    home = quiet_home(folder)
    home.configure(VOCAB, FAST)
    home.enroll(VOCAB, speaker.new_takes())
    clips = [to_wav(samples, RATE_HZ) for _, samples in speaker.clips(6)]
    defaults = {"SAYAGAIN_LIVE_DEADLINE_S": "", "SAYAGAIN_VOTE_DEADLINE_S": ""}
    with Stack(folder, wanted_stages(), {**defaults, "SAYAGAIN_PORT": str(free_port())}) as stack:
        list(stack.client.recognize_all(VOCAB, clips))
        measures = {
            "cpu": lambda: measure_cpu(stack, clips),
            "latency": lambda: measure_latency(stack, clips),
            "idle": lambda: measure_idle(stack),
            "streams": lambda: measure_streams(
                stack, [to_pcm(recording(speaker, seconds, n)) for n in range(TRACKS)], streams
            ),
            "link": lambda: measure_link(stack),
            "sizes": lambda: measure_sizes(stack, clips),
        }
        for name in only.split(","):
            measures[name]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--home", type=Path, help="keeps the trained model for the next run")
    parser.add_argument("--streams", type=int, default=400)
    parser.add_argument("--seconds", type=int, default=25)
    parser.add_argument("--only", default=MEASURES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run(
            Corpus(arguments.corpus),
            arguments.home or Path(scratch),
            arguments.streams,
            arguments.seconds,
            arguments.only,
        )
