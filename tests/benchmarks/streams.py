"""The workers with their default deadlines: clips, idling, and live streams beside PocketSphinx."""

import asyncio
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from websockets.asyncio.client import connect

from sayagain.audio.wav import to_pcm, to_wav
from tests.benchmarks import workers
from tests.benchmarks.bench import CORES, Bench, table
from tests.benchmarks.interfaces import AUTH, chunks, serving, socket_url
from tests.benchmarks.workers import CHUNK_S, CONNECT_S, TRACKS, VOCAB
from tests.support.stack import Stack

GATED, UNGATED = "PocketSphinx, behind its endpointer", "PocketSphinx, decoding all the audio"


@contextmanager
def _warm_stack(bench: Bench) -> Iterator[tuple[Stack, int, list[bytes]]]:
    clips = [to_wav(samples) for _, samples in bench.speaker.clips(6)]
    with serving(bench.main, SAYAGAIN_LIVE_DEADLINE_S="", SAYAGAIN_VOTE_DEADLINE_S="") as (stack, port):
        list(stack.client.recognize_all(VOCAB, clips))
        yield stack, port, clips


def pipeline(bench: Bench) -> None:
    with _warm_stack(bench) as (stack, _, clips):
        print("\n```text")
        workers.measure_cpu(stack, clips, bench.sizes.files)
        workers.measure_latency(stack, clips, 10 * bench.sizes.repeats)
        workers.measure_sizes(stack, clips, bench.sizes.files)
        workers.measure_link(stack, 10 * bench.sizes.files)
        workers.measure_idle(stack, bench.sizes.stream_s // 2)
        print("```")


async def _over_websockets(url: str, tracks: list[bytes], count: int) -> list[tuple[float, dict]]:
    """Each result with its delay in ms, counted from when the chunk with the endpoint was due."""
    heard, parts = [], [chunks(pcm) for pcm in tracks]

    async def speak(websocket, own: list[bytes], origin: float) -> None:
        for index, chunk in enumerate(own, 1):
            await asyncio.sleep(origin + index * CHUNK_S - time.monotonic())
            await websocket.send(chunk)
        await websocket.send("end")

    async def stream(own: list[bytes], origin: float) -> None:
        opening = connect(url, additional_headers=AUTH, proxy=None, compression=None)
        async with opening as websocket, asyncio.TaskGroup() as tasks:
            tasks.create_task(speak(websocket, own, origin))
            async for message in websocket:
                result = json.loads(message)
                heard.append((workers.delay_ms(origin, result["emitted_s"]), result))

    origin = time.monotonic() + CONNECT_S
    await asyncio.gather(
        *(stream(parts[n % len(parts)], origin + workers.stagger_s(n, count)) for n in range(count))
    )
    return heard


def run(bench: Bench) -> None:
    from tests.benchmarks import peers

    count, seconds = bench.sizes.streams, bench.sizes.stream_s
    tracks = [
        to_pcm(workers.recording(bench.speaker, seconds, number)) for number in range(min(count, TRACKS))
    ]
    decoder, cores_each = peers.sphinx_decoder(bench.speaker.commands), {}
    sample = tracks[: len(bench.corpus.noise_kinds)]
    for name, listen in ((GATED, peers.sphinx_listen), (UNGATED, peers.sphinx_decode)):
        started = time.process_time()
        for pcm in sample:
            listen(decoder, pcm)
        cores_each[name] = (time.process_time() - started) / (len(sample) * seconds)

    with _warm_stack(bench) as (stack, port, _):
        print("\nThrough the queue.\n\n```text")
        with workers.cpu_spent(stack) as spent:
            workers.measure_streams(stack, tracks, count)
        print("```")
        cores_each["sayagain, queue"] = sum(spent.values()) / (count * seconds)
        with workers.cpu_spent(stack) as spent:
            heard = asyncio.run(_over_websockets(socket_url(port, VOCAB), tracks, count))
        cores_each["sayagain, WebSocket"] = sum(spent.values()) / (count * seconds)

    late = sum(r["reason"] == "expired" or bool(r["missing"] or r.get("error")) for _, r in heard)
    table(
        f"{count} WebSockets in real time, from the endpoint to the result.",
        ["results", "late or short", "median, ms", "99th percentile, ms"],
        [[len(heard), late, *np.percentile([delay_ms for delay_ms, _ in heard], [50, 99])]],
    )
    gated, ungated = cores_each[GATED], cores_each[UNGATED]
    table(
        f"The streams that would fill {CORES} cores, worked out from CPU alone. The {count} that ran are "
        f"{count * gated / CORES:.2f} and {count * ungated / CORES:.2f} times PocketSphinx's two ceilings.",
        ["", "CPU ms for a second of a stream", "streams", "times the first row", "times the second"],
        [
            [name, 1000 * each, CORES / each, gated / each, ungated / each]
            for name, each in cores_each.items()
        ],
    )
