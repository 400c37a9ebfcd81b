"""Accuracy and CPU for a clip, beside the peers. They are imported late, as other sections need none."""

from collections.abc import Callable

import numpy as np

from tests.benchmarks.bench import Bench, Trained, cpu_ms, table
from tests.support.corpus import Speaker

NOISES = {"clean": None, "12 dB": 12, "6 dB": 6, "0 dB": 0}
ALL, HYBRID = "sayagain", "sayagain, `--voters hybrid`"


def _ours(trained: Trained) -> dict[str, Callable]:
    def best(voters: list[str] | None) -> Callable:
        def recognize(clip) -> str | None:
            result = trained.home.recognize(trained.vocab, clip.wav, voters=voters)
            assert result.error is None, result.error
            return result.best

        return recognize

    return {ALL: best(None), HYBRID: best(["hybrid"])}


def _arabic_peers(bench: Bench) -> dict[str, Callable]:
    from tests.benchmarks import peers

    return peers.language_free(bench.corpus, "arabic", bench.sizes.speaker, *bench.sizes.usual)


def _accuracy(who: str, speaker: Speaker, ours: dict[str, Callable], theirs: dict[str, Callable]) -> None:
    from tests.benchmarks import peers

    columns = [peers.tried(speaker, snr_db) for snr_db in NOISES.values()]
    wrong = {
        name: np.array([sum(recognize(clip) != clip.command for clip in clips) for clips in columns])
        for name, recognize in (ours | theirs).items()
    }
    count, fewest = len(columns[0]), np.min([wrong[name] for name in theirs], axis=0)
    rows = [[name, *(f"{100 - 100 * n / count:.1f}" for n in errors)] for name, errors in wrong.items()]
    ratios = [f"{a / b:.2f}" if b else f"{a} to 0" for a, b in zip(wrong[ALL], fewest, strict=True)]
    table(
        f"Percent right of {count} clips a column: {len(speaker.commands)} {who}.",
        ["", *NOISES],
        [*rows, ["sayagain's errors, times the best peer's", *ratios]],
    )


def _cpu(speaker: Speaker, ours: dict, theirs: dict) -> None:
    from tests.benchmarks import peers

    columns = [cpu_ms(ours | theirs, peers.tried(speaker, snr_db)[::2]) for snr_db in (None, 6)]
    fastest = [min(column[name] for name in theirs) for column in columns]
    rows = [
        [name, *(c[name] for c in columns), *(c[name] / f for c, f in zip(columns, fastest, strict=True))]
        for name in ours | theirs
    ]
    table(
        f"CPU for a clip, from WAV bytes to the answer, with {len(speaker.commands)} commands.",
        ["", "clean, ms", "6 dB, ms", "clean, times the fastest peer", "6 dB, times the fastest peer"],
        rows,
    )


def accuracy(bench: Bench) -> None:
    who = f"Arabic commands of speaker {bench.sizes.speaker}"
    _accuracy(who, bench.speaker, _ours(bench.main), _arabic_peers(bench))


def cpu(bench: Bench) -> None:
    _cpu(bench.speaker, _ours(bench.main), _arabic_peers(bench))


def digits(bench: Bench) -> None:
    """English, so PocketSphinx can take part."""
    from tests.benchmarks import peers

    shape = bench.sizes.small
    speaker = bench.corpus.speaker(1, "digits").only(shape.commands)
    ours = _ours(bench.train("digits", "digits", speaker.new_takes(shape.takes), bench.sizes.effort))
    theirs = peers.language_free(bench.corpus, "digits", 1, *shape)
    theirs = theirs | {"PocketSphinx": peers.sphinx(speaker.commands)}
    _accuracy("English digits of one speaker, at 8 kHz", speaker, ours, theirs)
    _cpu(speaker, ours, theirs)
