"""`sayagain vocab`."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sayagain
from sayagain.errors import SayagainError
from sayagain.wording import count
from sayagain_services.cli import options
from sayagain_services.cli.output import note, plain, print_json, print_table, show_progress
from sayagain_services.cli.teach import Speaker, print_enrollment, print_outcome

if TYPE_CHECKING:
    from sayagain.backend import HistoryEntry, VocabularyInfo

app = typer.Typer(help="List, change and move vocabularies.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The vocabulary.")]
Command = Annotated[str, typer.Argument(metavar="COMMAND")]
Take = Annotated[str, typer.Argument(metavar="TAKE", help="Its id, as `show` prints it.")]
Entry = Annotated[str, typer.Argument(metavar="ID", help="An utterance's id, as `history` prints it.")]
NewFile = Annotated[Path, typer.Argument(metavar="FILE", help="The file to write. It must be new.")]

_THRESHOLDS = ("min_confidence", "command_min_confidence")


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the vocabularies."""
    infos = sayagain.connect().vocabularies()
    if as_json:
        _print_as_json(infos)
    elif not infos:
        note("There are no vocabularies yet: `sayagain add`, `enroll` or `record` makes one.")
    else:
        rows = ((i.name, _state(i), _n_commands(i), _n_takes(i), i.version or "-") for i in infos)
        print_table(
            ("vocabulary", "state", "commands", "takes", "version"),
            ([str(cell) for cell in row] for row in rows),
            numbers_from=2,
        )
        for info in infos:
            for problem in info.problems:
                note(f"{info.name}: {problem}")


@app.command()
def show(name: Name, as_json: options.Json = False) -> None:
    """Show a vocabulary's commands, takes and settings."""
    import msgspec

    info = sayagain.connect().describe(name)
    if as_json:
        _print_as_json([info])
        return
    print(plain(f"{info.name}: {_state(info)}, version {info.version or '-'}"), end="\n\n")
    print_table(("command", "take", "length", "added", "from", "speaker", ""), _take_rows(info))
    print()
    settings = msgspec.to_builtins(info.settings) | {"history": msgspec.to_builtins(info.history)}
    print_table(("setting", "value"), _flatten(settings))
    for line in (*info.advice, *info.problems):
        print(f"\n{plain(line)}")


@app.command()
def sentences(
    name: Name, remove: Annotated[bool, typer.Option("--remove", help="Remove them instead.")] = False
) -> None:
    """Print a vocabulary's sentences.yaml. `sayagain enroll` replaces it."""
    backend = sayagain.connect()
    if (text := backend.sentences(name)) is None:
        raise SayagainError("bad_sentences", f'"{name}" has no sentences: enroll a sentences.yaml')
    if remove:
        print_outcome("Removed the sentences.", backend.set_sentences(name, None, wait=False))
    else:
        print_json(
            text.removesuffix("\n").encode()
        )  # As UTF-8 whatever the terminal, to be saved and edited.


@app.command()
def rename(
    name: Name,
    names: Annotated[list[str], typer.Argument(metavar="[COMMAND] NEW_NAME")],
    wait: options.Wait = True,
) -> None:
    """Rename a vocabulary, or one of its commands. Takes and thresholds are kept."""
    backend = sayagain.connect()
    match names:
        case [new_name]:
            print_outcome(f'Renamed the vocabulary "{name}" to "{new_name}".', backend.rename(name, new_name))
        case [command, new_name]:
            with show_progress() as progress:
                info = backend.rename_command(name, command, new_name, wait=wait, progress=progress)
            print_outcome(f'Renamed "{command}" to "{new_name}".', info)
        case _:
            raise typer.BadParameter("expected one or two names: put quotes round a name with spaces")


@app.command()
def move(
    name: Name,
    command: Command,
    take: Take,
    to: Annotated[str, typer.Argument(metavar="TO", help="The command that it belongs to.")],
    wait: options.Wait = True,
) -> None:
    """Give a take to another command."""
    with show_progress() as progress:
        info = sayagain.connect().move_take(name, command, take, to, wait=wait, progress=progress)
    print_outcome(f'Moved take {take} to "{to}".', info)


