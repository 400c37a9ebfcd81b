"""The Redis that `sayagain up` starts: on loopback, with a password, and its files in the home folder."""

import secrets
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

from sayagain.errors import SayagainError
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.status import server_info
from sayagain_services import children
from sayagain_services.stages import check_version

SETTINGS = {
    "appendonly": "yes",
    "appendfsync": "everysec",
    "save": '""',
    "maxmemory-policy": "noeviction",
    # Audio passes through the append-only file. Rewriting it sooner costs more forks; later, more disk.
    "auto-aof-rewrite-min-size": "256mb",
}
"""docker-compose.yml gives its Redis the same."""

_START_S = 120  # Time to load a full append-only file.


def free_port(preferred: int = 0) -> int:
    """`preferred` if nothing listens on it, or else one that the system picks."""
    try:
        with socket.create_server(("127.0.0.1", preferred)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        if not preferred:
            raise
        return free_port()


class PrivateRedis:
    """Its URL stays the same from one run to the next, unless something else has taken the port."""

    def __init__(self, folder: Path, memory_mb: int) -> None:
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        if program is None:
            raise SayagainError(
                "no_redis",
                "there is no redis-server or valkey-server on PATH: install one (`apt install redis-server`, "
                "`brew install redis` or `conda install -c conda-forge redis-server`), or name a running one "
                "in SAYAGAIN_REDIS_URL",
            )
        self._program, self.folder, self._memory_mb = program, folder, memory_mb
        self.process: children.Process | None = None
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved = folder / "url"
        before = urlsplit(saved.read_text() if saved.exists() else "")
        self._password, self._port = before.password or secrets.token_hex(16), free_port(before.port or 0)
        self.url = f"redis://default:{self._password}@127.0.0.1:{self._port}"
        saved.touch(0o600)
        saved.write_text(self.url)

    def start(self) -> None:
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
        self.stop()
        last = (self.folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise SayagainError("redis_failed", f"Redis did not start ({last}): its files are in {self.folder}")

    def stop(self) -> None:
        children.stop([self.process] if self.process else [])
