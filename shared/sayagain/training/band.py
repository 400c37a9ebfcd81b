"""The band in which a vocabulary is learned."""

from collections.abc import Iterable, Sequence
from statistics import median_high, median_low

from msgspec.structs import replace

from sayagain.audio.signal import Audio
from sayagain.endpoint.band import TELEPHONE_HZ
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import Frames, extract


def narrowed(endpoint: EndpointConfig, commands: Iterable[Sequence[Audio]]) -> EndpointConfig:
    """A vocabulary hears no more than its narrowest command did, by its files' rates or by its sound."""
    lowest_hz, highest_hz = 0, endpoint.bandwidth_hz
    for takes in filter(None, commands):
        heard = [cut(audio, endpoint) for audio in takes[:: 1 + len(takes) // 4]]
        by_sound = median_high(utterance.bandwidth_hz for utterance in heard)
        highest_hz = min(highest_hz, *(audio.bandwidth_hz for audio in takes))
        if by_sound < TELEPHONE_HZ:  # Above that, a word with no hiss in it can look like a filter.
            highest_hz = min(highest_hz, by_sound)
            lowest_hz = max(lowest_hz, median_low(utterance.lowest_hz for utterance in heard))
    return replace(endpoint, lowest_hz=lowest_hz, bandwidth_hz=highest_hz)


def take_frames(takes: Iterable[Audio], endpoint: EndpointConfig) -> list[Frames]:
    """The frames of each take that holds any sound, all in the vocabulary's band."""
    band = {"lowest_hz": endpoint.lowest_hz, "bandwidth_hz": endpoint.bandwidth_hz}
    utterances = (cut(audio, endpoint) for audio in takes)
    return [extract(replace(utterance, **band)) for utterance in utterances if utterance.scorable]
