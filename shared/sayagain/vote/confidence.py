"""How likely it is that the vote's best class was said, and that nothing else was.

Each voter's features give it log-odds of its own. The panel for the families that answered then weighs those.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sayagain.calibration import features
from sayagain.calibration.weights import log_odds, panel_name
from sayagain.endpoint.utterance import Heard
from sayagain.model import Manifest
from sayagain.vote.fusion import Tally
from sayagain.voters.base import Scores
from sayagain.voters.table import TABLE, Voter


class Belief(NamedTuple):
    right: float
    alone: float


def panel_features(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally
) -> dict[str, float]:
    shared = features.setting(heard, tally.n_classes, manifest.n_takes)
    own = {voter: features.of_voter(shared, scores[voter].fit, lead) for voter, lead in tally.leads.items()}
    odds = {voter: log_odds(manifest.calibration.voters[voter].right, own[voter]) for voter in own}
    trust = {voter: manifest.parts[voter].trust for voter in own}
    return features.of_panel(shared, own, odds, trust) | {"outside": features.outside(heard, tally.word)}


def belief(manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally) -> Belief:
    seen, trust = panel_features(manifest, heard, scores, tally), dict[str, float]()
    for voter in tally.leads:
        trust[TABLE[voter].family] = max(trust.get(TABLE[voter].family, 0), manifest.parts[voter].trust)
    # A family that is trusted less than the others counts in part, between the panels with and without it.
    share = min(trust.values()) / max(trust.values())
    trusted = [voter for voter in tally.leads if trust[TABLE[voter].family] == max(trust.values())]
    right = alone = 0.0
    for voters, weight in ((list(tally.leads), share), (trusted, 1 - share)):
        if weight:
            panel = manifest.calibration.panels[panel_name(voters)]
            right += weight * log_odds(panel.right, seen)
            alone += weight * log_odds(panel.alone, seen)
    return Belief(min(_probability(right), tally.share), _probability(alone))


def _probability(odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(odds / 2)
