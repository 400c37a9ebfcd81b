"""The Redis that `sayagain up` starts: on loopback, with a password, and its files in the home folder."""

import secrets
import shutil
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from sayagain.errors import SayagainError
from sayagain.queue.link import Link, Unavailable
from sayagain.queue.status import server_info
from sayagain_services import children
from sayagain_services.ports import free_port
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


def rewrite_log(link: Link) -> None:
    """Answered audio stays in the append-only file until that is rewritten. Start that, if the file grew."""
    info = server_info(link, "persistence")
    if info.get("aof_current_size") != info.get("aof_base_size") and info["aof_rewrite_in_progress"] == "0":
        link("BGREWRITEAOF")


def saved_url(home: Path) -> str | None:
    """That of the Redis last started on this home folder."""
    file = home / _FOLDER / "url"
    return file.read_text() if file.exists() else None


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
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved, before = self.folder / "url", urlsplit(saved_url(home) or "")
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
        children.stop([process])
        last = (self.folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        raise SayagainError("redis_failed", f"Redis did not start ({last}): its files are in {self.folder}")

    def stop(self) -> None:
        """Leaves on the disk only the audio that still waits for a result."""
        if self.process is None:
            return
        with closing(Link(self.url)) as link, suppress(SayagainError):
            rewrite_log(link)
            while server_info(link, "persistence")["aof_rewrite_in_progress"] == "1":
                time.sleep(0.02)
        children.stop([self.process])
