"""Cross-validation: every take is judged by a model that was trained without it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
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
from sayagain.evaluation.noise import band_power, engine_noise, in_noise
from sayagain.result import Result
from sayagain.settings import IGNORE, Settings
from sayagain.training import train
from sayagain.vocabulary.archive import unpack
from sayagain.vocabulary.index import Vocabulary

SNRS_DB = (12.0, 6.0, 0.0)
_NOISE_S = 300  # Of a longer recording, only this much is used.
_SILENT_POWER = 1e-12
_TRAINING_SHARE = 0.9  # Of a fold's time; only the progress bar depends on it.


@dataclass(frozen=True, eq=False)
class Recording:
    command: str
    id: str
    name: str
    audio: Audio


@dataclass(frozen=True)
class Trial:
    recording: Recording
    snr_db: float | None  # None: as it was recorded
    result: Result


def read_archive(archive: bytes) -> tuple[Vocabulary, list[Recording]]:
    """An export is the one form in which every backend hands over a whole vocabulary."""
    vocabulary, new_takes = unpack(archive)
    ids = (take.id for takes in vocabulary.takes.values() for take in takes)
    return vocabulary, [
        Recording(new.command, take_id, new.name, decode(new.audio, new.noise_channel, name=new.name))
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
    recordings: Sequence[Recording],
    settings: Settings,
    *,
    noise: Floats | None = None,
    snrs_db: Sequence[float] = SNRS_DB,
    folds: int = 5,
    progress: Progress = lambda doing, share: None,
) -> list[Trial]:
    """Each take, as recorded and at each SNR. A command's only take is never held out."""
    rng = np.random.default_rng(0)
    noise = engine_noise(30, rng) if noise is None else noise
    held_out = _deal(recordings, folds)
    trials = []
    for fold, tested in enumerate(held_out):

        def report(doing: str, share: float, fold: int = fold) -> None:
            progress(
                f"fold {fold + 1} of {len(held_out)}: {doing}",
                (fold + _TRAINING_SHARE * share) / len(held_out),
            )

        takes, hidden = defaultdict(list), set(tested)
        for recording in recordings:
            if recording not in hidden:
                takes[recording.command].append(recording.audio)
        engine = Engine(
            train("evaluation", f"fold {fold}", dict(takes), settings, thorough=True, progress=report)
        )
        report("testing", 1.0)
        for recording in tested:
            trials.append(Trial(recording, None, engine.recognize(recording.audio)))
            for snr_db in sorted(set(snrs_db), reverse=True):
                trials.append(
                    Trial(recording, snr_db, engine.recognize(_noisy(recording.audio, noise, snr_db, rng)))
                )
    return trials


def _deal(recordings: Sequence[Recording], folds: int) -> list[list[Recording]]:
    by_command = defaultdict(list)
    for recording in recordings:
        if recording.command != IGNORE:
            by_command[recording.command].append(recording)
    testable = [takes for takes in by_command.values() if len(takes) > 1]
    if not testable:
        raise SayagainError(
            "no_takes", "there is nothing to hold out: record at least two takes of a command"
        )
    folds = min(folds, max(map(len, testable)))
    return [[recording for takes in testable for recording in takes[fold::folds]] for fold in range(folds)]


def _noisy(audio: Audio, noise: Floats, snr_db: float, rng: np.random.Generator) -> Audio:
    """The reference channel is left out, since it never heard this noise."""
    return Audio(in_noise(audio.samples, noise, snr_db, rng), audio.bandwidth_hz)
