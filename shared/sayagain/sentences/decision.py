"""From the voters' readings to a result, in a vocabulary with sentences."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import Heard
from sayagain.grammar import Graph
from sayagain.model import Manifest, is_ignored
from sayagain.result import Reason, Result, Word
from sayagain.sentences.lexicon import is_whole, is_word, name_of, word_of
from sayagain.sentences.pooling import Judge, Pool, Words
from sayagain.sentences.reading import Reading
from sayagain.sentences.trust import Verdict
from sayagain.sentences.verdicts import from_takes, from_text
from sayagain.voters.base import Scores
from sayagain.voters.table import TABLE, Family, Voter

type DecideWhole = Callable[[Manifest, Heard, Mapping[Voter, Scores], Sequence[Voter]], Result]

WEIGHTS: dict[Family, float] = {"templates": 1.5, "network": 1.0}  # a family's voters share its weight
STRANGER_WEIGHT = 0.2  # what is left of the templates' when the speaker may be none of those who taught them
MISSING_PENALTY = 0.15  # of the confidence, if the network was asked and did not answer
VETO = 0.99  # takes that are this sure of a whole command, or accept a sentence, stop a typed command
IN_DOUBT = 4.0  # a sentence that is within so many log-odds of the best may have been said
NOISY_DB = 3.0  # below this SNR, doubt is put down to the noise


def decide_sentence(
    manifest: Manifest,
    graph: Graph,
    heard: Heard,
    scores: Mapping[Voter, Scores],
    asked: Sequence[Voter],
    decide_whole: DecideWhole,
) -> Result:
    """`decide_whole` judges a whole command, just as it would in a vocabulary that had no sentences."""
    readings = {voter: own.reading for voter, own in scores.items() if own.reading and own.reading.hypotheses}
    spelled = next((reading for reading in readings.values() if reading.odds is not None), None)
    pool = _pool(manifest, graph, {voter: own for voter, own in readings.items() if own.odds is None})
    recorded = {
        word_of(name) for voter in readings for name in manifest.parts[voter].classes if is_word(name)
    }
    missing = tuple(voter for voter in asked if voter not in scores)
    taught = from_takes(pool, recorded, heard) if pool else None
    if taught is None or is_whole(taught.words[0]):
        own = {voter: one for voter, one in scores.items() if one.fit}
        result = decide_whole(manifest, heard, own, [v for v in asked if v in own or v in missing])
        if pool and result.best is None:
            result = _no_command(manifest, heard, pool, taught, result)
    else:
        unheard = {TABLE[voter].family for voter in missing} - {TABLE[voter].family for voter in scores}
        kept = 1 - MISSING_PENALTY * ("network" in unheard)
        result = _result(manifest, graph, heard, taught, kept)
    if spelled is not None:
        typed = from_text(graph, spelled, pool, recorded)
        has_typed = any(word not in recorded for word in typed.words)
        result = _surer(manifest, result, _result(manifest, graph, heard, typed), has_typed=has_typed)
    votes = {
        voter: _named(manifest, graph, [h.words for h in own.hypotheses]) for voter, own in readings.items()
    }
    votes |= result.votes
    named = {voter: name for voter in scores if (name := votes.get(voter))}
    return replace(result, votes=named, missing=missing) if scores else result


def _no_command(
    manifest: Manifest, heard: Heard, pool: Pool, winner: Verdict | None, unnamed: Result
) -> Result:
    """The winner is a sound to ignore, a command that was removed, or holds a word that has no takes."""
    reason: Reason = "ignored" if winner and is_ignored(winner.words[0]) else "unknown_word"
    if words := next((words for words in pool.listed() if not is_whole(words[0])), None):
        unnamed = _result(
            manifest, pool.graph, heard, Verdict(words, pool.spans(words), [0] * len(words), {reason: 0})
        )
    return replace(unnamed, command=None, reason=heard.problem or reason)


def _pool(manifest: Manifest, graph: Graph, readings: Mapping[Voter, Reading]) -> Pool | None:
    """A voter whose model is out of date counts unless a word that it never learned may have been said."""
    if not readings:
        return None
    fresh = {voter: own for voter, own in readings.items() if not manifest.parts[voter].stale} or readings
    pool = _weighed(manifest, graph, fresh)
    if len(fresh) == len(readings):
        return pool
    scores = pool.scores(listed := pool.listed())
    close = (words for words, score in zip(listed, scores, strict=True) if score > scores.max() - IN_DOUBT)
    said = set(chain(*close)) & _learned(manifest, fresh)
    knowing = {voter: own for voter, own in readings.items() if said <= _learned(manifest, [voter])}
    return _weighed(manifest, graph, {**fresh, **knowing})


def _learned(manifest: Manifest, voters: Iterable[Voter]) -> set[str]:
    return {word_of(name) for voter in voters for name in manifest.parts[voter].classes}


def _weighed(manifest: Manifest, graph: Graph, readings: Mapping[Voter, Reading]) -> Pool:
    sizes, weights = Counter(TABLE[voter].family for voter in readings), dict[Voter, float]()
    for voter in readings:
        family = TABLE[voter].family
        weights[voter] = WEIGHTS[family] * manifest.parts[voter].trust / sizes[family]
        if manifest.multi_speaker and family == "templates":
            weights[voter] *= STRANGER_WEIGHT
    judges = [Judge(own, weights[voter] / sum(weights.values()), graph) for voter, own in readings.items()]
    return Pool(graph, sorted(judges, key=lambda judge: -judge.weight))


def _named(manifest: Manifest, graph: Graph, sentences: Sequence[Words]) -> str | None:
    """The command of the first sentence that has one."""
    for words in sentences:
        meaning = None if is_whole(words[0]) else graph.parse(words)
        if (name := meaning.command if meaning else name_of(words[0])) in manifest.commands:
            return name
    return None


def _result(manifest: Manifest, graph: Graph, heard: Heard, verdict: Verdict, kept: float = 1.0) -> Result:
    meaning = graph.parse(verdict.words)
    assert meaning is not None
    confidence, snr_db = verdict.confidence * kept, heard.snr_db or 0.0
    reason: Reason | None = heard.problem or (
        None if meaning.command in manifest.commands else "unknown_word"
    )
    if reason:
        confidence = 0.0
    elif confidence < manifest.settings.threshold(meaning.command):
        reason = "too_noisy" if snr_db < NOISY_DB else verdict.doubt
        if confidence >= manifest.settings.usual_min_confidence:
            reason = "below_threshold"
    times = [[round(heard.offset_s + STEP_S * step, 3) for step in span] for span in verdict.spans]
    return Result(
        vocab=manifest.vocab,
        version=manifest.version,
        command=None if reason else meaning.command,
        best=meaning.command,
        confidence=round(confidence, 4),
        reason=reason,
        runner_up=_named(manifest, graph, [verdict.runner_up]) if verdict.runner_up else None,
        say_again=reason in ("incomplete", "ambiguous", "extra_speech", "below_threshold"),
        slots=meaning.slots,
        text=meaning.text,
        words=tuple(
            Word(graph.spellings[word], start_s, end_s, round(max(sure, 0.0), 4))
            for word, (start_s, end_s), sure in zip(verdict.words, times, verdict.sureness, strict=True)
        ),
        start_s=times[0][0],
        end_s=times[-1][1],
        emitted_s=heard.emitted_s and round(heard.emitted_s, 3),
        snr_db=heard.snr_db and round(heard.snr_db, 1),
        warnings=heard.warnings,
    )


def _surer(manifest: Manifest, taught: Result, typed: Result, *, has_typed: bool) -> Result:
    """Of the takes' result and the text's. The text of a recorded word never counts against its takes."""
    if taught.reason == "ignored" or (
        not has_typed and taught.best and taught.confidence >= typed.confidence
    ):
        return taught
    if (taught.best, taught.slots) == (typed.best, typed.slots) or taught.best is None:
        return taught if taught.best and taught.confidence >= typed.confidence else typed
    if not has_typed and taught.command:
        return taught
    if (
        has_typed
        and typed.command
        and not any(typed.best in part.classes for part in manifest.parts.values())
    ):
        # The takes never heard this command, so they take it for its nearest: they may stop it, but not win.
        if taught.confidence < VETO and not (taught.command and len(taught.words) > 1):
            return typed
        return _contested(typed, taught, 0.5)
    other, best = sorted((taught, typed), key=lambda result: result.confidence)
    # They cannot both be right, so each one's odds are those of being right while the other is wrong.
    both = best.confidence * other.confidence
    confidence = round((best.confidence - both) / (1 - both), 4) if both < 1 else 0.5
    if best.command is None or confidence >= manifest.settings.threshold(best.command):
        return replace(best, confidence=confidence)
    return _contested(best, other, confidence)


def _contested(best: Result, other: Result, confidence: float) -> Result:
    return replace(
        best, command=None, confidence=confidence, reason="ambiguous", runner_up=other.best, say_again=True
    )
