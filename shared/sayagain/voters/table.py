"""The voters. Each is the module of its name in this folder, and one row here."""

from typing import Literal, NamedTuple

Voter = str

Family = Literal["templates", "network", "encoder", "text"]
"""Voters of one family err together, so they count as one, and they report the same named features."""


class Row(NamedTuple):
    family: Family
    # A quick voter is trained while the user waits. A slow one follows, and its last model serves meanwhile.
    tier: Literal["quick", "slow"]
    # What a vocabulary must have for the voter to join it.
    needs: Literal["takes", "several_speakers", "text"] = "takes"
    # With other than its default settings, it is another method, whose scores are on another scale.
    variants: bool = False


TABLE: dict[Voter, Row] = {
    "ccp": Row("templates", "quick", variants=True),
    "dtw": Row("templates", "quick", variants=True),
    "encoder": Row("encoder", "slow", needs="several_speakers"),
    "gmm": Row("templates", "quick"),
    "hmm": Row("templates", "quick"),
    "hybrid": Row("network", "slow"),
    "kohonen": Row("templates", "quick", variants=True),
    "text": Row("text", "quick", needs="text"),
}

VOTERS = tuple(TABLE)
CORE_VOTERS = tuple(voter for voter, row in TABLE.items() if row.needs == "takes")
"""Those that every recorded vocabulary has, and that need no download."""
