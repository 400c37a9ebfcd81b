"""`sayagain evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

import sayagain
from sayagain.errors import SayagainError
from sayagain_services.cli import options
from sayagain_services.cli.output import plain, print_table, show_progress

_PAIRS_SHOWN = 10


def evaluate(
    vocab: options.Vocab,
    noise: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A recording of your own noise. [default: a made-up engine]"),
    ] = None,
    snr: Annotated[
        list[float] | None,
        typer.Option(
            metavar="DB", min=-20, max=60, help="An SNR to test at; repeat it. [default: 12, 6 and 0]"
        ),
    ] = None,
    folds: Annotated[
        int,
        typer.Option(metavar="N", min=2, help="Train this many times, each without its share of the takes."),
    ] = 5,
    voters: options.Voters = None,
    report: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The HTML report.")] = Path(
        "sayagain-report.html"
    ),
) -> None:
    """Test a vocabulary on its own takes, held out in turn, in noise."""
    from sayagain.evaluation import holdout
    from sayagain.evaluation.outcome import Plan
    from sayagain.evaluation.report import render

    if not report.absolute().parent.is_dir():
        raise SayagainError("storage_failed", f"cannot write {report}: there is no such folder")
    archive = sayagain.connect().export_archive(vocab, skip_missing=True)
    chosen = options.voter_list(voters)
    plan = Plan(tuple(snr or Plan().snrs_db), folds, tuple(chosen) if chosen else None)
    with show_progress() as progress:
        summary = holdout.evaluate(archive, plan, progress, noise)

    print(
        plain(f'"{summary.vocab}": percent of {summary.tested} held-out takes. Noise: {summary.noise}.'),
        end="\n\n",
    )
    rows = (summary.accuracy | summary.sentences | summary.outcomes).items()
    print_table(
        ("", *summary.conditions),
        ((row, *(f"{v:.1f}" for v in values)) for row, values in rows),
        numbers_from=1,
    )
    for command, why in summary.weak.items():
        print("\n" + plain(f'Weak: "{command}" {why}.'))
    if summary.confusions:
        print()
        pairs = summary.confusions[:_PAIRS_SHOWN]
        print_table(("said", "taken for", "times"), ((a, b, str(n)) for a, b, n in pairs), numbers_from=2)
    if summary.suspects:
        print()
        print_table(
            ("command", "take", "file", "check it"),
            ((s.command, s.take, s.name, "; ".join(s.doubts)) for s in summary.suspects),
        )
    if summary.untested:
        print(f"\nNot tested, for want of a second take: {', '.join(summary.untested)}")
    page = render(summary, holdout.read_archive(archive)[1])
    try:
        report.write_text(page, encoding="utf-8", errors="replace")
    except OSError as error:
        raise SayagainError("storage_failed", f"cannot write {report}: {error.strerror}") from error
    print(f"\nThe report is in {report}.")
