"""Long work on a vocabulary, in a process of its own, which gives its memory back when it is done.

The process tells how it goes through files in the home folder, so it is the same whoever started it.
"""

import os
import subprocess
import sys
import threading
from typing import Literal

from sayagain.errors import SayagainError
from sayagain.vocabulary import disk
from sayagain.vocabulary.store import Store

Job = Literal["train", "evaluate"]

REFUSED = 3
"""The exit status after an error that trying again at once would not mend."""


def command(store: Store, vocab: str, job: Job) -> list[str]:
    # -P keeps the working folder, which may hold anything, off the import path.
    return [sys.executable, "-P", "-m", __spec__.name, job, str(store.path), vocab]


def start(store: Store, vocab: str, job: Job) -> None:
    """The process outlives the one that starts it."""
    with disk.storing(store.path), (store.path / "state" / "training.log").open("ab") as log:
        process = subprocess.Popen(
            command(store, vocab, job),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,  # Out of Ctrl-C's reach. In a new session, Linux would ignore its niceness.
        )
    threading.Thread(target=process.wait, daemon=True).start()  # Leaves no zombie in a program that runs on.


def _main(job: str, home: str, vocab: str) -> None:
    from sayagain.vocabulary.evaluations import Evaluations
    from sayagain.vocabulary.keeper import Keeper

    if hasattr(os, "nice"):
        os.nice(10)  # Recognition goes on meanwhile, and comes first.
    store = Store(home)
    try:
        if job == "evaluate":
            Evaluations(store).run(vocab)
        else:
            keeper = Keeper(store)
            keeper.refresh(vocab)
            keeper.finish(vocab)
    except SayagainError as error:
        if error.code not in ("unknown_vocabulary", "empty_vocabulary"):  # It was removed meanwhile.
            print(f"{vocab}: {error}", file=sys.stderr)
            sys.exit(REFUSED)


if __name__ == "__main__":
    _main(*sys.argv[1:])
