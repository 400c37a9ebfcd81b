"""Align the takes, train each voter on them, and write the manifest."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace as replace_fields
from statistics import median

from msgspec.structs import replace

from sayagain.arrays import Arrays
from sayagain.audio.signal import Audio
from sayagain.backend import Progress
from sayagain.calibration.weights import fitted
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.errors import SayagainError
from sayagain.grammar import compile_grammar
from sayagain.model import Manifest, Model, Part, ignored_class, is_ignored
from sayagain.sentences.lexicon import is_word, word_class
from sayagain.settings import IGNORE, Settings
from sayagain.training.align import align
from sayagain.training.band import narrowed, take_frames
from sayagain.training.heritage import fingerprints, inherited, outdated
from sayagain.training.review import advise, score_unit, tuned_endpoint
from sayagain.training.variety import variety
from sayagain.training.words import sentence_endpoint, sequences, word_takes
from sayagain.voters import voter_module
from sayagain.voters.base import Take, TrainingSet, Unavailable
from sayagain.voters.table import TABLE, Voter

LONGEST_S = 6.0  # of a take, only the stretch that is most like speech is learned beyond this
VARIANT_TRUST = 0.2  # in a voter that is set to another method than the one that was calibrated
STAND_IN: Voter = "hmm"  # answers for a vocabulary whose own voters are all still to be trained


def train(
    vocab: str,
    source: str,
    takes: Mapping[str, Sequence[Audio]],
    settings: Settings,
    *,
    sentences: str | None = None,
    typed: Sequence[str] = (),
    previous: Model | None = None,
    thorough: bool,
    publish: Callable[[Model], None] | None = None,
    progress: Progress | None = None,
) -> Model:
    """Quick training leaves the slow voters to `previous`, marked stale. Thorough training starts from them.

    `publish` is given the model so far, whenever a slow voter is done and another is to come. `progress` may
    raise, to abandon the work. The model has version 0: its store numbers it.
    """
    report = progress or (lambda doing, share: None)
    graph = compile_grammar(sentences, tuple(typed)) if sentences is not None or typed else None
    grammar = None if sentences is None else compile_grammar(sentences)
    said = {
        name: words
        for name in takes
        if grammar and name not in (IGNORE, *typed) and (words := grammar.split(name))
    }
    endpoint = EndpointConfig(settings.detector, settings.denoiser, LONGEST_S)
    aligned = _aligned(takes, said, endpoint, lambda share: report("aligning the takes", 0.04 * share))
    taught = {name: own for name, own in aligned.items() if not is_ignored(name)}
    commands = {name: own for name, own in taught.items() if not is_word(name)}
    if not commands and graph is None:
        raise SayagainError("empty_vocabulary", f'"{vocab}" has no commands: enroll some first')
    grouped = list(aligned.values())
    training_set = TrainingSet(grouped, settings, thorough, variety=variety(grouped) if grouped else 0.0)
    endpoint = tuned_endpoint(endpoint, taught.values()) if taught else replace(endpoint, longest_s=0.0)
    if graph is not None:
        endpoint = sentence_endpoint(endpoint, graph, taught)
        spoken = graph if grammar else replace_fields(graph, language=settings.language)
        training_set = replace_fields(training_set, graph=spoken, sequences=sequences(graph, list(aligned)))
    manifest = Manifest(
        vocab=vocab,
        source=source,
        complete=False,
        commands=tuple(dict.fromkeys([*commands, *(graph.intents if graph else ())])),
        settings=settings,
        endpoint=endpoint,
        parts={},
        n_takes=median(map(len, (commands or taught).values())) if taught else 0,
        multi_speaker=training_set.multi_speaker,
        sentences=sentences,
        typed=tuple(typed),
        advice=advise(commands) if commands else (),
    )
    model, marks = Model(manifest, {}), fingerprints(aligned, takes)
    has = {
        "takes": bool(taught),
        "several_speakers": training_set.multi_speaker,
        "text": graph is not None
        and (settings.voters == ("text",) or any(word_class(word) not in taught for word in graph.words)),
    }
    wanted = [voter for voter, row in TABLE.items() if voter in settings.voters and has[row.needs]]
    slow = [voter for voter in wanted if TABLE[voter].tier == "slow"]
    quick = [voter for voter in wanted if voter not in slow]

    def with_trained(voter: Voter, start: float, share: float) -> Model:
        report(f"training {voter}", start)
        own = replace_fields(
            training_set,
            progress=lambda done: report(f"training {voter}", start + share * done),
            announce=lambda doing: report(doing, start),
            previous=inherited(previous, voter, marks),
        )
        try:
            arrays = voter_module(voter).train(own)
        except Unavailable as lack:
            advice = (*model.manifest.advice, str(lack))
            unavailable = (*model.manifest.unavailable, voter)
            return Model(replace(model.manifest, advice=advice, unavailable=unavailable), model.arrays)
        unit = score_unit(voter, arrays, settings, grouped)
        part = Part(
            _key(arrays),
            () if TABLE[voter].needs == "text" else tuple(marks),
            unit=unit,
            trust=float(arrays.get("trust", VARIANT_TRUST if unit else 1.0)),
            pretrained=str(arrays["pretrained"]) if "pretrained" in arrays else None,
        )
        return _with_part(model, voter, replace(part, takes=tuple(marks.values()) * (voter in slow)), arrays)

    answers = any(TABLE[voter].needs != "text" for voter in (wanted if thorough else quick))
    stand_in = [STAND_IN] if taught and not answers and wanted != ["text"] else []
    for index, voter in enumerate(stand_in + quick):
        model = with_trained(voter, 0.04 + 0.01 * index, 0.01)
    for voter in slow:
        if previous and voter in previous.arrays:
            part = outdated(previous.manifest.parts[voter], marks)
            model = _with_part(model, voter, part, previous.arrays[voter])
    for index, voter in enumerate(slow if thorough else []):
        if index and publish:
            publish(model)
        model = with_trained(voter, 0.1 + 0.9 * index / len(slow), 0.9 / len(slow))
    if not model.manifest.parts:
        lack = model.manifest.advice[-1:] or [f'no voter of "{vocab}" can hear a word that has no takes']
        raise SayagainError("model_unavailable", lack[0])
    report("trained", 1.0)
    return Model(replace(model.manifest, complete=thorough), model.arrays)


def _with_part(model: Model, voter: Voter, part: Part, arrays: Arrays) -> Model:
    reads = getattr(voter_module(voter), "reads_waveform", lambda settings: False)(model.manifest.settings)
    parts = model.manifest.parts | {voter: part}
    manifest = replace(
        model.manifest,
        parts=parts,
        calibration=fitted(multi_speaker=model.manifest.multi_speaker).only(parts),
        reads_waveform=model.manifest.reads_waveform or reads,
    )
    return Model(manifest, model.arrays | {voter: arrays})


def _aligned(
    takes: Mapping[str, Sequence[Audio]],
    said: Mapping[str, Sequence[str]],
    endpoint: EndpointConfig,
    progress: Callable[[float], None],
) -> dict[str, list[Take]]:
    """Each class's takes. `said` gives the words of the folders that teach the grammar's words."""
    groups = {name: own for name, own in takes.items() if name != IGNORE}
    endpoint = narrowed(endpoint, groups.values())
    groups |= {ignored_class(number): [audio] for number, audio in enumerate(takes.get(IGNORE, ()))}
    aligned, sentences = {}, []
    for index, (name, own) in enumerate(groups.items()):
        progress(index / len(groups))
        n_words = len(said.get(name, ()))
        whole = replace(endpoint, longest_s=max(LONGEST_S, n_words), connected=n_words > 1)
        frames = take_frames(own, whole)
        if name in said:
            sentences += [(said[name], one) for one in frames]
        elif frames:
            aligned[name] = align(frames)
    return aligned | word_takes(sentences)


def _key(arrays: Arrays) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for name, values in sorted(arrays.items()):
        digest.update(f"{name}{values.dtype}{values.shape}".encode() + values.tobytes())
    return digest.hexdigest()
