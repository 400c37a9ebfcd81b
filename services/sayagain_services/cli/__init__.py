"""The `sayagain` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import io
import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from sayagain.errors import SayagainError
from sayagain_services.cli import demo, evaluate, hear, teach, vocab
from sayagain_services.cli.output import note

# The matrices are small: more threads only spin, and take the cores from the other workers.
_THREAD_POOLS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")

app = typer.Typer(
    help="Offline voice commands that work in heavy noise.\n\n"
    "Vocabularies live in SAYAGAIN_HOME. With SAYAGAIN_REDIS_URL set, commands go through the workers there.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (demo.demo, teach.enroll, teach.record, hear.recognize, hear.listen, evaluate.evaluate):
    app.command()(command)
app.add_typer(vocab.app, name="vocab")
# Any module in this folder adds further commands by defining `register(app)`.
for found in pkgutil.iter_modules(__path__):
    if register := getattr(import_module(f"{__name__}.{found.name}"), "register", None):
        register(app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sayagain {version('sayagain')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    for pool in _THREAD_POOLS:
        os.environ.setdefault(pool, "1")
    atexit.register(gc.freeze)  # Collecting numba's objects on the way out would add a quarter of a second.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name that the terminal cannot show is no crash.
    try:
        app(prog_name="sayagain")
    except SayagainError as error:
        note(f"sayagain: {error}")
        sys.exit(1)
