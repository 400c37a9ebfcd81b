"""How another program on this machine reaches a running profile.

The connection is a Unix socket in a private folder, or a named pipe on Windows. Its address is in the home
folder, beside a lock that keeps one profile from running twice and so doing everything twice.
"""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from sayagain.audio.files import printable
from sayagain.errors import SayagainError
from sayagain.result import Failure
from sayagain.vocabulary.store import default_home

_MAX_REQUEST_BYTES = 1_000
_PATIENCE_S = 5.0


class State(msgspec.Struct, frozen=True):
    awake: bool
    muted: bool
    mode: str | None


def _address_file(profile: Path) -> Path:
    name = hashlib.sha256(bytes(profile.resolve())).hexdigest()[:16]
    return default_home().expanduser() / "run" / f"profile-{name}"


@contextmanager
def serving(profile: Path, answer: Callable[[str], State]) -> Iterator[None]:
    def converse(connection: Connection[bytes, bytes]) -> None:
        with connection, suppress(OSError, EOFError):
            try:
                reply = msgspec.json.encode(
                    [answer(connection.recv_bytes(_MAX_REQUEST_BYTES).decode()), None]
                )
            except SayagainError as error:
                reply = msgspec.json.encode([None, Failure(error.code, error.message)])
            connection.send_bytes(reply)

    def accept() -> None:
        with suppress(OSError):  # The listener was closed.
            while True:
                threading.Thread(target=converse, args=[listener.accept()], daemon=True).start()

    file = _address_file(profile)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(file.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        raise SayagainError("already_running", f"{printable(profile)} is running already") from None
    with held, Listener(backlog=16) as listener:
        file.write_text(str(listener.address), encoding="utf-8")
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def tell(profile: Path, request: str) -> State:
    """Return once the running profile has done as it was asked."""
    try:
        with Client(_address_file(profile).read_text(encoding="utf-8")) as connection:
            connection.send_bytes(printable(request).encode()[:_MAX_REQUEST_BYTES])
            if not connection.poll(_PATIENCE_S):
                raise TimeoutError
            reply = connection.recv_bytes()
    except OSError, EOFError:
        raise SayagainError(
            "not_running",
            f"{printable(profile)} is not running, or does not answer: start it with `sayagain run`",
        ) from None
    state, failure = msgspec.json.decode(reply, type=tuple[State | None, Failure | None])
    if failure:
        raise SayagainError(failure.code, failure.message)
    assert state is not None
    return state
