"""What the dashboards show, for a terminal."""

import statistics
from collections import Counter

import msgspec
from rich.console import Console
from rich.table import Table

from sayagain.limits import MIB
from sayagain.queue import keys
from sayagain.queue.calls import decode_result
from sayagain.queue.link import Link, entries
from sayagain.queue.status import Status

_RECENT = 1_000
_RATE_S = 60


class Recent(msgspec.Struct, frozen=True):
    """Of the newest results."""

    count: int
    per_s: float
    outcomes: dict[str, int]  # "accepted", a reason for rejecting, or an error's code
    warnings: dict[str, int]
    median_confidence: float | None
    median_snr_db: float | None
    agreement: dict[str, float]  # the share of its votes in which a voter chose the vote's `best`
    missing: dict[str, int]


def recent_results(link: Link) -> Recent:
    link.set_clock()
    newest = entries(link("XREVRANGE", keys.RESULTS, "+", "-", "COUNT", _RECENT))
    results = [decode_result(entry.fields[b"json"]) for entry in newest]
    ages_s = [age_s for entry in newest if (age_s := link.now_s() - entry.time_s) < _RATE_S]
    span_s = ages_s[-1] if len(ages_s) == _RECENT else _RATE_S
    voted = Counter(voter for result in results for voter in result.votes)
    agreed = Counter(voter for r in results for voter, choice in r.votes.items() if choice == r.best)
    return Recent(
        count=len(results),
        per_s=len(ages_s) / span_s,
        outcomes=Counter(r.error.code if r.error else r.reason or "accepted" for r in results),
        warnings=Counter(warning for result in results for warning in result.warnings),
        median_confidence=_median([result.confidence for result in results if result.best is not None]),
        median_snr_db=_median([result.snr_db for result in results if result.snr_db is not None]),
        agreement={voter: agreed[voter] / count for voter, count in sorted(voted.items())},
        missing=Counter(voter for result in results for voter in result.missing),
    )


def show(status: Status, recent: Recent) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    table = Table("stage", box=None, pad_edge=False)
    for heading in ("workers", "waiting", "oldest", "handled", "mean", "retries", "agrees", "missed"):
        table.add_column(heading, justify="right")
    for name, stage in status.stages.items():
        table.add_row(
            name,
            str(stage.workers or "DOWN"),
            str(stage.waiting),
            _text("{:.1f} s", stage.oldest_s or None),
            str(stage.handled),
            _text("{:.2f} ms", stage.mean_ms),
            str(stage.retries),
            _text("{:.0%}", recent.agreement.get(name)),
            _text("{}", recent.missing.get(name)),
            style=None if stage.workers else "bold red",
        )
    console.print(table)
    latency_ms = _median(
        [w.latency_ms for w in status.workers if w.stage == "vote" and w.latency_ms is not None]
    )
    limit = f" of {status.memory_limit_bytes / MIB:.0f}" if status.memory_limit_bytes else ""
    facts = {
        "Results": f"{recent.per_s:.1f} a second, median latency {_text('{:.0f} ms', latency_ms)}",
        f"Last {recent.count}": _tally(recent.outcomes),
        "Median": f"confidence {_text('{:.2f}', recent.median_confidence)}, "
        f"SNR {_text('{:.0f} dB', recent.median_snr_db)}",
        "Warnings": _tally(recent.warnings),
        "Live streams": status.streams,
        "Dead letters": status.dead_letters,
        "Redis": f"{status.memory_bytes / MIB:.0f}{limit} MiB",
    }
    console.print()
    for name, fact in facts.items():
        console.print(f"{name}: {fact}", soft_wrap=True)
    for vocab in sorted({*status.models, *status.training}):
        line = f'Vocabulary "{vocab}": ' + _text("version {}", status.models.get(vocab))
        if (training := status.training.get(vocab)) is not None:
            progress = f"{training.doing} ({training.share:.0%})"
            line += f", {training.error.message if training.error else progress}"
        console.print(line, soft_wrap=True)


def _median(values: list[float]) -> float | None:
    return statistics.median(values) if values else None


def _text(form: str, value: float | None) -> str:
    return "-" if value is None else form.format(value)


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(counts).most_common()) or "none"
