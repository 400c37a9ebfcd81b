"""Fit a calibration to utterances whose truth is known, by logistic regression at each level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression

from sayagain.arrays import Floats
from sayagain.calibration import features
from sayagain.calibration.weights import (
    Calibration,
    Features,
    Head,
    Panel,
    VoterWeights,
    log_odds,
    panel_name,
    term,
)
from sayagain.endpoint.utterance import Heard
from sayagain.model import Manifest
from sayagain.vote.confidence import panel_features
from sayagain.vote.fusion import Tally, fuse, support
from sayagain.voters.base import Scores
from sayagain.voters.table import TABLE, Voter

MANY_CLASSES = 8  # a vocabulary with fewer makes too few mistakes to weigh the voters by
LEAST_WEIGHT = 0.05  # every voter can break a tie
EVENNESS = 3.0  # how much the weights within a family, and in noise and quiet, are drawn together
PENALTY = 3.0  # on the square of each standardized feature's weight
PHRASE_SHARE = 0.1  # of what a user says, how much has other words in it
SETTING_TERMS = ("quiet", "rivals", "quiet*rivals", "few_takes")


@dataclass(frozen=True)
class Trial:
    manifest: Manifest
    heard: Heard
    scores: dict[Voter, Scores]
    said: str | None  # the command, or None for any other word
    alone: bool = True  # if not, another word was said with it
    weight: float = 1.0


def fit(trials: Sequence[Trial]) -> Calibration:
    voters = [voter for voter in TABLE if voter in trials[0].scores]
    named = [t for t in trials if t.said and t.alone and len(t.manifest.commands) >= MANY_CLASSES]
    units = {v: float(np.median([np.ptp(np.sort(t.scores[v].values)[-2:]) for t in named])) for v in voters}
    panels = {panel_name(own): Panel(_naming(named, own, units), {}, {}) for own in _panels(voters)}
    calibration = Calibration({voter: VoterWeights(round(units[voter], 3), {}) for voter in voters}, panels)

    singles = [trial for trial in trials if trial.alone]
    tallies = [_tally(trial, calibration, voters) for trial in singles]
    for voter in voters:
        head = _voter_head(singles, tallies, voter)
        calibration.voters[voter] = replace(calibration.voters[voter], right=head)
    rng = np.random.default_rng(0)
    for own in _panels(voters):
        right, alone = _panel_heads(trials, calibration, own, rng)
        panels[panel_name(own)] = replace(panels[panel_name(own)], right=right, alone=alone)
    return calibration


def cautious(calibration: Calibration, caution: Head) -> Calibration:
    """With the log-odds of these terms taken off the confidence."""

    def lowered(head: Head) -> Head:
        return head | {name: round(head.get(name, 0) - odds, 3) for name, odds in caution.items()}

    panels = {name: replace(panel, right=lowered(panel.right)) for name, panel in calibration.panels.items()}
    return replace(calibration, panels=panels)


def _panels(voters: Sequence[Voter]) -> Iterator[list[Voter]]:
    families = sorted({TABLE[voter].family for voter in voters})
    for size in range(1, len(families) + 1):
        for chosen in combinations(families, size):
            yield [voter for voter in voters if TABLE[voter].family in chosen]


def _tally(trial: Trial, calibration: Calibration, voters: Sequence[Voter]) -> Tally:
    return fuse(replace(trial.manifest, calibration=calibration), trial.scores, voters, trial.heard.snr_db)


def _naming(
    trials: Sequence[Trial], voters: Sequence[Voter], units: dict[Voter, float]
) -> dict[Voter, tuple[float, float]]:
    """Each voter's weight at 0 dB and in quiet, by multinomial logistic regression."""
    width = max(len(trial.manifest.commands) for trial in trials)
    supports, absent = np.zeros((len(trials), width, len(voters), 2)), np.full((len(trials), width), -1e3)
    for index, trial in enumerate(trials):
        own = support(np.array([trial.scores[voter].values / units[voter] for voter in voters])).T
        quiet = features.quietness(trial.heard.snr_db)
        supports[index, : len(own)], absent[index, : len(own)] = own[:, :, None] * [1 - quiet, quiet], 0
    truths = np.arange(len(trials)), [trial.manifest.commands.index(trial.said or "") for trial in trials]
    flat = supports.reshape(len(trials), width, -1)
    family = np.array([TABLE[voter].family for voter in voters]).repeat(2)
    kin = family[:, None] == family
    uneven = EVENNESS * (np.eye(len(kin)) - kin / kin.sum(axis=1)) / kin.sum(axis=1) * 2

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = flat @ weights + absent
        right = log_softmax(logits, axis=1)[truths]
        kept = np.logaddexp(right, -7)  # A misspoken take must not set the weights.
        slope = flat[truths] - np.einsum("tc,tcw->tw", softmax(logits, axis=1), flat)
        return weights @ uneven @ weights - kept.sum(), 2 * uneven @ weights - np.exp(right - kept) @ slope

    found = minimize(loss, np.ones(len(kin)), jac=True, bounds=[(LEAST_WEIGHT, None)] * len(kin)).x.round(3)
    return {voter: (float(found[2 * at]), float(found[2 * at + 1])) for at, voter in enumerate(voters)}


