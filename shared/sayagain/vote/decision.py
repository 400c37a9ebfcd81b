"""From scores to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import Heard
from sayagain.errors import SayagainError
from sayagain.model import Manifest, is_ignored
from sayagain.result import Reason, Result
from sayagain.sentences.decision import decide_sentence
from sayagain.sentences.lexicon import grammar_of
from sayagain.settings import VOTERS, Voter
from sayagain.vote.confidence import probability_right
from sayagain.vote.fusion import fuse
from sayagain.voters.base import Scores

NOISY_DB = 3.0  # below this SNR, doubt is put down to the noise
CLOSE_SHARE = 0.95  # with less of the vote, a word that fits well is too close to another


def choose_voters(manifest: Manifest, voters: Sequence[str] | None) -> tuple[Voter, ...]:
    """The voters to ask: those named, or all that the model has."""
    for name in voters or ():
        if name not in VOTERS:
            raise SayagainError(
                "unknown_voter", f"there is no voter {name!r}: choose from {', '.join(VOTERS)}"
            )
        if name not in manifest.parts:
            why = "is still being trained" if name in manifest.settings.voters else "is not in its settings"
            raise SayagainError("not_trained", f'the {name} voter of "{manifest.vocab}" {why}')
    return tuple(voter for voter in VOTERS if voter in (voters or manifest.parts))


def decide(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], asked: Sequence[Voter]
) -> Result:
    """Voters that were asked and gave no scores are reported as missing, and count against accepting."""
    if (graph := grammar_of(manifest)) is not None:
        return decide_sentence(manifest, graph, heard, scores, asked, _decide_whole)
    return _decide_whole(manifest, heard, scores, asked)


def _decide_whole(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], asked: Sequence[Voter]
) -> Result:
    missing = tuple(voter for voter in asked if voter not in scores)
    tally = fuse(manifest, scores, heard.snr_db or 0.0)
    command = best = runner_up = None
    confidence, start_s, end_s = 0.0, heard.start_s, heard.end_s
    reason: Reason | None = heard.problem or "no_speech"
    if tally is not None:
        best, runner_up = tally.best, tally.runner_up
        right = probability_right(manifest, heard, scores, tally, missing)
        confidence = 0.0 if heard.problem or tally.winner != best else right
        needed = manifest.settings.command_min_confidence.get(best, manifest.settings.min_confidence)
        if heard.problem:
            reason = heard.problem
        elif tally.winner != best:
            reason = "ignored" if is_ignored(tally.winner) else "unknown_word"
        elif confidence >= needed:
            command, reason = best, None
            if tally.word:
                start_s, end_s = (heard.offset_s + STEP_S * step for step in tally.word)
        elif (heard.snr_db or 0) < NOISY_DB:
            reason = "too_noisy"
        else:
            unrivalled = replace(tally, share=1.0, margins=dict.fromkeys(tally.margins, 1.0))
            close = runner_up and tally.share < CLOSE_SHARE
            fits = close and probability_right(manifest, heard, scores, unrivalled, ()) >= 0.5
            reason = "ambiguous" if fits else "unknown_word"
    return Result(
        vocab=manifest.vocab,
        version=manifest.version,
        command=command,
        best=best,
        confidence=round(confidence, 4),
        reason=reason,
        runner_up=runner_up,
        start_s=_rounded(start_s, 3),
        end_s=_rounded(end_s, 3),
        emitted_s=_rounded(heard.emitted_s, 3),
        snr_db=_rounded(heard.snr_db, 1),
        votes={} if tally is None else tally.votes,
        missing=() if heard.problem and not scores else missing,
        warnings=heard.warnings,
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