@app.command()
def remove(
    name: Name,
    command: Annotated[
        str | None, typer.Argument(metavar="[COMMAND]", help="Remove only this command.")
    ] = None,
    take: Annotated[str | None, typer.Option(metavar="ID", help="Remove only this take of it.")] = None,
    speaker: Annotated[
        str | None, typer.Option(metavar="NAME", help="Remove only this speaker's takes.")
    ] = None,
    purge: Annotated[bool, typer.Option("--purge", help="Erase it at once, with no way back.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Remove a whole vocabulary without asking.")
    ] = False,
) -> None:
    """Remove a vocabulary, a command, a speaker's takes or one take. For a day, `undo` brings it back."""
    backend, agreed = sayagain.connect(), None
    if (command, take, speaker) == (None, None, None) and not yes:
        agreed = _n_takes(backend.describe(name))
        typer.confirm(plain(f'Remove "{name}" and its {count(agreed, "recording")}?'), abort=True, err=True)
    removal = backend.remove(name, command, take, speaker=speaker, n_takes=agreed, purge=purge)
    after = "It is erased." if purge else "For a day, `sayagain vocab undo` brings it back."
    print(plain(f"Removed {removal.what} ({count(removal.n_takes, 'take')}). {after}"))


@app.command()
def removed(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only of this vocabulary.")] = None,
    as_json: options.Json = False,
) -> None:
    """List what was removed and can still be brought back."""
    removals = sayagain.connect().removals(name)
    if as_json:
        _print_as_json(removals)
    elif not removals:
        note("There is nothing to bring back.")
    else:
        rows = ((r.vocab, r.id, r.what, _date(r.expires_at), str(r.n_takes)) for r in removals)
        print_table(("vocabulary", "id", "what", "kept until", "takes"), rows, numbers_from=4)


@app.command()
def undo(
    name: Name,
    removal: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="As `removed` prints it. [default: the newest]")
    ] = None,
) -> None:
    """Bring back what was removed or replaced."""
    backend = sayagain.connect()
    found = next((old for old in backend.removals(name) if removal in (None, old.id)), None)
    info = backend.restore(name, found.id if found else removal)
    print_outcome(f"Restored {found.what if found else 'it'}.", info)


@app.command()
def purge(name: Name) -> None:
    """Erase all that was removed from a vocabulary, and any file among its takes that is not enrolled."""
    print(f"Erased {count(sayagain.connect().purge(name), 'removal')}.")


