"""Align the takes, train each voter on them, and write the manifest."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from sayagain.arrays import Arrays
from sayagain.audio.signal import Audio
from sayagain.augment.examples import is_multi_speaker
from sayagain.backend import Progress
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.errors import SayagainError
from sayagain.features.frames import extract
from sayagain.model import Manifest, Model, Part, ignored_class, is_ignored
from sayagain.settings import IGNORE, VOTERS, Settings, Voter
from sayagain.training.align import align
from sayagain.training.review import advise, score_unit, tuned_endpoint
from sayagain.voters import voter_module
from sayagain.voters.base import Take, TrainingSet

SLOW: Voter = "hybrid"
LONGEST_S = 6.0  # of a take, only the stretch that is most like speech is learned beyond this


def train(
    vocab: str,
    source: str,
    takes: Mapping[str, Sequence[Audio]],
    settings: Settings,
    *,
    previous: Model | None = None,
    thorough: bool,
    publish: Callable[[Model], None] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Quick training leaves the hybrid to `previous`, marked stale. Thorough training publishes a draft too.

    `progress` may raise, to abandon the work. The model has version 0: its store numbers it.
    """
    report = progress or (lambda doing, share: None)
    endpoint = EndpointConfig(settings.detector, settings.denoiser, LONGEST_S)
    aligned = _aligned(takes, endpoint, lambda share: report("aligning the takes", 0.04 * share))
    classes, grouped = tuple(aligned), list(aligned.values())
    commands = {name: own for name, own in aligned.items() if not is_ignored(name)}
    if not commands:
        raise SayagainError("empty_vocabulary", f'"{vocab}" has no commands: enroll some first')

    arrays: dict[Voter, Arrays] = {}
    quick: list[Voter] = [voter for voter in VOTERS if voter in settings.voters and voter != SLOW]
    # A vocabulary whose only voter is the hybrid still needs one while that is trained.
    if not quick and not thorough:
        quick = ["hmm"]
    for index, voter in enumerate(quick):
        report(f"training {voter}", 0.04 + 0.01 * index)
        arrays[voter] = voter_module(voter).train(TrainingSet(grouped, settings, thorough))
    base = Manifest(
        vocab=vocab,
        source=source,
        complete=False,
        commands=tuple(commands),
        settings=settings,
        endpoint=tuned_endpoint(endpoint, commands.values()),
        parts={
            voter: Part(_key(own), classes, unit=score_unit(voter, own, settings, grouped))
            for voter, own in arrays.items()
        },
        n_takes=median(map(len, commands.values())),
        multi_speaker=is_multi_speaker(grouped),
        advice=advise(commands),
    )

    def with_slow(own: Arrays, part: Part | None = None) -> Model:
        parts = base.parts | {SLOW: part or Part(_key(own), classes)}
        return Model(replace(base, parts=parts), arrays | {SLOW: own})

    model = Model(base, arrays)
    if SLOW in settings.voters and thorough:
        training_set = TrainingSet(
            grouped,
            settings,
            progress=lambda share: report(f"training {SLOW}", 0.1 + 0.9 * share),
            draft=lambda own: publish(with_slow(own)) if publish else None,
        )
        model = with_slow(voter_module(SLOW).train(training_set))
    elif SLOW in settings.voters and previous and SLOW in previous.arrays:
        model = with_slow(previous.arrays[SLOW], replace(previous.manifest.parts[SLOW], stale=True))
    report("trained", 1.0)
    return Model(replace(model.manifest, complete=thorough), model.arrays)


def _aligned(
    takes: Mapping[str, Sequence[Audio]], endpoint: EndpointConfig, progress: Callable[[float], None]
) -> dict[str, list[Take]]:
    groups = {name: own for name, own in takes.items() if name != IGNORE}
    groups |= {ignored_class(number): [audio] for number, audio in enumerate(takes.get(IGNORE, ()))}
    # A vocabulary hears no more than its narrowest take did.
    endpoint = replace(
        endpoint, bandwidth_hz=min((a.bandwidth_hz for own in groups.values() for a in own), default=0)
    )
    aligned = {}
    for index, (name, own) in enumerate(groups.items()):
        progress(index / len(groups))
        utterances = [cut(audio, endpoint) for audio in own]
        if frames := [extract(utterance) for utterance in utterances if utterance.scorable]:
            aligned[name] = align(frames)
    return aligned


def _key(arrays: Arrays) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.dtype}{values.shape}".encode() + values.tobytes())
    return digest.hexdigest()
