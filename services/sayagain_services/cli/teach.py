"""`sayagain enroll`, `sayagain add` and `sayagain record`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import sayagain
from sayagain.errors import SayagainError
from sayagain.wording import count, listed
from sayagain_services.cli import options
from sayagain_services.cli.output import note, plain, show_progress

if TYPE_CHECKING:
    from sayagain.backend import Enrollment, NewTake, VocabularyInfo

Speaker = Annotated[str | None, typer.Option(metavar="NAME", help="Who speaks in the takes.")]


def register(app: typer.Typer) -> None:
    app.command()(add)


def enroll(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|FILE",
            help="Holds a folder of audio files for each command, sentences.yaml, or both.",
        ),
    ],
    vocab: options.Vocab,
    command: Annotated[
        str | None, typer.Option(metavar="NAME", help="FILE, or each file in DIR, is a take of this command.")
    ] = None,
    speaker: Speaker = None,
    wait: options.Wait = True,
    noise_channel: options.NoiseChannel = None,
) -> None:
    """Add the takes in DIR/COMMAND/ or DIR/SPEAKER/COMMAND/, and train on them."""
    from sayagain.vocabulary.folder import scan_path

    takes = scan_path(path, command, noise_channel, speaker)
    if takes.skipped:
        skipped = listed([str(file.relative_to(path)) for file in takes.skipped])
        note(f"Passed over, as not audio in a command's folder: {skipped}.")
    if speakers := sorted({file.speaker for file in takes.files if file.speaker and file.speaker != speaker}):
        note(f"These folders are taken to be speakers, each with a folder for a command: {listed(speakers)}.")
    _enroll(vocab, takes, wait)


def add(
    commands: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Each as it will be said.")],
    vocab: options.Vocab,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="The vocabulary's language. [default: en]")
    ] = None,
    wait: options.Wait = True,
) -> None:
    """Add commands that are recognized from their text, with no recordings."""
    backend = sayagain.connect()
    with show_progress() as progress:
        if language is not None:
            backend.configure(vocab, {"language": language}, wait=False)
        info = backend.add_commands(vocab, commands, wait=wait, progress=progress)
    print_outcome(f'Added {count(len(set(commands)), "typed command")} to "{info.name}".', info)


def record(
    vocab: options.Vocab,
    command: Annotated[
        str | None,
        typer.Argument(
            metavar="[COMMAND]", help="Leave it out to be prompted for the vocabulary's sentences."
        ),
    ] = None,
    takes: Annotated[
        int, typer.Option(metavar="N", min=1, max=50, help="How many takes of the command, or of each word.")
    ] = 5,
    speaker: Speaker = None,
    device: options.Device = None,
    wait: options.Wait = True,
    noise_channel: options.NoiseChannel = None,
) -> None:
    """Record takes from the microphone."""
    from sayagain.result import ADVICE
    from sayagain.vocabulary.names import clean_name
    from sayagain.vocabulary.recording import record_takes

    # If the takes would have nowhere to go, say so before anyone speaks.
    vocab, speaker = clean_name(vocab, "vocabulary"), speaker and clean_name(speaker, "speaker")
    sayagain.connect().names()
    lines = _script(vocab, takes, speaker) if command is None else [clean_name(command)] * takes
    if not lines:
        print(f"Every word has {count(takes, 'take')} already: ask for more with --takes.")
        return
    recorded: list[NewTake] = []
    try:
        with sayagain.open_microphone(device, noise_channel=noise_channel) as (chunks, pcm):
            heard = record_takes(chunks, pcm, sentences=command is None)
            stopping = "stops, and keeps what was said" if command is None else "discards them all"
            note(f"Say each line, with a pause after it. Ctrl-C {stopping}.")
            for number, line in enumerate(lines, 1):
                note(f'{number} of {len(lines)}: "{line}"')
                while (take := next(heard, None)) is not None and take[1] is not None:
                    note(f"Say it again: {ADVICE[take[1]]}.")
                if take is None:
                    break
                name = f"take {number}"
                recorded.append(sayagain.NewTake(line, take[0], name, noise_channel, speaker, "microphone"))
    except (KeyboardInterrupt, SayagainError) as stop:
        if command is not None or not recorded:  # A script is long, and goes on from here next time.
            raise
        note(f"Stopped after {count(len(recorded), 'take')}. {stop}")
    _enroll(vocab, recorded, wait)


def print_enrollment(enrollment: Enrollment) -> None:
    from sayagain.result import ADVICE

    info, added = enrollment.vocabulary, enrollment.added
    for command, warning in sorted({(take.command, w) for take in added for w in take.warnings}):
        note(f'In a take of "{command}", {ADVICE[warning]}.')
    changed = {take.command for take in added}
    for take in (take for command in sorted(changed) for take in info.commands.get(command, ()) if take.odd):
        note(f'Listen to take {take.id} of "{take.command}" ({take.name}): {take.odd}.')
    for line in enrollment.notes:
        note(line)
    known = f" ({enrollment.duplicates} there already)" if enrollment.duplicates else ""
    done = f'Added {count(len(added), "take")} to "{info.name}"{known}.'
    if info.intents:
        commands = count(len(info.intents), "command")
        done = f"{done} " * bool(added or known) + f'The sentences of "{info.name}" give {commands}.'
    print_outcome(done, info)


def print_outcome(done: str, info: VocabularyInfo) -> None:
    """What was done, and what state that leaves the vocabulary in."""
    for line in (*info.advice, *info.problems):
        note(line)
    if info.trained:
        state = f"Version {info.version} is ready."
    elif info.usable:
        state = "It can be used now, and will hear better once the training behind it ends."
    else:
        state = (
            "It cannot be used until that is mended." if info.problems else "It has nothing to recognize yet."
        )
    print(plain(f"{done} {state}"))


def _script(vocab: str, takes: int, speaker: str | None) -> Sequence[str]:
    from sayagain.vocabulary.words import script_for

    backend = sayagain.connect()
    if (sentences := backend.sentences(vocab)) is None:
        raise SayagainError("no_takes", f'"{vocab}" has no sentences to prompt: name the command to record')
    return script_for(backend.describe(vocab), sentences, takes, speaker)


def _enroll(vocab: str, takes: Iterable[NewTake], wait: bool) -> None:
    with show_progress() as progress:
        enrollment = sayagain.connect().enroll(vocab, takes, wait=wait, progress=progress)
    print_enrollment(enrollment)