@app.command()
def history(
    name: Name,
    clear: Annotated[bool, typer.Option("--clear", help="Erase the history instead.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the recent utterances. None are kept until you set history.keep."""
    backend = sayagain.connect()
    if clear:
        backend.clear_history(name)
        print("Erased the history.")
    elif as_json:
        _print_as_json(backend.history(name))
    elif not (entries := backend.history(name)):
        note("The history is empty. `sayagain vocab set NAME history.keep=50 history.audio=true` starts one.")
    else:
        rows = (
            (
                e.id,
                _date(e.heard_at),
                e.result.text or e.result.best or "",
                f"{e.result.confidence:.0%}",
                _fate(e),
            )
            for e in entries
        )
        print_table(("id", "heard", "closest", "confidence", ""), rows)


@app.command()
def correct(name: Name, entry: Entry, command: Command, speaker: Speaker = None) -> None:
    """Add an utterance of the history as a take of the command that was meant."""
    print_enrollment(sayagain.connect().correct(name, entry, command, speaker=speaker))


@app.command()
def audio(
    name: Name,
    sound: Annotated[str, typer.Argument(metavar="ID", help="Of a take, or of an utterance of the history.")],
    file: NewFile,
) -> None:
    """Save a take or an utterance of the history, to listen to it."""
    backend = sayagain.connect()
    take = next(
        (t for takes in backend.describe(name).commands.values() for t in takes if t.id == sound), None
    )
    _write_new(
        file, backend.take_audio(name, take.command, sound) if take else backend.history_audio(name, sound)
    )
    print(plain(f"Saved it in {file}."))


@app.command("set")
def set_settings(
    name: Name,
    changes: Annotated[
        list[str],
        typer.Argument(
            metavar="KEY=VALUE...", help="Keys are as `show` prints them. KEY= restores the default."
        ),
    ],
    create: Annotated[bool, typer.Option("--create", help="Make the vocabulary if it is new.")] = False,
    wait: options.Wait = True,
) -> None:
    """Change a vocabulary's settings."""
    patch, backend = parse_changes(changes), sayagain.connect()
    if not create:
        backend.describe(name)  # A misspelt name must not leave the real vocabulary as it was, unnoticed.
    with show_progress() as progress:
        info = backend.configure(name, patch, wait=wait, progress=progress)
    print_outcome(f'Changed "{info.name}".', info)


@app.command()
def export(
    name: Name,
    file: NewFile,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out takes that are missing or damaged.")
    ] = False,
) -> None:
    """Save a vocabulary's takes, sentences and settings in one ZIP file."""
    _write_new(file, sayagain.connect().export_archive(name, skip_missing=skip_missing))
    print(plain(f'Saved "{name}" in {file}.'))


@app.command("import")
def import_archive(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `export` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace the vocabulary, settings included, instead of adding.")
    ] = False,
    wait: options.Wait = True,
) -> None:
    """Add an exported vocabulary to NAME, which may be new."""
    from sayagain.audio.files import read_audio
    from sayagain.limits import MAX_ARCHIVE_BYTES

    archive = read_audio(file, MAX_ARCHIVE_BYTES)
    with show_progress() as progress:
        enrollment = sayagain.connect().import_archive(
            name, archive, replace=replace, wait=wait, progress=progress
        )
    print_enrollment(enrollment)


def parse_changes(changes: list[str]) -> dict[str, Any]:
    """`hybrid.effort=2` as a merge patch. A key has two levels at most, so a command's name may hold dots."""
    patch: dict[str, Any] = {}
    for change in changes:
        key, equals, text = change.rpartition("=")
        group, dot, field = key.strip().partition(".")
        if not equals or (dot and not isinstance(patch.setdefault(group, {}), dict)):
            raise SayagainError(
                "bad_setting", f"expected KEY=VALUE, such as min_confidence=90%, not {change!r}"
            )
        value = options.voter_list(text) if group == "voters" else _value(text.strip())
        if dot:
            patch[group][field] = value
        else:
            patch[group] = value
    return patch


def _value(text: str) -> Any:
    with suppress(ValueError):
        if text.endswith("%"):
            return round(float(text[:-1]) / 100, 10)
    for read in (json.loads, float):  # JSON has no ".8".
        with suppress(ValueError):
            return read(text or "null")
    return text


def _flatten(settings: dict[str, Any], group: str = "") -> Iterator[tuple[str, str]]:
    for field, value in settings.items():
        key = f"{group}.{field}" if group else field
        if isinstance(value, dict):
            yield from _flatten(value, key)
        elif (group or field) in _THRESHOLDS:
            yield key, f"{100 * value:g}%"
        elif key == "voters":
            yield key, ",".join(value)
        else:
            yield key, value if isinstance(value, str) else json.dumps(value)


def _take_rows(info: VocabularyInfo) -> Iterator[tuple[str, ...]]:
    for intent in info.intents:
        yield intent, "", "", "", "sentences", "", ""
    for command, takes in info.commands.items():
        if command in info.typed or not takes:
            yield command, "", "", "", "typed" * (command in info.typed), "", "no takes" * (not takes)
        for take in takes:
            marks = ["missing" * take.missing, "teaches words" * (command in info.word_folders), take.odd]
            yield (
                command,
                take.id,
                f"{take.duration_s:.2f} s",
                _date(take.added_at),
                take.name if take.source == "file" else take.source,
                take.speaker or "",
                ", ".join(filter(None, [*marks, *take.warnings])),
            )


def _fate(entry: HistoryEntry) -> str:
    if entry.corrected is not None:
        return f'now a take of "{entry.corrected}"'
    return entry.result.reason or "accepted"


def _state(info: VocabularyInfo) -> str:
    if info.usable:
        return "trained" if info.trained else "usable, still training"
    if info.problems:
        return "damaged"
    return "not trained" if _n_takes(info) or info.typed or info.intents else "empty"


def _n_commands(info: VocabularyInfo) -> int:
    from sayagain.settings import IGNORE

    return len((info.commands.keys() - {IGNORE, *info.word_folders}) | set(info.intents))


def _n_takes(info: VocabularyInfo) -> int:
    return sum(map(len, info.commands.values()))


def _date(at: float | None) -> str:
    return "" if at is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def _write_new(file: Path, data: bytes) -> None:
    """Only its owner can read it, since it holds a voice."""
    from sayagain.vocabulary.disk import private

    try:
        with open(file, "xb", opener=private) as opened:
            opened.write(data)
    except OSError as error:
        if not isinstance(error, FileExistsError):
            file.unlink(missing_ok=True)  # Half a backup would pass for a whole one.
        raise SayagainError("storage_failed", f"cannot write {file}: {error.strerror}") from error


def _print_as_json(items: Iterable[object]) -> None:
    import msgspec

    for item in items:
        print_json(msgspec.json.encode(item))
