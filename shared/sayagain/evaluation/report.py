"""An evaluation as one HTML file that needs nothing else.

Names stay in the HTML and out of the plots, so that the browser, which knows every script, draws them.
"""

import base64
import io
import shlex
from collections.abc import Sequence
from importlib.resources import files
from itertools import cycle

import jinja2
import numpy as np
from matplotlib import image
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sayagain.arrays import Floats
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.evaluation.material import Recording
from sayagain.evaluation.outcome import Summary
from sayagain.evaluation.summary import VOTE
from sayagain.limits import MAX_CLIP_S
from sayagain.settings import IGNORE
from sayagain.voters.ccp import portrait

_OUTCOME_COLOURS = ("#1a7f5a", "#c9ced6", "#c62f3e")
_MOST_SHOWN = 100  # Of portraits and of confused pairs: more are not read, and only make the file large.
_WAVEFORM_POINTS = 150


def render(summary: Summary, recordings: Sequence[Recording]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters.update(shell=shlex.quote, waveform=_waveform)
    template = environment.from_string((files(__package__) / "report.html").read_text(encoding="utf-8"))
    doubted = {(suspect.command, suspect.take) for suspect in summary.suspects}
    by_command: dict[str, list[Recording]] = {}
    for recording in sorted(recordings, key=lambda recording: (recording.command, recording.id) in doubted):
        by_command.setdefault(recording.command, []).append(recording)
    shown = sorted(by_command.keys() - {IGNORE})[:_MOST_SHOWN]
    return template.render(
        summary=summary,
        takes={(recording.command, recording.id): recording for recording in recordings},
        confusions=summary.confusions[:_MOST_SHOWN],
        accuracy_plot=_accuracy_plot(summary),
        outcome_plot=_outcome_plot(summary),
        portraits={command: _portraits(by_command[command][:2]) for command in shown},
    )


def _accuracy_plot(summary: Summary) -> str:
    figure, axes = _figure("Likeliest command is right (%)")
    for (voter, values), marker in zip(summary.accuracy.items(), cycle("osD^vPX")):
        style = ("k-o", 2.5) if voter == VOTE else (f"-{marker}", 1.2)
        axes.plot(summary.conditions, values, style[0], linewidth=style[1], markersize=4, label=voter)
    axes.set_ylim(min(min(map(min, summary.accuracy.values())) - 3, 90), 101)
    return _finish(figure)


def _outcome_plot(summary: Summary) -> str:
    figure, axes = _figure("What you would get (%)")
    below = np.zeros(len(summary.conditions))
    for (outcome, values), colour in zip(summary.outcomes.items(), _OUTCOME_COLOURS, strict=True):
        axes.bar(summary.conditions, values, 0.6, bottom=below, color=colour, label=outcome)
        below += values
    axes.set_ylim(0, 101)
    return _finish(figure)


def _figure(title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.2, 3.6), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6e8ec")
    axes.set_axisbelow(True)
    return figure, axes


def _finish(figure: Figure) -> str:
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _data_url("image/svg+xml", buffer)


def _portraits(takes: Sequence[Recording]) -> list[str]:
    """The first take's autocorrelation portrait, and its cross-correlation portrait with a second."""
    speech = [_speech(take) for take in takes]
    pictures = []
    for rows in [portrait(speech[0])] + [portrait(speech[0], other) for other in speech[1:]]:
        buffer = io.BytesIO()
        image.imsave(
            buffer, rows, cmap="RdBu_r", vmin=-np.abs(rows).max(), vmax=np.abs(rows).max(), format="png"
        )
        pictures.append(_data_url("image/png", buffer))
    return pictures


def _speech(take: Recording) -> Floats:
    utterance = cut(take.audio, EndpointConfig(longest_s=MAX_CLIP_S))
    return utterance.samples if utterance.scorable else take.audio.samples


def _waveform(samples: Floats) -> str:
    """The points of an SVG polygon, _WAVEFORM_POINTS wide and from -1 to 1."""
    peaks = np.array([np.abs(part).max(initial=0) for part in np.array_split(samples, _WAVEFORM_POINTS)])
    upper = list(enumerate(np.maximum(peaks / (peaks.max() or 1), 0.02)))
    return " ".join([f"{x},{y:.2f}" for x, y in upper] + [f"{x},{-y:.2f}" for x, y in reversed(upper)])


def _data_url(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
