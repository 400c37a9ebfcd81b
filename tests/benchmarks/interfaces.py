"""Each way in, as its caller sees it: one file, many files, and one stream."""

import json
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from urllib.parse import quote

from websockets.sync.client import connect
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import read_event, write_event

from sayagain.audio.signal import RATE_HZ, PcmFormat
from sayagain.audio.wav import to_wav
from sayagain.backend import Backend
from sayagain_services.stages import wanted_stages
from tests.benchmarks import workers
from tests.benchmarks.bench import LOW_EFFORT, Bench, Trained, table
from tests.benchmarks.workers import CHUNK_S
from tests.support.servers import await_port
from tests.support.stack import Stack, free_port
from tests.support.tools import TOKEN, sayagain, user_env

CHUNK_BYTES = round(2 * RATE_HZ * CHUNK_S)
WAV_HEADER_BYTES = 44
COLD_RUNS = 3
CLI = "command line"
AUTH = {"Authorization": f"Bearer {TOKEN}"}


@contextmanager
def serving(trained: Trained, *more_stages: str, **env: str) -> Iterator[tuple[Stack, int]]:
    """What `sayagain up` runs, and the gateway's port."""
    port = free_port()
    env["SAYAGAIN_PORT"] = str(port)
    with Stack(trained.home.store.path, (*wanted_stages(), *more_stages), env) as stack:
        await_port(port, next(child.process for child in stack.children if child.stage == "gateway"))
        yield stack, port


def socket_url(port: int, vocab: str) -> str:
    return f"ws://127.0.0.1:{port}/api/vocabularies/{quote(vocab)}/listen?rate_hz={RATE_HZ}"


def chunks(pcm: bytes) -> list[bytes]:
    return [pcm[at : at + CHUNK_BYTES] for at in range(0, len(pcm), CHUNK_BYTES)]


def _chunks_of(file: Path) -> list[bytes]:
    return chunks(file.read_bytes()[WAV_HEADER_BYTES:])


def _whole(result: dict) -> None:
    """A failure is quick, and must not pass for speed."""
    assert not result.get("error"), result
    assert not result["missing"], result


def _recognize(backend: Backend, vocab: str, files: list[Path]) -> None:
    for result in backend.recognize_all(vocab, files):
        _whole({"error": result.error, "missing": result.missing})


def _listen(backend: Backend, vocab: str, file: Path) -> None:
    for result in backend.listen(vocab, _chunks_of(file), PcmFormat(RATE_HZ), live=False):
        _whole({"error": result.error, "missing": result.missing})


def _command(trained: Trained, *args: object) -> None:
    done = sayagain(*args, env=user_env(trained.home.store.path))
    assert done.returncode == 0, done.stderr + done.stdout


def _post(port: int, vocab: str, file: Path) -> None:
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as http:
        path = f"/api/vocabularies/{quote(vocab)}/recognize"
        http.request("POST", path, file.read_bytes(), {"Content-Type": "audio/wav", **AUTH})
        _whole(json.load(http.getresponse()))


def _websocket(port: int, vocab: str, file: Path) -> None:
    url = f"{socket_url(port, vocab)}&live=false"
    with connect(url, additional_headers=AUTH, proxy=None, compression=None, open_timeout=120) as websocket:
        for message in (*_chunks_of(file), "end"):
            websocket.send(message)
        for message in websocket:
            _whole(json.loads(message))


def _wyoming(port: int, vocab: str, file: Path) -> None:
    audio = [AudioChunk(RATE_HZ, 2, 1, chunk) for chunk in _chunks_of(file)]
    with socket.create_connection(("127.0.0.1", port), 120) as server, server.makefile("rwb") as pipe:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # As asyncio's clients do.
        for part in (Transcribe(name=vocab), AudioStart(RATE_HZ, 2, 1), *audio, AudioStop()):
            write_event(part.event(), pipe)
        answer = read_event(pipe)
        assert Transcript.is_type(answer.type), answer


