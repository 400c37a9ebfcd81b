"""What each voter's scores are worth. `python -m tests.benchmarks.calibrate` writes calibration.json."""

from importlib.resources import files

import msgspec

from sayagain.model import Manifest
from sayagain.settings import Voter

QUIET_DB = 22.0  # above this SNR, noise no longer matters


class VoterCalibration(msgspec.Struct, frozen=True):
    unit: float  # its usual margin over the runner-up, in which its scores are counted
    weights: tuple[float, float]  # log-odds that one unit adds to a command: at 0 dB, and in quiet
    signs: tuple[float, ...]  # log-odds of being right that each of `confidence.signs` adds


CALIBRATION = msgspec.json.decode(
    files(__package__).joinpath("calibration.json").read_bytes(), type=dict[Voter, VoterCalibration]
)


def quietness(snr_db: float) -> float:
    """0 at 0 dB or worse, and 1 in quiet."""
    return min(max(snr_db / QUIET_DB, 0.0), 1.0)


def trust(manifest: Manifest, voter: Voter) -> float:
    """1, unless the calibration does not hold: for a hybrid trained too briefly, for another method, or
    for a quick voter that may be hearing a voice that it never learned."""
    if voter == "hybrid":
        return min(1.0, 2 * manifest.settings.hybrid.effort) ** 2
    return 1.0 if manifest.parts[voter].unit is None and not manifest.multi_speaker else 0.2
