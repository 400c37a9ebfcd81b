"""Redis and two groups of workers on hosts of their own, one of which loses its link under load.

Run it as root of a new user and network namespace, as test_partition.py does. It prints what came of it.
Each host is a network namespace with nothing but its loopback, where a relay stands for the wire to Redis.
Taking that loopback down drops packets and closes nothing, as pulling a cable does.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_pcm
from tests.support.servers import running
from tests.support.stack import SMALL, Stack, wait_for
from tests.support.takes import COMMANDS, VOCAB, spoken, try_file
from tests.support.tools import BIN

STAGES = [stage for stage in SMALL if stage != "trainer"]
FILES_PER_S, STREAMS = 15, 4
CUTS_S = (6, 13)  # Writes that were on their way arrive late after the first, and time out in the second.
CALM_S = 5
PCM = PcmFormat(16_000)


def set_link(state: str) -> None:
    subprocess.run(["ip", "link", "set", "lo", state], check=True)


def in_background(work, *args) -> None:
    threading.Thread(target=work, args=args, daemon=True).start()


def carry(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def relay(listener: socket.socket, port: int) -> None:
    while True:
        near, far = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        for source, sink in ((near, far), (far, near)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_background(carry, source, sink)


class Host:
    """A network namespace belongs to a thread, and passes to the sockets and processes that it makes."""

    def __init__(self, stack: Stack, cleanup: ExitStack) -> None:
        self._thread, port = cleanup.enter_context(ThreadPoolExecutor(1)), urlsplit(stack.url).port
        self.do(os.unshare, os.CLONE_NEWNET)
        self.do(set_link, "up")
        in_background(relay, self.do(socket.create_server, ("127.0.0.1", port)), port)
        env = stack.env | {f"SAYAGAIN_{kind}_DEADLINE_S": "60" for kind in ("FILE", "VOTE")}
        hide_home = f"mount -t tmpfs none {shlex.quote(str(stack.home))}"
        self.pids = set()
        for stage in STAGES:
            script = f"{hide_home} && exec {shlex.quote(str(BIN / 'sayagain'))} worker {stage}"
            log = cleanup.enter_context(stack.log.open("ab"))
            worker = running("unshare", "--mount", "sh", "-c", script, env=env, stderr=log)
            self.pids.add(self.do(cleanup.enter_context, worker).pid)

    def do(self, work, *args):
        return self._thread.submit(work, *args).result()

    def handled(self, stack: Stack) -> int:
        return sum(worker.handled for worker in stack.client.status().workers if worker.pid in self.pids)


def main(home: Path) -> dict:
    set_link("up")
    with Stack(home, ["trainer"]) as stack, ExitStack() as cleanup:
        cut, _ = (Host(stack, cleanup) for _ in range(2))
        wait_for(lambda: len(stack.client.status().workers) == 2 * len(STAGES) + 1, "both groups", 200)
        seconds = sum(CUTS_S) + CALM_S * (len(CUTS_S) + 1)
        clips = [try_file(command).read_bytes() for command in COMMANDS]
        pcm = to_pcm(spoken(COMMANDS * (seconds // 6)))

        def paced(items, per_s):
            began = time.monotonic()
            for index, item in enumerate(items):
                time.sleep(max(0, began + index / per_s - time.monotonic()))
                yield item

        def push() -> None:
            for number in paced(range(seconds * FILES_PER_S), FILES_PER_S):
                stack.push(clips[number % len(clips)], vocab=VOCAB, id=number)

        def listen(per_s: float) -> list[str]:
            chunks = paced((pcm[at : at + 3200] for at in range(0, len(pcm), 3200)), per_s)
            return [
                result.best for result in stack.client.listen(VOCAB, chunks, PCM, live=False, private=True)
            ]

        calm, handled = listen(1e6), []
        with ThreadPoolExecutor(STREAMS + 1) as load:
            pushing, streams = load.submit(push), [load.submit(listen, 10) for _ in range(STREAMS)]
            for cut_s in CUTS_S:
                time.sleep(CALM_S)
                handled.append(cut.handled(stack))
                cut.do(set_link, "down")
                time.sleep(cut_s)
                cut.do(set_link, "up")
            pushing.result()
            heard = [stream.result() for stream in streams]
        wait_for(stack.is_drained, "the queues to drain")
        results, log = stack.results(), stack.log.read_text()
        return {
            "pushed": seconds * FILES_PER_S,
            "answers": Counter(result.id for result in results),
            "wrong": [r.id for r in results if r.missing or r.best != COMMANDS[int(r.id) % len(COMMANDS)]],
            "calm": calm,
            "heard": heard,
            "handled": [*handled, cut.handled(stack)],
            "entries taken over": log.count("took over from a dead worker"),
            "streams taken over": log.count("took over a live stream"),
        }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
