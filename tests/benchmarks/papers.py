"""Each paper's own comparison, repeated on real speech. Prints the tables of docs/methods.md.

python -m tests.benchmarks.papers CORPUS [--only portraits,templates,...] [--speakers 1,2,...]
"""

import argparse
import os
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import get_args

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
from dtaidistance import dtw_ndim

from sayagain.acoustic.gaussians import SPEECH_PRIOR, squared_distances, whitener
from sayagain.decoding.warping import Lanes
from sayagain.features.cepstrum import log_steps
from sayagain.methods import Denoiser, Detector, Template
from sayagain.settings import Settings
from sayagain.voters import voter_module
from sayagain.voters.base import TrainingSet
from tests.benchmarks.papers_trial import Trial
from tests.support.corpus import Corpus

Cells = Iterator[tuple[str, str, float]]
"""One speaker's figures, each with its row and column."""

QUICK_VOTERS = ("hmm", "dtw", "ccp", "gmm", "kohonen")
NOISES = {"clean": None, "6 dB": 6}
HEAVY = {"6 dB": 6, "0 dB": 0}
PLAIN = {"standards": "first", "add_noise": False} | dict.fromkeys(
    ("nine_boundaries", "width_by_length", "match_phonemes"), False
)
REFINEMENTS = {
    "nine boundaries": {"nine_boundaries": True},
    "width by length": {"width_by_length": True},
    "phoneme matching": {"match_phonemes": True},
    "best standards": {"standards": "best"},
    "noise added": {"add_noise": True},
}


def _variants(trial: Trial, voter: str, rows: dict[str, dict], column: str = "", **how: int) -> Cells:
    for row, chosen in rows.items():
        for noise, snr_db in NOISES.items():
            yield row, f"{column} {noise}".strip(), trial.accuracy(voter, snr_db, chosen, **how)


def portraits(trial: Trial) -> Cells:
    every = {key: value for refinement in REFINEMENTS.values() for key, value in refinement.items()}
    for form in ("printed", "phase_free"):
        for kind in ("cross", "auto"):
            rows = {"plain": {}, **REFINEMENTS, "all five": every}
            if kind == "auto":
                del rows["phoneme matching"]
            rows = {row: PLAIN | own | {"form": form, "portrait": kind} for row, own in rows.items()}
            yield from _variants(trial, "ccp", rows, f"{form} {kind}", each=1)


def spotted(trial: Trial) -> Cells:
    changes = [("portrait", "auto"), ("portrait", "cross"), ("standards", "first"), ("standards", "best")]
    return _changed(trial, "ccp", [*changes, ("add_noise", False)])


def _changed(trial: Trial, voter: str, changes: list[tuple[str, object]]) -> Cells:
    rows = {f"`{key}={str(value).lower()}`": {key: value} for key, value in changes}
    return _variants(trial, voter, {"default": {}} | rows)


def templates(trial: Trial) -> Cells:
    for features in ("lpcc", "mfcc"):
        rows = {f"`{name}`": {"template": name, "features": features} for name in get_args(Template)}
        yield from _variants(trial, "dtw", rows, features)


def wavelets(trial: Trial) -> Cells:
    changes = [("wavelets", "levels"), ("symbols", "phonemes"), ("symbols", "steps"), ("codebook", "kmeans")]
    yield from _changed(trial, "kohonen", [*changes, ("codes", 64), ("costs", "distance"), ("costs", "unit")])
    paper = {"wavelets": "levels", "symbols": "phonemes", "codes": 64, "costs": "unit"}
    yield from _variants(trial, "kohonen", {"the paper's choices, 64 codes": paper})


def detectors(trial: Trial) -> Cells:
    for detector in get_args(Detector):
        for noise, snr_db in HEAVY.items():
            yield f"`{detector}`", f"ends found {noise}", trial.ends_found(snr_db, detector)
            yield f"`{detector}`", f"dtw {noise}", trial.accuracy("dtw", snr_db, detector=detector)


