"""`sayagain enroll` and `sayagain record`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sayagain
from sayagain_services.cli import options
from sayagain_services.cli.output import count, note, print_enrollment, show_progress

if TYPE_CHECKING:
    from sayagain.backend import NewTake

_SKIPPED_SHOWN = 5


def enroll(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Holds a folder of audio files for each command.")
    ],
    vocab: options.Vocab,
    wait: options.Wait = True,
    noise_channel: options.NoiseChannel = None,
) -> None:
    """Add the takes in DIR/<command>/ and train on them."""
    takes = sayagain.scan_folder(folder, noise_channel)
    if takes.skipped:
        shown = ", ".join(str(path.relative_to(folder)) for path in takes.skipped[:_SKIPPED_SHOWN])
        more = ", ..." if len(takes.skipped) > _SKIPPED_SHOWN else ""
        note(f"Passed over, as not audio in a command's folder: {shown}{more}")
    _enroll(vocab, takes, wait)


def record(
    command: Annotated[str, typer.Argument(metavar="COMMAND", help="The command's name.")],
    vocab: options.Vocab,
    takes: Annotated[int, typer.Option(metavar="N", min=1, max=50, help="How many takes to record.")] = 5,
    device: options.Device = None,
    wait: options.Wait = True,
    noise_channel: options.NoiseChannel = None,
) -> None:
    """Record takes of a command from the microphone."""
    from sayagain.result import ADVICE
    from sayagain.vocabulary.names import clean_name
    from sayagain.vocabulary.recording import record_takes

    vocab, command = clean_name(vocab, "vocabulary"), clean_name(command)
    sayagain.connect().vocabularies()  # If the takes have nowhere to go, say so before anyone speaks.
    recorded: list[NewTake] = []
    with sayagain.open_microphone(device, noise_channel=noise_channel) as (chunks, pcm):
        heard_takes = record_takes(chunks, pcm)
        note(f'Say "{command}" {count(takes, "time")}, with a pause after each. Ctrl-C discards them.')
        for wav, fault in heard_takes:
            if fault is not None:
                note(f"Say it again: {ADVICE[fault]}.")
                continue
            recorded.append(sayagain.NewTake(command, wav, f"take {len(recorded) + 1}", noise_channel))
            note(f"Take {len(recorded)} of {takes}.")
            if len(recorded) == takes:
                break
    _enroll(vocab, recorded, wait)


def _enroll(vocab: str, takes: Iterable[NewTake], wait: bool) -> None:
    with show_progress() as progress:
        enrollment = sayagain.connect().enroll(vocab, takes, wait=wait, progress=progress)
    print_enrollment(enrollment)
