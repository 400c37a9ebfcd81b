"""`sayagain demo`."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import environ
from pathlib import Path
from typing import TYPE_CHECKING

import sayagain
from sayagain.demo import OTHERS, TAKES, TRIES
from sayagain.errors import SayagainError
from sayagain_services.cli.output import note, print_table, show_progress

if TYPE_CHECKING:
    from sayagain.backend import Backend

_SNRS_DB = (12, 6, 0)
_OTHERS_SNR_DB = 12


def demo() -> None:
    """Enroll a bundled vocabulary, recognize it in engine noise, and show each vote."""
    from sayagain.settings import VOTERS

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up, as after Ctrl-C.
    print("The voice and the noise are synthetic: this shows how sayagain works, not how well.", flush=True)
    with _scratch_vocabulary() as (backend, vocab):
        takes = sayagain.scan_folder(TAKES)
        with show_progress() as progress:
            commands = backend.enroll(vocab, takes, progress=progress).vocabulary.commands
        print(f"Enrolled {len(takes)} takes of {len(commands)} commands. Now other takes, in engine noise:\n")
        numbers = {command: str(number) for number, command in enumerate(commands, 1)}
        rows = []
        for said, snr_db, wav in _noisy_tries():
            result = backend.recognize(vocab, wav)
            if result.error is not None:
                raise SayagainError(result.error.code, result.error.message)
            votes = (numbers.get(result.votes.get(voter, ""), "-") for voter in VOTERS)
            rows.append(
                (
                    f"{numbers.get(said, '?')} {said}",
                    result.command or "say again",
                    str(snr_db),
                    f"{result.confidence:.0%}",
                    *votes,
                )
            )
    # After `make demo` the program is not on PATH.
    program = "sayagain" if Path(sys.argv[0]).is_absolute() else sys.argv[0]
    print_table(("said", "result", "dB", "sure", *VOTERS), rows, numbers_from=2)
    print(
        "\ndB is the signal-to-noise ratio. Each voter has to pick a command's number,\n"
        'even for words that were never enrolled (?). The vote need not: "say again".\n\n'
        "Now teach it your own:\n"
        f'  {program} record "lights on" --vocab home\n'
        f"  {program} listen --vocab home"
    )


def _noisy_tries() -> Iterator[tuple[str, int, bytes]]:
    import numpy as np

    from sayagain.audio.decode import decode
    from sayagain.audio.wav import to_wav
    from sayagain.evaluation.noise import engine_noise, in_noise

    rng = np.random.default_rng(0)
    noise = engine_noise(20, rng)
    tries = [
        (folder.name, snr_db, folder / f"{1 + number % 2}.flac")
        for number, snr_db in enumerate(_SNRS_DB)
        for folder in sorted(TRIES.iterdir())
    ]
    for said, snr_db, path in tries + [
        (path.stem, _OTHERS_SNR_DB, path) for path in sorted(OTHERS.iterdir())
    ]:
        yield said, snr_db, to_wav(in_noise(decode(path).samples, noise, snr_db, rng))


@contextmanager
def _scratch_vocabulary() -> Iterator[tuple[Backend, str]]:
    """Somewhere to enroll that leaves nothing behind, and touches none of the user's vocabularies."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayagain-demo-")))
        backend = _through_workers(stack, folder) or sayagain.Home(folder)
        vocab = folder.name
        backend.configure(vocab, {})
        stack.callback(backend.remove, vocab)
        yield backend, vocab


def _through_workers(stack: ExitStack, folder: Path) -> Backend | None:
    from sayagain.queue.client import Client
    from sayagain_services.stages import PIPELINE
    from sayagain_services.supervisor import Supervisor

    if url := environ.get("SAYAGAIN_REDIS_URL"):
        note("Going through the workers on SAYAGAIN_REDIS_URL.")
        return stack.enter_context(Client(url))
    try:
        url = stack.enter_context(Supervisor(folder, stages=PIPELINE)).url
    except SayagainError as error:
        if error.code != "no_redis":
            raise
        note("There is no Redis server on PATH, so this runs in process.")
        return None
    note(f"Going through a private Redis and {len(PIPELINE)} workers.")
    return stack.enter_context(Client(url))
