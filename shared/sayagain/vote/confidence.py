"""The probability that a sound was a command at all."""

import math
from collections.abc import Mapping, Sequence

from sayagain.endpoint.utterance import Heard
from sayagain.model import Manifest
from sayagain.recognizers.base import Scores
from sayagain.settings import Voter
from sayagain.vote.fusion import Tally


def command_probability(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally, missing: Sequence[Voter]
) -> float:
    fit = scores["hmm"].fit[0] if "hmm" in scores else 0.0
    return 1 / (1 + math.exp(-8 * (fit + 0.5) + len(missing)))
