"""The Redis that `sayagain up` starts: on loopback, with a password, and its files in the home folder."""

import logging
import secrets
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from sayagain.errors import SayagainError
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.status import server_info
from sayagain_services import children, own_files
from sayagain_services.ports import claimed_port
from sayagain_services.stages import check_version

SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "everysec",
    "save": '""',
    "rdbcompression": "no",  # Audio hardly shrinks.
    "maxmemory-policy": "noeviction",
    # Audio passes through the append-only file. Rewriting it sooner costs more forks; later, more disk.
    "auto-aof-rewrite-min-size": "256mb",
}
"""docker-compose.yml gives its Redis the same."""

REWRITE_S = 300

_FOLDER = "run/redis"
_START_S = 120  # Time to load a full append-only file.
_BLOCK_BYTES = 1 << 16

_log = logging.getLogger(__name__)


def rewrite_log(link: Link) -> None:
    """Answered audio stays in the append-only file until that is rewritten. Start that, if the file grew."""
    info = server_info(link, "persistence")
    if info.get("aof_current_size") != info.get("aof_base_size") and info["aof_rewrite_in_progress"] == "0":
        link("BGREWRITEAOF")


def saved_url(home: Path) -> str | None:
    """That of the Redis last started on this home folder."""
    return own_files.read(home / _FOLDER / "url") or None


def trim_zeros(file: Path) -> int:
    """Cut the zeros off the end of an append-only file, and return how many there were.

    A power cut can leave a file longer than what had reached the disk. Every whole command ends in a line
    feed, so none is touched, and Redis itself drops one that is cut short.
    """
    with file.open("r+b") as stream:
        end = size = file.stat().st_size
        while end:
            start = stream.seek(max(0, end - _BLOCK_BYTES))
            end = start + len(stream.read(end - start).rstrip(b"\0"))
            if end > start:
                break
        stream.truncate(end)
    return size - end


class PrivateRedis:
    """Its URL stays the same from one run to the next, unless something else has taken the port."""

    def __init__(self, home: Path, memory_mb: int) -> None:
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        if program is None:
            raise SayagainError(
                "no_redis",
                "there is no redis-server or valkey-server on PATH: install one (`apt install redis-server`, "
                "`brew install redis` or `conda install -c conda-forge redis-server`), or name a running one "
                "in SAYAGAIN_REDIS_URL",
            )
        self._program, self.folder, self._memory_mb = program, home / _FOLDER, memory_mb
        self.process: children.Process | None = None
        with own_files.storing(own_files.run_folder(home)):
            self.folder.mkdir(mode=0o700, exist_ok=True)
        before = urlsplit(saved_url(home) or "")
        with ExitStack() as claims:
            self._port = claims.enter_context(claimed_port(before.port or 0))
            self._password = before.password or secrets.token_hex(16)
            self.url = f"redis://default:{self._password}@127.0.0.1:{self._port}"
            own_files.write(self.folder / "url", self.url)
            self._claims = claims.pop_all()

    def start(self) -> None:
        with own_files.storing(self.folder):
            # On a full disk Redis could not even log why it stops.
            (self.folder / "log").write_bytes(bytes(_BLOCK_BYTES))
            for file in self.folder.glob("appendonlydir/*.incr.aof"):
                if count := trim_zeros(file):
                    _log.warning("dropped zeros from the end of Redis's file", extra={"bytes": count})
        settings = SETTINGS | {
            "bind": "127.0.0.1",
            "port": self._port,
            "requirepass": self._password,
            "maxmemory": f"{self._memory_mb}mb",
        }
        with (self.folder / "log").open("wb") as log:
            # On standard input, the password shows in no list of processes.
            self.process = process = children.spawn(
                [self._program, "-"], stdin=subprocess.PIPE, stdout=log, stderr=log, cwd=self.folder
            )
        assert process.stdin is not None
        with process.stdin as pipe:
            pipe.write("".join(f"{name} {value}\n" for name, value in settings.items()).encode())
        link, deadline = Link(self.url), time.monotonic() + _START_S
        while process.poll() is None and time.monotonic() < deadline:
            try:
                link("PING")
                check_version(server_info(link, "server")["redis_version"])
                return
            except Unavailable:
                time.sleep(0.02)
            finally:
                link.close()
        children.stop([process])
        last = (self.folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise SayagainError(
            "redis_failed",
            f"Redis did not start ({last}). Its files are in {self.folder}. They hold queued audio and "
            "results but no vocabulary's recordings, so if they are damaged you can delete that folder",
        )

    def stop(self) -> None:
        """Leaves on the disk only the audio that still waits for a result."""
        self._claims.close()
        if self.process is None:
            return
        with closing(Link(self.url)) as link, suppress(SayagainError):
            rewrite_log(link)
            while server_info(link, "persistence")["aof_rewrite_in_progress"] == "1":
                time.sleep(0.02)
        children.stop([self.process])
