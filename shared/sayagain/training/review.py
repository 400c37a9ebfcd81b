"""What the takes say about a vocabulary: how to listen for it, and what its user should know."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.ndimage import median_filter

from sayagain.acoustic.gaussians import SPEECH_PRIOR, squared_distances, whitener
from sayagain.arrays import Arrays
from sayagain.audio.spectrum import STEP_S, VOICE_BAND
from sayagain.endpoint.salience import SYLLABLE_STEPS
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.cepstrum import log_steps
from sayagain.settings import Settings, Voter
from sayagain.voters import load_voter
from sayagain.voters.base import Take
from sayagain.voters.table import TABLE

ENOUGH_TAKES = 3
PAUSE_LEVEL = 0.01  # 20 dB below the speech
HALT_STEPS = 20  # a pause this long is no part of a word, so a click or a breath does not end it
QUIET_TAKES = 0.002  # the noise in them lies 27 dB below the speech
OUTLINE_POINTS = 12
ALIKE = 1.6  # two commands' takes are this little further from each other than from their own
MOST_WARNINGS = 10
UNITS_ON_A_TAKE = 4.0  # a clean take that was trained on wins by about this many of a voter's usual margins


def tuned_endpoint(endpoint: EndpointConfig, commands: Collection[Sequence[Take]]) -> EndpointConfig:
    """One long take changes nothing, but a pause that was taught even once is waited for."""
    longest = max(np.median([len(take.states) for take in takes]) for takes in commands)
    pause = max(_longest_pause(take) for takes in commands for take in takes)
    band = next(iter(commands))[0].frames.utterance
    endpoint = replace(endpoint, lowest_hz=band.lowest_hz, bandwidth_hz=band.bandwidth_hz)
    return replace(
        endpoint,
        takes_noise=_takes_noise(commands),
        longest_s=float(longest * STEP_S),
        pause_s=pause * STEP_S,
    )


def _takes_noise(commands: Collection[Sequence[Take]]) -> bytes:
    noise = np.median([take.frames.noise.mean(axis=0) for takes in commands for take in takes], axis=0)
    below_db = (-10 * np.log10(noise + 1e-12)).clip(0, 255).round().astype(np.uint8)
    return below_db.tobytes() if noise @ VOICE_BAND > QUIET_TAKES else b""


def _longest_pause(take: Take) -> int:
    mel = take.clean[::2][take.word]
    level = np.maximum(mel @ VOICE_BAND, mel.sum(axis=1))
    between_sounds, between_syllables = (
        int(np.diff(np.flatnonzero(own > PAUSE_LEVEL)).max(initial=1)) - 1
        for own in (level, median_filter(level, SYLLABLE_STEPS))
    )
    return between_syllables if between_syllables > HALT_STEPS else between_sounds


def score_unit(
    voter: Voter, arrays: Arrays, settings: Settings, takes: Sequence[Sequence[Take]]
) -> float | None:
    """The scale of a voter's scores, measured on the takes, if it is not set to its default method."""
    if not TABLE[voter].variants or getattr(settings, voter) == getattr(Settings(), voter) or len(takes) < 2:
        return None
    recognizer = load_voter(voter, arrays, settings)
    margins = [np.ptp(np.sort(recognizer.score(own[-1].frames).values)[-2:]) for own in takes[:10]]
    return float(np.median(margins)) / UNITS_ON_A_TAKE + 1e-9


def advise(commands: Mapping[str, Sequence[Take]]) -> tuple[str, ...]:
    few = [
        f'"{name}" has {len(takes)} take{"s" * (len(takes) > 1)}: record {ENOUGH_TAKES} or more, best 5'
        for name, takes in commands.items()
        if len(takes) < ENOUGH_TAKES
    ]
    alike = [f'"{one}" and "{other}" sound alike: reword one of them' for one, other in sound_alike(commands)]
    return (*alike, *few)


def sound_alike(commands: Mapping[str, Sequence[Take]]) -> list[tuple[str, str]]:
    """Pairs whose takes are hardly further from each other than from their own, the closest first."""
    white, names = whitener(SPEECH_PRIOR), list(commands)
    outlines = []
    for takes in commands.values():
        rows = []
        for take in takes:
            states = np.linspace(0, take.states[-1], OUTLINE_POINTS)
            near = np.exp(-np.abs(np.subtract.outer(states, take.states)))
            rows.append(
                (near / near.sum(axis=1, keepdims=True) @ log_steps(take.clean)[take.word] @ white).ravel()
            )
        outlines.append(np.array(rows))
    means = np.array([own.mean(axis=0) for own in outlines])
    counts = np.array([len(own) for own in outlines])
    scatter = sum(float(np.square(own - own.mean(axis=0)).sum()) for own in outlines)
    # With one take of each there is no scatter to measure, so a usual one is counted in.
    spread = (scatter + 8.0 * OUTLINE_POINTS) / (np.sum(counts - 1) + 1)
    apart = squared_distances(means, means) / spread - 1 / counts - 1 / counts[:, None]
    ones, others = np.nonzero(np.triu(1 + apart / 2 < ALIKE, 1))
    closest = np.argsort(apart[ones, others])[:MOST_WARNINGS]
    return [(names[ones[index]], names[others[index]]) for index in closest]
