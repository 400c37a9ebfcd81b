"""What training costs, and how training and recognition grow with the vocabulary and the clip."""

from functools import partial

from tests.benchmarks.bench import LOW_EFFORT, Bench, cpu_ms, table


def training(bench: Bench) -> None:
    table(
        f"Enrolling {bench.sizes.usual} in a new process, with `hybrid.effort` {bench.sizes.effort:g}.",
        ["five voters usable, s", "all six usable, s", "fully trained, s", "CPU, s", "peak memory, MB"],
        [bench.main.training],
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
    linear = sizes.wide.commands // sizes.usual.commands
    table(
        f"Vocabularies of four shapes, with `hybrid.effort` {LOW_EFFORT}.",
        ["", "1 s clip, CPU ms", "10 s clip, CPU ms", "usable, s", "training, CPU s", "training, peak MB"],
        [
            *([shape, *row] for shape, row in figures.items()),
            *ratios,
            [f"target for {sizes.wide.commands} commands, times at most", 5, 5, linear, linear, linear],
        ],
    )
