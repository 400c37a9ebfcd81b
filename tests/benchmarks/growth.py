"""What training costs, and how training and recognition grow with the vocabulary and the clip."""

import os
import resource
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks.bench import LOW_EFFORT, Bench, cpu_ms, table
from tests.support.tools import ROOT

FIRST_RELEASE = "37d8610"


def _enroll_cpu_s(source: Path, home: Path, takes: dict[str, list[Path]], effort: float) -> float:
    """`sayagain enroll` in a new process, from this copy of the source."""
    folder = home.with_name("takes")
    shutil.rmtree(folder, ignore_errors=True)
    for command, paths in takes.items():
        (folder / command).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, folder / command)
    env = os.environ | {"PYTHONPATH": f"{source}/shared:{source}/services", "SAYAGAIN_HOME": str(home)}
    run = partial(subprocess.run, env=env, check=True, capture_output=True)
    if not home.exists():
        run(
            [
                sys.executable,
                "-c",
                f"import sayagain; sayagain.Home().configure('v', {{'hybrid': {{'effort': {effort}}}}})",
            ]
        )
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run([sys.executable, "-m", "sayagain_services", "enroll", folder, "--vocab", "v"])
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def training(bench: Bench) -> None:
    old, n_takes = bench.folder / "old", bench.sizes.usual.takes
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, check=True, capture_output=True)
    old.mkdir()
    subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
    takes = {command: paths[:n_takes] for command, paths in bench.speaker.takes.items()}
    first = bench.speaker.commands[0]
    for source in (old, ROOT):  # So that neither pays for numba's compiler.
        _enroll_cpu_s(source, bench.folder / f"warm-{source.name}", dict(list(takes.items())[:2]), 0.01)
    released = _enroll_cpu_s(old, bench.folder / "released", takes, bench.sizes.effort)
    changes = {
        f"Teach {bench.sizes.usual}": takes,
        "Add a take": {first: bench.speaker.takes[first][n_takes : n_takes + 1]},
        "Add a command": {"new": bench.corpus.speaker(1).takes[first][:n_takes]},
    }
    spent = {
        name: _enroll_cpu_s(ROOT, bench.folder / "now", own, bench.sizes.effort)
        for name, own in changes.items()
    }
    table(
        f"`sayagain enroll` in a new process, to the end. Version 0.1.0 takes {released:.0f} s for each.",
        ["", "CPU, s", "times version 0.1.0"],
        [[name, cpu_s, cpu_s / released] for name, cpu_s in spent.items()],
    )


def growth(bench: Bench) -> None:
    sizes, shaped = bench.sizes, bench.shaped
    recognizers = {shape: partial(own.home.recognize, own.vocab) for shape, own in shaped.items()}
    short, long = (cpu_ms(recognizers, bench.clips(s, 2 * sizes.repeats)) for s in (1, 10))
    figures = {
        shape: [short[shape], long[shape], own.training.quick_s, own.training.cpu_s, own.training.peak_mb]
        for shape, own in shaped.items()
    }
    ratios = [
        [
            f"{large}, times {small}",
            *(f"{a / b:.2f}" for a, b in zip(figures[large], figures[small], strict=True)),
        ]
        for large, small in ((sizes.wide, sizes.usual), (sizes.deep, sizes.small))
    ]
    table(
        f"Vocabularies of four shapes, with `hybrid.effort` {LOW_EFFORT}.",
        ["", "1 s clip, CPU ms", "10 s clip, CPU ms", "usable, s", "training, CPU s", "training, peak MB"],
        [
            *([shape, *row] for shape, row in figures.items()),
            *ratios,
        ],
    )
