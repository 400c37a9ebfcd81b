"""The band in which a vocabulary is learned."""

from collections.abc import Iterable, Sequence
from statistics import median_high, median_low

from msgspec.structs import replace

from sayagain.audio.signal import Audio
from sayagain.endpoint.band import TELEPHONE_HZ
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig, Utterance
from sayagain.features.frames import Frames, extract


def narrowed(endpoint: EndpointConfig, commands: Iterable[Sequence[Audio]]) -> EndpointConfig:
    """A vocabulary hears no more than its narrowest file, or than the channel that its takes came through.

    A word with no hiss in it looks filtered. So one command counts only if it lacks its bass too, and
    otherwise the takes of all commands must agree.
    """
    groups = [takes for takes in commands if takes]
    highest_hz = min([endpoint.bandwidth_hz, *(audio.bandwidth_hz for takes in groups for audio in takes)])
    heard = [[cut(audio, endpoint) for audio in takes[:: 1 + len(takes) // 4]] for takes in groups]
    bands = [band for band in map(_band, heard) if band[0]]
    if heard and (usual := _band([one for own in heard for one in own]))[1] < TELEPHONE_HZ:
        bands.append(usual)
    lows, highs = zip((0, highest_hz), *bands, strict=True)
    return replace(endpoint, lowest_hz=max(lows), bandwidth_hz=min(highs))


def _band(heard: Sequence[Utterance]) -> tuple[int, int]:
    return median_low(one.lowest_hz for one in heard), median_high(one.bandwidth_hz for one in heard)


def take_frames(takes: Iterable[Audio], endpoint: EndpointConfig) -> list[Frames]:
    """The frames of each take that holds any sound, all in the vocabulary's band."""
    band = {"lowest_hz": endpoint.lowest_hz, "bandwidth_hz": endpoint.bandwidth_hz}
    utterances = (cut(audio, endpoint) for audio in takes)
    return [extract(replace(utterance, **band)) for utterance in utterances if utterance.scorable]
