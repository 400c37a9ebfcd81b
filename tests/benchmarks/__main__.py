"""Run sayagain beside its peers, and print the tables of docs/benchmarks.md."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

# Before numpy loads, and for the peers too: idle pool threads spin, and that would count as CPU.
for pool in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ[pool] = "1"
for name in [name for name in os.environ if name.startswith("SAYAGAIN_")]:
    del os.environ[name]  # The user's own Redis, broker and webhook must not hear of this.

from tests.benchmarks import (  # noqa: E402
    acting,
    comparison,
    growth,
    interfaces,
    kernels,
    papers,
    sentences,
    streams,
    trials,
    typed,
)
from tests.benchmarks.bench import SMOKE, Bench, Sizes, machine  # noqa: E402
from tests.support.corpus import Corpus  # noqa: E402

SECTIONS = {
    "accuracy": comparison.accuracy,
    "digits": comparison.digits,
    "cpu": comparison.cpu,
    "sentences": sentences.run,
    "typed": typed.cost,
    "takes": typed.with_takes,
    "encoder": typed.multi_speaker,
    "kernels": kernels.run,
    "training": growth.training,
    "growth": growth.growth,
    "start": interfaces.start,
    "interfaces": interfaces.run,
    "workers": streams.pipeline,
    "streams": streams.run,
    "acting": acting.run,
}
ON_REQUEST = {"trials": trials.run, "papers": lambda bench: papers.run(bench.corpus)}


def main() -> None:
    sections = SECTIONS | ON_REQUEST
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, help="holds commands/ and noise/")
    parser.add_argument(
        "sections", nargs="*", help=f"of {', '.join(sections)}; by default all but the last two"
    )
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, whose figures mean nothing")
    parser.add_argument("--speaker", type=int, help=f"of the Arabic commands (default {Sizes().speaker})")
    parser.add_argument("--files", type=int, help=f"for each interface (default {Sizes().files})")
    parser.add_argument("--streams", type=int, help=f"at once (default {Sizes().streams})")
    parser.add_argument("--effort", type=float, help=f"of the main model's hybrid (default {Sizes().effort})")
    options = parser.parse_intermixed_args()
    if unknown := [name for name in options.sections if name not in sections]:
        parser.error(f"there is no section {unknown[0]}: choose from {', '.join(sections)}")
    if not all((options.corpus / part).is_dir() for part in ("commands/arabic", "noise")):
        parser.error(f"{options.corpus} lacks commands/arabic or noise: docs/benchmarks.md makes a corpus")
    chosen = {name: getattr(options, name) for name in ("speaker", "files", "streams", "effort")}
    sizes = (SMOKE if options.smoke else Sizes())._replace(**{k: v for k, v in chosen.items() if v})

    sys.stdout.reconfigure(line_buffering=True)
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Corpus(options.corpus.resolve()), Path(folder), sizes)
        print(machine())
        for name in options.sections or SECTIONS:
            print(f"\n### {name}")
            started = time.monotonic()
            try:
                sections[name](bench)
            except Exception:  # The other sections' figures are still worth having.
                traceback.print_exc()
                failed.append(name)
            print(f"[{name} took {time.monotonic() - started:.0f} s]", file=sys.stderr)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


main()
