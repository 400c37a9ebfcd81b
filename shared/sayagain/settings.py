"""What a user may set for one vocabulary. Every default was chosen by measurement."""

from typing import Annotated, Literal

import msgspec

from sayagain.methods import CcpSettings, Denoiser, Detector, DtwSettings, KohonenSettings
from sayagain.voters.table import VOTERS as VOTERS
from sayagain.voters.table import Voter as Voter

IGNORE = "_ignore"
"""Takes enrolled under this name are sounds and words that must never become a command."""

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class GmmSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    order: Annotated[int, msgspec.Meta(ge=1, le=64)] | None = None  # None: chosen from the takes.


class HmmSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    decoder: Literal["viterbi", "forward"] = "viterbi"


class HybridSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    effort: Annotated[float, msgspec.Meta(ge=0.01, le=10)] = 1.0  # Scales the training time.


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    language: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*\Z")] = "en"
    min_confidence: Probability = 0.8
    command_min_confidence: dict[str, Probability] = {}
    voters: Annotated[tuple[Voter, ...], msgspec.Meta(min_length=1)] = VOTERS
    detector: Detector = "likelihood"
    denoiser: Denoiser = "none"
    ccp: CcpSettings = CcpSettings()
    dtw: DtwSettings = DtwSettings()
    gmm: GmmSettings = GmmSettings()
    hmm: HmmSettings = HmmSettings()
    hybrid: HybridSettings = HybridSettings()
    kohonen: KohonenSettings = KohonenSettings()

    def __post_init__(self) -> None:
        for voter in self.voters:
            if voter not in VOTERS:
                raise ValueError(f"`voters` names {voter!r}: choose from {', '.join(VOTERS)}")

    def threshold(self, command: str | None) -> float:
        return self.command_min_confidence.get(command or "", self.min_confidence)

    @property
    def usual_min_confidence(self) -> float:
        """A result above this is rejected only because the user asked for more."""
        return min(self.min_confidence, Settings().min_confidence)
