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
    from sayagain.evaluation.report import render
    from sayagain.evaluation.summary import summarize

    if not report.absolute().parent.is_dir():
        raise SayagainError("storage_failed", f"cannot write {report}: there is no such folder")
    own_noise = None if noise is None else holdout.read_noise(noise)
    vocabulary, recordings = holdout.read_archive(sayagain.connect().export_archive(vocab))
    if voters is not None:
        vocabulary = vocabulary.with_changes({"voters": options.voter_list(voters)})
    with show_progress() as progress:
        trials = holdout.run_trials(
            recordings,
            vocabulary.settings,
            noise=own_noise,
            snrs_db=snr or holdout.SNRS_DB,
            folds=folds,
            progress=progress,
        )
    summary = summarize(
        vocabulary.name, "a made-up engine" if noise is None else noise.name, recordings, trials
    )

    print(
        plain(f'"{summary.vocab}": percent of {summary.tested} held-out takes. Noise: {summary.noise}.'),
        end="\n\n",
    )
    rows = (summary.accuracy | summary.outcomes).items()
    print_table(
        ("", *summary.conditions),
        ((row, *(f"{v:.1f}" for v in values)) for row, values in rows),
        numbers_from=1,
    )
    if summary.confusions:
        print()
        pairs = summary.confusions[:_PAIRS_SHOWN]
        print_table(("said", "taken for", "times"), ((a, b, str(n)) for a, b, n in pairs), numbers_from=2)
    if summary.suspects:
        print()
        print_table(
            ("command", "take", "file", "check it"),
            (
                (s.recording.command, s.recording.id, s.recording.name, "; ".join(s.doubts))
                for s in summary.suspects
            ),
        )
    if summary.untested:
        print(f"\nNot tested, for want of a second take: {', '.join(summary.untested)}")
    try:
        report.write_text(render(summary, recordings), encoding="utf-8", errors="replace")
    except OSError as error:
        raise SayagainError("storage_failed", f"cannot write {report}: {error.strerror}") from error
    print(f"\nThe report is in {report}.")