def _at_once(send: Callable[[str, Path], None], most: int) -> Callable[[str, list[Path]], None]:
    def send_all(vocab: str, files: list[Path]) -> None:
        with ThreadPoolExecutor(most) as pool:
            list(pool.map(partial(send, vocab), files))

    return send_all


def _seconds(work: Callable, *args: object) -> float:
    started = time.perf_counter()
    work(*args)
    return time.perf_counter() - started


def _files(bench: Bench, name: str, wavs: list[bytes]) -> list[Path]:
    paths = [bench.folder / f"{name}-{number}.wav" for number in range(len(wavs))]
    for path, wav in zip(paths, wavs, strict=True):
        path.write_bytes(wav)
    return paths


def start(bench: Bench) -> None:
    trained, (file,) = bench.main, _files(bench, "start", bench.clips(1, 1))
    rows = []
    for name, args in (
        ("`sayagain recognize` of one file", ("recognize", "--vocab", trained.vocab, file)),
        ("`sayagain --help`", ("--help",)),
    ):
        times = [_seconds(_command, trained, *args) for _ in range(1 + min(5, bench.sizes.repeats))]
        rows.append([name, median(times[1:])])
    table("A new process, from start to exit, after the first run.", ["", "s"], rows)


def run(bench: Bench) -> None:
    sizes, wyoming_port = bench.sizes, free_port()
    trained = bench.shaped[sizes.usual]
    short, long = (_files(bench, f"{s}s", bench.clips(s, 1 + sizes.repeats)) for s in (1, 10))
    recording_s = 4 * sizes.stream_s
    (recording,) = _files(bench, "stream", [to_wav(workers.recording(bench.speaker, recording_s))])
    cases = {f"{shape}, 1 s": (str(shape), short) for shape in sizes.shapes}
    cases[f"{sizes.usual}, 10 s"] = trained.vocab, long

    with serving(trained, "wyoming", SAYAGAIN_WYOMING_PORT=str(wyoming_port)) as (stack, port):
        await_port(wyoming_port, stack.children[-1].process)
        recognize = {
            "library": partial(_recognize, trained.home),
            CLI: lambda vocab, files: _command(trained, "recognize", "--json", "--vocab", vocab, *files),
            "queue": partial(_recognize, stack.client),
            "HTTP": _at_once(partial(_post, port), sizes.streams),
            "WebSocket": _at_once(partial(_websocket, port), sizes.streams),
            "Wyoming": _at_once(partial(_wyoming, wyoming_port), sizes.streams),
        }
        listen = {
            "library": partial(_listen, trained.home),
            CLI: lambda vocab, file: _command(trained, "listen", "--json", "--vocab", vocab, file),
            "queue": partial(_listen, stack.client),
            "WebSocket": partial(_websocket, port),
        }

        def one_ms(name: str, vocab: str, files: list[Path]) -> float:
            # The first request loads the model, which for the command line is part of every run.
            first, files = (0, files[:COLD_RUNS]) if name == CLI else (1, files)
            return 1000 * median([_seconds(recognize[name], vocab, [file]) for file in files][first:])

        table(
            f"One clip at a time: median ms to the answer, with `hybrid.effort` {LOW_EFFORT}.",
            ["", *recognize],
            [[case, *(one_ms(name, *given) for name in recognize)] for case, given in cases.items()],
        )
        rows = []
        for name, send in recognize.items():
            count = max(sizes.files, sizes.most_files if name == CLI else 0)
            per_s = count / _seconds(send, trained.vocab, list(islice(cycle(short), count)))
            pace = recording_s / _seconds(listen[name], trained.vocab, recording) if name in listen else ""
            rows.append([name, f"{count:,}", per_s, per_s / rows[0][2] if rows else 1.0, pace])
        table(
            f"Clips of 1 s, and one stream of {recording_s} s at full speed, with {sizes.usual}. "
            f"HTTP, WebSocket and Wyoming have a connection for each clip, up to {sizes.streams} at once.",
            ["", "clips", "clips a second", "times the library", "the stream, times real time"],
            rows,
        )