def denoisers(trial: Trial) -> Cells:
    for denoiser in get_args(Denoiser):
        for voter in ("hmm", "dtw"):
            for noise, snr_db in HEAVY.items():
                yield f"`{denoiser}`", f"{voter} {noise}", trial.accuracy(voter, snr_db, denoiser=denoiser)
        deaf = trial.accuracy("ccp", 6, {"add_noise": False}, denoiser=denoiser)
        yield f"`{denoiser}`", "ccp with no noise added, 6 dB", deaf


def microphones(trial: Trial) -> Cells:
    for row, second in {"one": False, "two": True}.items():
        for voter in ("hmm", "dtw", "ccp"):
            for noise, snr_db in HEAVY.items():
                yield row, f"{voter} {noise}", trial.accuracy(voter, snr_db, second=second)


def takes(trial: Trial) -> Cells:
    for voter in QUICK_VOTERS:
        for count in (1, 2, 3, 5):
            for noise, snr_db in NOISES.items():
                yield f"`{voter}`", f"{count}, {noise}", trial.accuracy(voter, snr_db, takes=count)


def _cpu_ms(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=5, repeat=5)) * 200


def speed(trial: Trial) -> Cells:
    training_set = TrainingSet(trial.taught(), Settings(), thorough=False)
    frames = min(trial.heard(6), key=lambda frames: abs(len(frames.mel) - 150))
    for voter in ("dtw", "ccp", "kohonen"):
        method = voter_module(voter)
        recognizer = method.Recognizer(method.train(training_set), training_set.settings)
        yield f"`{voter}`, a 1.5 s cut", "CPU µs", 1000 * _cpu_ms(partial(recognizer.score, frames))

    white = whitener(SPEECH_PRIOR)
    words = [log_steps(own[0].clean)[own[0].word] @ white for own in training_set.takes]
    heard, lanes = log_steps(frames.mel) @ white, Lanes(np.array([len(word) for word in words]))
    rows, series = np.concatenate(words)[lanes.rows], [word.astype(float) for word in (heard, *words)]

    def ours() -> np.ndarray:
        return np.sqrt(lanes.warp(squared_distances(heard, rows)).totals)

    def theirs() -> np.ndarray:
        block = (0, 1), (1, len(series))
        return dtw_ndim.distance_matrix_fast(series, block=block, compact=True, parallel=False)

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-4)
    yield "plain DTW, this kernel", "CPU µs", 1000 * _cpu_ms(ours)
    yield "plain DTW, dtaidistance's C", "CPU µs", 1000 * _cpu_ms(theirs)


TABLES = (portraits, spotted, templates, wavelets, detectors, denoisers, microphones, takes, speed)


def markdown(cells: dict[tuple[str, str], list[float]]) -> str:
    rows = dict.fromkeys(row for row, _ in cells)
    columns = dict.fromkeys(column for _, column in cells)
    lines = [["", *columns], ["---"] * (len(columns) + 1)]
    for row in rows:
        found = [cells.get((row, column)) for column in columns]
        lines.append([row, *(f"{np.mean(values):.1f}" if values else "" for values in found)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run(corpus: Corpus, only: list[str] | None = None, speakers: list[int] | None = None) -> None:
    """Unless speakers are named, the slow portraits try every third, and the other tables all."""
    tables = {table: defaultdict(list) for table in TABLES if not only or table.__name__ in only}
    for number, speaker in enumerate(corpus.speakers()):
        if speakers and number + 1 not in speakers:
            continue
        trial = Trial(speaker, seed=number)
        for table, cells in tables.items():
            if speakers or table is not portraits or number % 3 == 0:
                for row, column, value in table(trial):
                    cells[row, column].append(value)
    for table, cells in tables.items():
        print(f"## {table.__name__} ({len(next(iter(cells.values())))} speakers)\n\n{markdown(cells)}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", type=lambda names: names.split(","))
    parser.add_argument("--speakers", type=lambda numbers: [*map(int, numbers.split(","))])
    options = parser.parse_args()
    run(Corpus(options.corpus), options.only, options.speakers)
