"""Fit what each voter's scores are worth, and write shared/sayagain/vote/calibration.json.

    python -m tests.benchmarks.calibrate CORPUS

Run it after any change to the front end or a voter; it takes about ten minutes of one core. It reads only the
enrollment takes of the first half of the speakers, and makes its own noise, so every test take, the other
speakers and all the corpus's noise and talk are left to check the result on.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import sayagain.vote
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.clip import cut
from sayagain.engine import Engine
from sayagain.evaluation.noise import engine_noise, in_noise, speech_power
from sayagain.settings import VOTERS, HybridSettings, Settings
from sayagain.training import train
from sayagain.vote.calibration import quietness
from sayagain.vote.confidence import signs
from sayagain.vote.fusion import margin
from sayagain.voters.base import Scores
from tests.support.corpus import ENROLLED_TAKES, Corpus, Speaker, load

# Commands, takes of each, and the hybrid's effort.
VOCABULARIES = ((30, 4, 0.7), (10, 3, 0.7), (10, 1, 0.5), (3, 4, 0.8), (1, 4, 1), (1, 3, 0.8))
SNRS_DB = (None, None, 14, 8, 5, 2, -1, -3)
UNKNOWN_TAKES = 25
LEAST_WEIGHT = 0.05  # every voter can break a tie


@dataclass(frozen=True)
class Trial:
    n_classes: int
    n_takes: int
    truth: int | None
    snr_db: float
    scores: dict[str, Scores]


def noises(others: list[Speaker], rng: np.random.Generator) -> list[np.ndarray]:
    """An engine, a gusty hiss, and two babbles of the other speakers' enrollment takes."""
    length = 30 * RATE_HZ

    def talker() -> np.ndarray:
        paths = [p for own in others[rng.integers(len(others))].takes.values() for p in own[:ENROLLED_TAKES]]
        words = [load(paths[index])[1600:12800] for index in rng.integers(len(paths), size=45)]
        return np.roll(
            np.concatenate([w / np.sqrt(speech_power(w)) for w in words])[:length], rng.integers(9999)
        )

    gusts = np.exp(np.interp(np.arange(length), np.linspace(0, length, 90), rng.normal(0, 0.3, 90)))
    babbles = [sum(talker() for _ in range(count)) for count in (5, 12)]
    return [engine_noise(30, rng), rng.standard_normal(length) * gusts, *babbles]


def collect(speakers: list[Speaker], index: int) -> Iterator[Trial]:
    speaker, rng = speakers[index], np.random.default_rng(index)
    beds = noises(speakers[:index] + speakers[index + 1 :], rng)
    for n_classes, n_takes, effort in VOCABULARIES:
        names = list(rng.permutation(speaker.commands))
        takes = {n: [load(speaker.takes[n][i]) for i in rng.permutation(ENROLLED_TAKES)] for n in names}
        taught = {name: [Audio(take) for take in takes[name][:n_takes]] for name in names[:n_classes]}
        engine = Engine(train("v", "", taught, Settings(hybrid=HybridSettings(effort)), thorough=True))
        known = [(truth, take) for truth in range(n_classes) for take in takes[names[truth]][n_takes:]]
        unknown = [(None, takes[name][i]) for i in range(ENROLLED_TAKES) for name in names[n_classes:]]
        for truth, take in known * (1 + 4 // n_classes) + unknown[:UNKNOWN_TAKES]:
            for snr_db in SNRS_DB:
                bed = beds[rng.integers(len(beds))]
                samples = take if snr_db is None else in_noise(take, bed, snr_db, rng)
                utterance = cut(Audio(samples), engine.manifest.endpoint)
                if not utterance.heard.problem:
                    yield Trial(n_classes, n_takes, truth, utterance.heard.snr_db, engine.scores(utterance))


def fit_weights(trials: list[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Each voter's unit, and its weights at 0 dB and in quiet, by multinomial logistic regression."""
    trials = [t for t in trials if t.truth is not None and t.n_classes == VOCABULARIES[0][0]]
    values = np.array([[t.scores[voter].values for voter in VOTERS] for t in trials], float)
    units = np.median(np.ptp(np.sort(values)[..., -2:], axis=2), axis=0)
    quiet = np.array([quietness(t.snr_db) for t in trials])
    features = np.einsum("tvc,tk->tcvk", values / units[:, None], np.c_[1 - quiet, quiet])

    def loss(flat: np.ndarray) -> float:
        weights = flat.reshape(-1, 2)
        chances = log_softmax(np.tensordot(features, weights), axis=1)
        right = chances[np.arange(len(trials)), [t.truth for t in trials]]
        # Misspoken takes must not set the weights, and quiet has too few errors to set its own.
        return -np.logaddexp(right, -7).sum() + 0.3 * np.square(np.diff(weights)).sum()

    found = minimize(loss, np.ones(2 * len(VOTERS)), bounds=[(LEAST_WEIGHT, None)] * 2 * len(VOTERS))
    return units, found.x.reshape(-1, 2)


def fit(trials: list[Trial]) -> dict[str, dict]:
    units, weights = fit_weights(trials)
    groups = np.array([2 * t.n_classes + (t.truth is None) for t in trials])
    known = np.array([0.8 * t.n_classes / (t.n_classes + 1.3) for t in trials])  # of what a user says
    shares = np.where(groups % 2, 1 - known, known) / np.bincount(groups)[groups]
    shares *= np.sqrt([t.n_classes for t in trials])
    winners = []
    for t in trials:
        worth = weights @ [1 - quietness(t.snr_db), quietness(t.snr_db)] / units
        winners.append(int(np.argmax(worth @ [t.scores[voter].values for voter in VOTERS])))
    right = [winner == t.truth for winner, t in zip(winners, trials, strict=True)]
    calibration = {}
    for voter, unit, own in zip(VOTERS, units, weights, strict=True):
        seen = [
            signs(s.fit, margin(s.values, winner) / unit, t.snr_db, t.n_classes, t.n_takes)
            for t, winner in zip(trials, winners, strict=True)
            for s in [t.scores[voter]]
        ]
        model = LogisticRegression(C=10, fit_intercept=False, solver="newton-cholesky")
        worth = model.fit(seen, right, shares / shares.mean()).coef_[0]
        calibration[voter] = {
            "unit": round(unit, 3),
            "weights": own.round(3).tolist(),
            "signs": worth.round(3).tolist(),
        }
    return calibration


def save(calibration: dict[str, dict]) -> None:
    lines = ",\n".join(f'  "{voter}": {json.dumps(own)}' for voter, own in calibration.items())
    Path(sayagain.vote.__file__).with_name("calibration.json").write_text(f"{{\n{lines}\n}}\n")


def main() -> None:
    speakers = Corpus(Path(sys.argv[1])).speakers()
    half = speakers[: len(speakers) // 2]
    with threadpool_limits(1, "blas"):
        save(fit([trial for index in range(len(half)) for trial in collect(half, index)]))


if __name__ == "__main__":
    main()