def _voter_head(trials: Sequence[Trial], tallies: Sequence[Tally], voter: Voter) -> Head:
    first, *rest = (name for name in trials[0].scores[voter].fit if name != features.BESIDE)
    terms = [
        *SETTING_TERMS,
        "dissent",
        "quiet*dissent",
        "rival_fit",
        "rivals*lead",
        "quiet*rivals*lead",
        first,
        f"quiet*{first}",
        f"rivals*{first}",
    ]
    seen = [
        features.of_voter(
            features.setting(trial.heard, tally.n_classes, trial.manifest.n_takes),
            trial.scores[voter].fit,
            tally.leads[voter],
        )
        for trial, tally in zip(trials, tallies, strict=True)
    ]
    truths = [tally.best == trial.said for trial, tally in zip(trials, tallies, strict=True)]
    terms += [*rest, *(f"quiet*{name}" for name in rest)]
    return _head(terms, seen, truths, [trial.weight for trial in trials])


def _panel_heads(
    trials: Sequence[Trial], calibration: Calibration, voters: Sequence[Voter], rng: np.random.Generator
) -> tuple[Head, Head]:
    """In a third of the trials some of each family are left out, as when a user chooses, or a worker dies."""
    seen, truths = [], []
    for trial in trials:
        order, few = rng.permutation(len(voters)), rng.random() < 1 / 3
        one_each = {TABLE[voters[at]].family: voters[at] for at in order}.values()
        present = [voter for voter in voters if voter in one_each or not few or rng.random() < 0.3]
        tally = _tally(trial, calibration, present)
        seen.append(
            panel_features(replace(trial.manifest, calibration=calibration), trial.heard, trial.scores, tally)
        )
        truths.append(tally.best == trial.said)
    terms = list(SETTING_TERMS)
    for family in panel_name(voters).split("+"):
        terms += [f"{family}.odds", f"quiet*{family}.odds", f"rivals*{family}.odds", f"rivals*{family}.lead"]
        if sum(TABLE[voter].family == family for voter in voters) > 1:
            terms += [f"{family}.few", f"{family}.few*{family}.odds"]
    right = _head(terms, seen, truths, [trial.weight * trial.alone for trial in trials])

    alone, spoken = np.array([[trial.alone, trial.said is not None] for trial in trials]).T
    weights = spoken * np.where(alone, truths, PHRASE_SHARE * np.sum(alone & truths) / np.sum(~alone))
    # A phrase that one word's model stretches over shows nothing beside it, and is rejected as a bad fit.
    weights *= expit([log_odds(right, own) for own in seen])
    besides = [name for name in seen[0] if name.endswith(f".{features.BESIDE}")]
    # In noise a faint sound tells nothing, and in quiet it does.
    terms = ["quiet", *(t for name in besides or ["outside"] for t in (f"{name}*{name}", f"quiet*{name}"))]
    return right, _head(terms, seen, alone.tolist(), weights.tolist())


def _head(
    terms: Sequence[str], seen: Sequence[Features], truths: Sequence[bool], weights: Sequence[float]
) -> Head:
    rows = np.array([[term(name, own) for name in terms] for own in seen])
    mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
    model = LogisticRegression(alpha=PENALTY, solver="newton-cholesky")
    model.fit((rows - mean) / spread, truths, np.divide(weights, np.mean(weights)))
    slopes = model.coef_[0] / spread
    head = {"bias": model.intercept_[0] - slopes @ mean} | dict(zip(terms, slopes, strict=True))
    return {name: round(float(weight), 3) for name, weight in head.items()}
