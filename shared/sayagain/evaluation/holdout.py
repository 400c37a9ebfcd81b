"""Cross-validation: every take is judged by a model that was trained without it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.decode import decode
from sayagain.audio.files import open_file, printable
from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.stream import open_stream
from sayagain.backend import Progress
from sayagain.engine import Engine
from sayagain.errors import SayagainError
from sayagain.evaluation.material import Recording, deal, items
from sayagain.evaluation.noise import band_power, engine_noise, in_noise
from sayagain.evaluation.outcome import Plan, Summary
from sayagain.evaluation.summary import Trial, summarize
from sayagain.grammar import compile_grammar
from sayagain.training import train
from sayagain.vocabulary.archive import unpack
from sayagain.vocabulary.index import Vocabulary

_NOISE_S = 300  # Of a longer recording, only this much is used.
_SILENT_POWER = 1e-12
_TRAINING_SHARE = 0.9  # Of a fold's time; only the progress bar depends on it.


def evaluate(archive: bytes, plan: Plan, progress: Progress, noise: Path | None = None) -> Summary:
    """With no recording of a `noise`, a made-up engine is heard."""
    own_noise = None if noise is None else read_noise(noise)
    vocabulary, recordings = read_archive(archive)
    if plan.voters is not None:
        vocabulary = vocabulary.with_changes({"voters": list(plan.voters)})
    trials = run_trials(vocabulary, recordings, plan, own_noise, progress)
    return summarize(vocabulary.name, "a made-up engine" if noise is None else noise.name, recordings, trials)


def read_archive(archive: bytes) -> tuple[Vocabulary, list[Recording]]:
    """An export is the one form in which every backend hands over a whole vocabulary."""
    vocabulary, new_takes = unpack(archive)
    ids = (take.id for takes in vocabulary.takes.values() for take in takes)
    words = vocabulary.word_folders
    return vocabulary, [
        Recording(
            new.command,
            take_id,
            new.name,
            decode(new.audio, new.noise_channel, name=new.name),
            words.get(new.command, ()),
        )
        for take_id, new in zip(ids, new_takes, strict=True)
    ]


def read_noise(path: Path) -> Floats:
    pieces, length = [], 0
    with open_file(path) as file, open_stream(file, printable(path)) as (chunks, pcm):
        decoder = PcmDecoder(pcm)
        for chunk in chunks:
            pieces.append(decoder.feed(chunk).samples)
            length += len(pieces[-1])
            if length >= _NOISE_S * RATE_HZ:
                break
    noise: Floats = np.concatenate([*pieces, decoder.flush().samples])
    noise -= noise.mean()
    if len(noise) < RATE_HZ // 2 or band_power(noise).mean() < _SILENT_POWER:
        raise SayagainError(
            "empty_audio", f"{printable(path)} is silent or very short: record a minute of the noise"
        )
    return noise


def run_trials(
    vocabulary: Vocabulary,
    recordings: Sequence[Recording],
    plan: Plan,
    noise: Floats | None = None,
    progress: Progress = lambda doing, share: None,
) -> list[Trial]:
    """All that is held out, as recorded and at each SNR."""
    rng, chooser = np.random.default_rng(0), random.Random(0)
    noise = engine_noise(30, rng) if noise is None else noise
    graph = None if vocabulary.sentences is None else compile_grammar(vocabulary.sentences)
    dealt = [
        (fold, list(items(fold, graph, chooser)))
        for fold in deal(recordings, min(plan.folds, len(recordings)))
    ]
    held_out = [(set(hidden), tested) for hidden, tested in dealt if tested]
    if not held_out:
        raise SayagainError(
            "no_takes", "no sentence can be held out: record more whole sentences or single words"
        )
    trials = []
    for fold, (hidden, tested) in enumerate(held_out):

        def report(doing: str, share: float, fold: int = fold) -> None:
            progress(
                f"fold {fold + 1} of {len(held_out)}: {doing}",
                (fold + _TRAINING_SHARE * share) / len(held_out),
            )

        takes = defaultdict(list)
        for recording in recordings:
            if recording not in hidden:
                takes[recording.command].append(recording.audio)
        model = train(
            "evaluation",
            f"fold {fold}",
            dict(takes),
            vocabulary.settings,
            sentences=vocabulary.sentences,
            typed=vocabulary.typed,
            thorough=True,
            progress=report,
        )
        engine = Engine(model)
        report("testing", 1.0)
        for item in tested:
            trials.append(Trial(item, None, engine.recognize(item.audio)))
            for snr_db in sorted(set(plan.snrs_db), reverse=True):
                trials.append(Trial(item, snr_db, engine.recognize(_noisy(item.audio, noise, snr_db, rng))))
    return trials


def _noisy(audio: Audio, noise: Floats, snr_db: float, rng: np.random.Generator) -> Audio:
    """The reference channel is left out, since it never heard this noise."""
    return Audio(in_noise(audio.samples, noise, snr_db, rng), audio.bandwidth_hz)
