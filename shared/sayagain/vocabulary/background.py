"""Finishes a vocabulary's training in a process that outlives the one that asked for it."""

import os
import subprocess
import sys
import threading

from sayagain.errors import SayagainError
from sayagain.vocabulary.keeper import Keeper
from sayagain.vocabulary.store import Store


def finish_in_background(store: Store, vocab: str) -> None:
    with (store.path / "state" / "training.log").open("ab") as log:
        process = subprocess.Popen(
            # -P keeps the working folder, which may hold anything, off the import path.
            [sys.executable, "-P", "-m", __name__, str(store.path), vocab],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,  # Out of Ctrl-C's reach. In a new session, Linux would ignore its niceness.
        )
    threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie in a program that runs on.


def _main(home: str, vocab: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)  # Recognition goes on meanwhile, and comes first.
    try:
        Keeper(Store(home)).finish(vocab)
    except SayagainError as error:
        sys.exit(f"{vocab}: {error}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
