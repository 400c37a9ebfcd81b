"""`sayagain models`: the pretrained models on this machine."""

from pathlib import Path
from typing import Annotated

import typer

from sayagain.errors import SayagainError
from sayagain.pretrained.catalog import MODELS, Pretrained
from sayagain_services.cli.output import note, print_table, show_progress

Names = Annotated[list[str], typer.Argument(metavar="MODEL...", help=f"Any of {', '.join(MODELS)}.")]


def list_models() -> None:
    """Show each model, what it is for, and whether this machine has it."""
    from sayagain.pretrained import fetch, shelf

    rows = [
        (
            m.name,
            "yes" if fetch.is_fetched(m) else "no",
            m.purpose,
            m.repository,
            m.licence,
            str(m.download_mb),
        )
        for m in MODELS.values()
    ]
    print_table(("model", "here", "for", "from", "licence", "download, MB"), rows, numbers_from=5)
    note(f"They are kept in {shelf.folder()}")


def fetch_models(
    names: Names,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Read this folder, and not the model hub.")
    ] = None,
) -> None:
    """Get models now, rather than when a vocabulary first needs them. This also mends a damaged one."""
    from sayagain.pretrained import fetch

    for model in _named(names):
        with show_progress() as progress:
            fetch.fetch(model, source, progress)
        print(f"The {model.name} model is ready.")


def _named(names: list[str]) -> list[Pretrained]:
    if unknown := [name for name in names if name not in MODELS]:
        raise SayagainError(
            "unknown_model", f"there is no model {unknown[0]!r}: choose from {', '.join(MODELS)}"
        )
    return [MODELS[name] for name in names]


def register(app: typer.Typer) -> None:
    models = typer.Typer(help="List and fetch the pretrained models.", no_args_is_help=True)
    models.command("list")(list_models)
    models.command("fetch")(fetch_models)
    app.add_typer(models, name="models")
