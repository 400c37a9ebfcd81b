"""Results go to standard output. Progress, advice and errors go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayagain.backend import Progress
    from sayagain.result import Result

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """A file's name cannot move the cursor or start a line of its own."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def print_json(line: bytes) -> None:
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], *, numbers_from: int | None = None
) -> None:
    """Aligned columns, never wrapped or cut. Those from `numbers_from` on are set to the right."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style=None)
    for column, heading in enumerate(header):
        is_number = numbers_from is not None and column >= numbers_from
        table.add_column(plain(heading), justify="right" if is_number else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(width=1 << 20, markup=False, highlight=False, emoji=False, color_system=None)
    with console.capture() as drawn:
        console.print(table)
    for line in drawn.get().splitlines():
        print(line.rstrip())
    sys.stdout.flush()


def print_result(result: Result, label: str, *, as_json: bool) -> None:
    from sayagain.result import ADVICE

    if as_json:
        print_json(result.to_json())
    elif result.command is not None:
        slots = "".join(f" {name}={value}" for name, value in result.slots.items())
        heard = f' from "{result.text}"' if result.text not in (None, result.command) else ""
        print(plain(f"{label}: {result.command}{slots} ({result.confidence:.0%}){heard}"), flush=True)
    elif result.reason is not None:
        verdict = "say again" if result.say_again else "rejected"
        closest = f' (closest: "{result.text or result.best}")' if result.best else ""
        print(plain(f"{label}: {verdict}, {ADVICE[result.reason]}{closest}"), flush=True)
    if result.error is not None:
        note(f"sayagain: {result.error.message}")


@contextmanager
def show_progress() -> Iterator[Progress]:
    """A bar on a terminal, and a line for each quarter in a log. Work that reports nothing costs nothing."""
    bar = None
    quarters_shown, downloads = -1, set[str]()

    def draw(doing: str, share: float) -> None:
        nonlocal bar
        if bar is None:
            from rich import console, progress

            bar = progress.Progress(
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=console.Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            bar.add_task(doing, total=1)
            bar.start()
        bar.update(bar.task_ids[0], description=plain(doing), completed=share)

    def log(doing: str, share: float) -> None:
        nonlocal quarters_shown
        is_news = doing.startswith("downloading") and doing not in downloads
        if is_news or int(4 * share) != quarters_shown:
            quarters_shown = int(4 * share)
            downloads.add(doing)
            note(f"{share:4.0%} {doing}")

    try:
        yield draw if sys.stderr.isatty() else log
    finally:
        if bar is not None:
            bar.stop()
