"""A trained, immutable version of a vocabulary: a JSON manifest, and arrays for each voter."""

import io
from dataclasses import dataclass

import msgspec
import numpy as np

from sayagain.arrays import Arrays
from sayagain.calibration.weights import Calibration
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.settings import IGNORE, Settings, Voter

MODEL_FORMAT = 3
"""A model of any other format is rebuilt from the recordings."""


class Part(msgspec.Struct, frozen=True):
    """One voter's share of a model."""

    key: str  # a hash of the voter's arrays: versions that share a key share the arrays
    classes: tuple[str, ...]  # what its scores stand for, in order
    stale: bool = False  # trained on earlier recordings; its successor is on the way
    unit: float | None = None  # of its scores, if its settings put them on another scale than the default's
    trust: float = (
        1.0  # less if the calibration does not hold for it: another method, or too brief a training
    )
    pretrained: str | None = None  # the downloaded model that it runs, which is not in its arrays
    takes: tuple[tuple[int, ...], ...] = ()  # a slow voter's: checksums of what taught each class


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    vocab: str
    version: int = 0  # given by whoever stores the model
    source: str  # names the recordings and settings that it was trained on
    complete: bool  # False while a better version of the same source is being trained
    commands: tuple[str, ...]  # only these are ever returned
    settings: Settings
    endpoint: EndpointConfig
    parts: dict[Voter, Part]
    calibration: Calibration = Calibration()
    n_takes: float = 5.0  # of a command, at the median: the fewer, the further a new one will lie from them
    multi_speaker: bool = False  # the takes are several people's, so the speaker may be none of them
    reads_waveform: bool = False  # some voter needs the samples as well as the frames
    sentences: str | None = None  # the text of sentences.yaml
    typed: tuple[str, ...] = ()  # commands that were typed: each is a sentence of its own name
    unavailable: tuple[Voter, ...] = ()  # voters that could not be trained, for want of a download, say
    advice: tuple[str, ...] = ()  # for the user: commands that sound alike, too few takes


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    arrays: dict[Voter, Arrays]


def ignored_class(number: int) -> str:
    """Each sound to ignore is a class of its own. No command's name holds a control character."""
    return f"{IGNORE}\0{number}"


def is_ignored(name: str) -> bool:
    return "\0" in name


def dump_arrays(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_arrays(data: bytes) -> Arrays:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
