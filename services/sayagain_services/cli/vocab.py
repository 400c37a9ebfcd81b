"""`sayagain vocab`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sayagain
from sayagain.errors import SayagainError
from sayagain_services.cli import options
from sayagain_services.cli.output import count, note, print_enrollment, print_json, print_table, show_progress

if TYPE_CHECKING:
    from sayagain.backend import VocabularyInfo

app = typer.Typer(help="List, change and move vocabularies.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The vocabulary.")]


@app.command("list")
def list_all(as_json: options.Json = False) -> None:
    """List the vocabularies."""
    infos = sayagain.connect().vocabularies()
    if as_json:
        for info in infos:
            _print_as_json(info)
    elif not infos:
        note("There are no vocabularies yet: `sayagain enroll` or `sayagain record` makes one.")
    else:
        print_table(
            ("vocabulary", "state", "commands", "takes", "version"),
            (
                (
                    i.name,
                    _state(i),
                    str(len(i.commands)),
                    str(sum(map(len, i.commands.values()))),
                    str(i.version or "-"),
                )
                for i in infos
            ),
            numbers_from=2,
        )


@app.command()
def show(name: Name, as_json: options.Json = False) -> None:
    """Show a vocabulary's commands, takes and settings."""
    import msgspec

    info = sayagain.connect().describe(name)
    if as_json:
        _print_as_json(info)
        return
    print(f"{info.name}: {_state(info)}, version {info.version or '-'}\n")
    print_table(
        ("command", "take", "length", ""),
        (
            (c, t.id, f"{t.duration_s:.2f} s", ", ".join(t.warnings))
            for c, takes in info.commands.items()
            for t in takes
        ),
    )
    print()
    print_table(("setting", "value"), _flatten(msgspec.to_builtins(info.settings)))
    for advice in info.advice:
        print(f"\n{advice}")


@app.command()
def remove(
    name: Name,
    command: Annotated[
        str | None, typer.Argument(metavar="[COMMAND]", help="Remove only this command.")
    ] = None,
    take: Annotated[str | None, typer.Option(metavar="ID", help="Remove only this take of it.")] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Remove a whole vocabulary without asking.")
    ] = False,
) -> None:
    """Delete a vocabulary, a command or a take, recordings included."""
    backend = sayagain.connect()
    if command is None and take is None and not yes:
        takes = sum(map(len, backend.describe(name).commands.values()))
        typer.confirm(f'Delete "{name}" and its {count(takes, "recording")}?', abort=True, err=True)
    backend.remove(name, command, take)
    what = f'"{name}"' if command is None else f'"{command}" from "{name}"'
    print(f"Removed {what}." if take is None else f"Removed take {take} of {what}.")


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
    print(f'Changed "{info.name}": {_state(info)}, version {info.version or "-"}.')


@app.command()
def export(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The ZIP file to write. It must be new.")],
) -> None:
    """Save a vocabulary's takes and settings in one file."""
    archive = sayagain.connect().export_archive(name)
    try:
        with file.open("xb") as opened:
            opened.write(archive)
    except OSError as error:
        if not isinstance(error, FileExistsError):
            file.unlink(missing_ok=True)  # Half a backup would pass for a whole one.
        raise SayagainError("storage_failed", f"cannot write {file}: {error.strerror}") from error
    print(f'Saved "{name}" in {file}.')


@app.command("import")
def import_archive(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `export` wrote.")],
    wait: options.Wait = True,
) -> None:
    """Add an exported vocabulary to NAME, which may be new."""
    from sayagain.audio.files import read_audio
    from sayagain.limits import MAX_ARCHIVE_BYTES

    archive = read_audio(file, MAX_ARCHIVE_BYTES)
    with show_progress() as progress:
        enrollment = sayagain.connect().import_archive(name, archive, wait=wait, progress=progress)
    print_enrollment(enrollment)


def parse_changes(changes: list[str]) -> dict[str, Any]:
    """`hybrid.effort=2` as a merge patch. A key has two levels at most, so a command's name may hold dots."""
    patch: dict[str, Any] = {}
    for change in changes:
        key, equals, text = change.rpartition("=")
        group, dot, field = key.strip().partition(".")
        if not equals or (dot and not isinstance(patch.setdefault(group, {}), dict)):
            raise SayagainError(
                "bad_setting", f"expected KEY=VALUE, such as min_confidence=0.8, not {change!r}"
            )
        value = options.voter_list(text or None) if group == "voters" else _value(text.strip())
        if dot:
            patch[group][field] = value
        else:
            patch[group] = value
    return patch


def _value(text: str) -> Any:
    for read in (json.loads, float):  # JSON has no ".8".
        with suppress(ValueError):
            return read(text or "null")
    return text


def _flatten(settings: dict[str, Any]) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = []
    for key, value in settings.items():
        if isinstance(value, dict):
            rows += [(f"{key}.{field}", text) for field, text in _flatten(value)]
        elif key == "voters":
            rows.append((key, ",".join(value)))
        else:
            rows.append((key, value if isinstance(value, str) else json.dumps(value)))
    return rows


def _state(info: VocabularyInfo) -> str:
    if info.usable:
        return "trained" if info.trained else "usable, still training"
    return "not trained" if info.commands else "empty"


def _print_as_json(info: VocabularyInfo) -> None:
    import msgspec

    print_json(msgspec.json.encode(info))
