"""`sayagain demo`."""

import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from os import environ
from pathlib import Path
from typing import TYPE_CHECKING

import sayagain
from sayagain.demo import HEADINGS, OTHERS, SENTENCES, TAKES, TRIES
from sayagain.errors import SayagainError
from sayagain_services.cli.output import note, print_table, show_progress

if TYPE_CHECKING:
    from sayagain.backend import Backend
    from sayagain.result import Result

_SNRS_DB = (12, 6, 0)
_OTHERS_SNR_DB = 12
_HEADINGS_SNR_DB = 12


def demo() -> None:
    """Enroll a bundled vocabulary, recognize it in engine noise, and show each vote."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it cleans up, as after Ctrl-C.
    print("The voice and the noise are synthetic: this shows how sayagain works, not how well.", flush=True)
    with _scratch_vocabulary() as (backend, vocab):
        takes, headings = sayagain.scan_folder(TAKES), sayagain.scan_folder(SENTENCES)
        with show_progress() as progress:
            backend.enroll(vocab, [*takes, *headings], sentences=headings.sentences, progress=progress)
        print(
            f"Enrolled {len(takes)} takes of whole commands, and {len(headings)} headings as sentences.\n"
            "Now other takes, in engine noise:\n"
        )
        _show_commands(backend, vocab)
        _show_headings(backend, vocab)
    # After `make demo` the program is not on PATH.
    program = "sayagain" if Path(sys.argv[0]).is_absolute() else sys.argv[0]
    print(
        "\nNow teach it your own:\n"
        f'  {program} record "lights on" --vocab home\n'
        f"  {program} listen --vocab home"
    )


def _show_commands(backend: Backend, vocab: str) -> None:
    from sayagain.voters.table import CORE_VOTERS

    commands = [*sorted(folder.name for folder in TAKES.iterdir()), "heading"]
    numbers = {command: str(number) for number, command in enumerate(commands, 1)}
    tries = [
        (folder.name, snr_db, folder / f"{1 + number % 2}.flac")
        for number, snr_db in enumerate(_SNRS_DB)
        for folder in sorted(TRIES.iterdir())
    ]
    tries += [(path.stem, _OTHERS_SNR_DB, path) for path in sorted(OTHERS.iterdir())]
    rows = [
        (
            f"{numbers.get(said, '?')} {said}",
            result.command or "say again",
            str(snr_db),
            f"{result.confidence:.0%}",
            *(numbers.get(result.votes.get(voter, ""), "-") for voter in CORE_VOTERS),
        )
        for (said, snr_db, _), result in zip(tries, _in_noise(backend, vocab, tries), strict=True)
    ]
    print_table(("said", "result", "dB", "sure", *CORE_VOTERS), rows, numbers_from=2)
    print(
        "\ndB is the signal-to-noise ratio. Each voter has to pick a command's number (7 is a heading),\n"
        'even for words that were never enrolled (?). The vote need not: "say again".\n'
    )


def _show_headings(backend: Backend, vocab: str) -> None:
    tries = [(path.stem, _HEADINGS_SNR_DB, path) for path in sorted(HEADINGS.iterdir())]
    rows = [
        (
            said,
            f"heading, degrees={result.slots['degrees']}"
            if result.command
            else f"say again: {result.reason}",
            str(snr_db),
            f"{result.confidence:.0%}",
        )
        for (said, snr_db, _), result in zip(tries, _in_noise(backend, vocab, tries), strict=True)
    ]
    print("Headings that were never enrolled. One breaks off:\n")
    print_table(("said", "result", "dB", "sure"), rows, numbers_from=2)


def _in_noise(backend: Backend, vocab: str, tries: Sequence[tuple[str, int, Path]]) -> Iterator[Result]:
    """The results are private, so that no outlet acts on them."""
    import numpy as np

    from sayagain.audio.decode import decode
    from sayagain.audio.wav import to_wav
    from sayagain.evaluation.noise import engine_noise, in_noise

    rng = np.random.default_rng(0)
    noise = engine_noise(20, rng)
    files = [to_wav(in_noise(decode(path).samples, noise, snr_db, rng)) for _, snr_db, path in tries]
    for result in backend.recognize_all(vocab, files, private=True):
        if result.error is not None:
            raise SayagainError(result.error.code, result.error.message)
        yield result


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
