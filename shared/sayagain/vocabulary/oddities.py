"""Marks the takes that are unlike the rest of their command. The order in which they came has no say."""

from collections.abc import Mapping, Sequence
from itertools import batched

import numpy as np
from msgspec.structs import replace

from sayagain.audio.signal import Audio
from sayagain.vocabulary.bursts import Bursts
from sayagain.vocabulary.index import Take
from sayagain.vocabulary.likeness import distances, outline

UNLIKE = "it does not sound like the other takes"

FEWEST = 3  # of two takes, nobody can say which is the odd one
MOST = 24  # compared at once, since the work grows with the square of their number
# A take is odd if its nearest neighbour is further than both of these. Lower values mark more good takes.
FAR = 0.8
TIMES_USUAL = 1.45  # of the distance between the other takes and their own nearest neighbours


def marked(takes: Sequence[Take], sounds: Mapping[str, Audio]) -> tuple[Take, ...]:
    """`sounds` holds, by id, those that are present. Each speaker's takes are compared among themselves."""
    odd: set[str] = set()
    for speaker in {take.speaker for take in takes}:
        ids = sorted(take.id for take in takes if take.speaker == speaker and take.id in sounds)
        for group in batched(ids, MOST, strict=False):
            among = ids[-MOST:] if len(group) < MOST else group
            odd |= {among[index] for index in _outliers([sounds[one] for one in among])}
    return tuple(replace(take, odd=UNLIKE if take.id in odd else None) for take in takes)


def _outliers(sounds: Sequence[Audio]) -> list[int]:
    if len(sounds) < FEWEST:
        return []
    bandwidth_hz = min(audio.bandwidth_hz for audio in sounds)
    bursts = (Bursts.of(audio, bandwidth_hz) for audio in sounds)
    apart = distances([outline(own.mel[own.whole]) for own in bursts])
    np.fill_diagonal(apart, np.inf)

    def is_odd(index: int) -> bool:
        usual = np.median(np.delete(np.delete(apart, index, 0), index, 1).min(axis=1))
        return bool(apart[index].min() > max(FAR, TIMES_USUAL * usual))

    return list(filter(is_odd, range(len(sounds))))
