"""Prometheus metrics. Every label takes its values from a fixed list, or from the trainer's vocabularies."""

from collections.abc import Iterator
from functools import cache
from typing import get_args

import prometheus_client
from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sayagain.errors import SayagainError
from sayagain.queue.link import Link
from sayagain.queue.status import read_status
from sayagain.result import Reason, Result, Warning
from sayagain.settings import VOTERS
from sayagain_services.config import Config

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

STAGE_SECONDS = Histogram("sayagain_stage_seconds", "Work on one entry.", ["stage"], buckets=_SECONDS)
RETRIES = Counter("sayagain_retries", "Entries and streams taken over from a dead worker.", ["stage"])
DEAD_LETTERS = Counter("sayagain_dead_letters", "Entries moved to the dead letters.", ["stage"])
_RESULTS = Counter("sayagain_results", "Results, by outcome and its reason.", ["outcome", "reason"])
_WARNINGS = Counter(
    "sayagain_input_warnings", "Results whose audio was clipped, quiet or muted.", ["warning"]
)
_VOTES = Counter("sayagain_votes", "What a voter said, against the vote.", ["voter", "verdict"])


@cache
def _quality() -> tuple[Histogram, Histogram, Histogram]:
    """Made on first use, so that only the workers that give results export them."""
    return (
        Histogram("sayagain_latency_seconds", "From push to result.", buckets=_SECONDS),
        Histogram(
            "sayagain_confidence",
            "Of scored utterances.",
            buckets=(0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1),
        ),
        Histogram("sayagain_snr_db", "Of utterances.", buckets=(-6, -3, 0, 3, 6, 9, 12, 18, 24, 36, 60)),
    )


def serve(config: Config) -> int:
    """Start serving, and return the port."""
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        server, _ = prometheus_client.start_http_server(config.metrics_port, config.metrics_host)
    except OSError as error:
        raise SayagainError(
            "bad_setting", f"cannot serve metrics on {config.metrics_host}:{config.metrics_port}: {error}"
        ) from error
    return server.server_port


def expect_results() -> None:
    """Start the counters at zero, or `rate` and `increase` would miss each one's first step."""
    _quality()
    _RESULTS.labels("accepted", "")
    for reason in get_args(Reason):
        _RESULTS.labels("rejected", reason)
    for warning in get_args(Warning):
        _WARNINGS.labels(warning)
    for voter in VOTERS:
        for verdict in ("agreed", "differed", "missing"):
            _VOTES.labels(voter, verdict)


def expect_busy() -> None:
    _RESULTS.labels("error", "busy")


@cache
def _child(counter: Counter, *labels: str) -> Counter:
    return counter.labels(*labels)


def observe(result: Result, latency_s: float) -> None:
    if result.error is not None:
        _child(_RESULTS, "error", result.error.code).inc()
        return
    latency, confidence, snr = _quality()
    latency.observe(latency_s)
    _child(_RESULTS, "rejected" if result.command is None else "accepted", result.reason or "").inc()
    if result.best is not None:
        confidence.observe(result.confidence)
    if result.snr_db is not None:
        snr.observe(result.snr_db)
    for warning in result.warnings:
        _child(_WARNINGS, warning).inc()
    for voter, choice in result.votes.items():
        _child(_VOTES, voter, "agreed" if choice == result.best else "differed").inc()
    for voter in result.missing:
        _child(_VOTES, voter, "missing").inc()


class PipelineCollector(Collector):
    """The state of Redis, read at each scrape. Two stages export it, so each can report the other down."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def describe(self) -> list[Metric]:
        return []

    def collect(self) -> Iterator[Metric]:
        try:
            status = read_status(self._link)
        except SayagainError:
            return
        stages, training = status.stages.items(), status.training
        yield _gauges("workers", "Live workers.", "stage", {name: s.workers for name, s in stages})
        yield _gauges("queue_depth", "Entries waiting.", "stage", {name: s.waiting for name, s in stages})
        yield _gauges(
            "queue_age_seconds", "Of the oldest.", "stage", {name: s.oldest_s for name, s in stages}
        )
        yield _gauges("model_version", "The newest.", "vocab", dict(status.models))
        shares = dict.fromkeys(status.models, 1.0) | {name: t.share for name, t in training.items()}
        yield _gauges("training_progress", "1 when fully trained.", "vocab", shares)
        for name, about, value in (
            ("live_streams", "Open live streams.", status.streams),
            ("dead_letters_kept", "Waiting to be replayed or dropped.", status.dead_letters),
            ("redis_memory_bytes", "In use.", status.memory_bytes),
            ("redis_memory_limit_bytes", "0 if there is none.", status.memory_limit_bytes),
        ):
            yield GaugeMetricFamily(f"sayagain_{name}", about, value)


def export_pipeline(link: Link) -> None:
    REGISTRY.register(PipelineCollector(link))


def _gauges(name: str, about: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"sayagain_{name}", about, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
