"""From scores to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import Heard
from sayagain.errors import SayagainError
from sayagain.model import Manifest, is_ignored
from sayagain.result import Reason, Result, Word
from sayagain.sentences.decision import decide_sentence
from sayagain.sentences.lexicon import grammar_of
from sayagain.settings import VOTERS, Voter
from sayagain.vote.confidence import Belief, belief
from sayagain.vote.fusion import Tally, fuse, votes
from sayagain.voters.base import Scores

NOISY_DB = 3.0  # below this SNR, doubt is put down to the noise
CLOSE_SHARE = 0.95  # with less of the vote, a word that fits well is too close to another
WORTH_ASKING = 0.2  # a rejected word that is this likely to have been a command is worth a "say again"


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
    """Voters that were asked and gave no scores are reported as missing, and the others decide alone."""
    if (graph := grammar_of(manifest)) is not None:
        return decide_sentence(manifest, graph, heard, scores, asked, _decide_whole)
    return _decide_whole(manifest, heard, scores, asked)


def _decide_whole(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], asked: Sequence[Voter]
) -> Result:
    named = votes(manifest, scores)
    result = Result(
        vocab=manifest.vocab,
        version=manifest.version,
        reason=heard.problem or "no_speech",
        start_s=_rounded(heard.start_s, 3),
        end_s=_rounded(heard.end_s, 3),
        emitted_s=_rounded(heard.emitted_s, 3),
        snr_db=_rounded(heard.snr_db, 1),
        votes=named,
        missing=()
        if heard.problem and not scores
        else tuple(voter for voter in asked if voter not in scores),
        warnings=heard.warnings,
    )
    if not named:
        return result
    tally = fuse(manifest, scores, list(named), heard.snr_db)
    sure, reason, say_again = _verdict(manifest, heard, scores, tally)
    start_s, end_s = result.start_s or 0.0, result.end_s or 0.0
    if tally.word:
        start_s, end_s = (round(heard.offset_s + STEP_S * step, 3) for step in tally.word)
    times_s = [start_s, end_s, *((result.start_s or 0.0, result.end_s or 0.0) if reason else ())]
    if reason == "extra_speech":  # Another voter may have found the other word, which must not vanish.
        steps = (step for own in scores.values() for step in own.word or ())
        times_s += [round(heard.offset_s + STEP_S * step, 3) for step in steps]
    return structs.replace(
        result,
        command=None if reason else tally.best,
        best=tally.best,
        confidence=round(sure.right * sure.alone, 4),
        reason=reason,
        runner_up=tally.runner_up,
        say_again=say_again,
        text=tally.best,
        words=(Word(tally.best, start_s, end_s, round(sure.right, 4)),),
        start_s=min(times_s),
        end_s=max(times_s),
    )


def _verdict(
    manifest: Manifest, heard: Heard, scores: Mapping[Voter, Scores], tally: Tally
) -> tuple[Belief, Reason | None, bool]:
    """The belief, the reason to reject, and whether to ask the user to say it again."""
    if heard.problem or tally.winner != tally.best:
        return (
            Belief(0, 1),
            heard.problem or ("ignored" if is_ignored(tally.winner) else "unknown_word"),
            False,
        )
    sure, settings = belief(manifest, heard, scores, tally), manifest.settings
    confidence = sure.right * sure.alone
    if confidence >= settings.threshold(tally.best):
        return sure, None, False
    if confidence >= settings.usual_min_confidence:
        return sure, "below_threshold", True
    # Two commands in a row, or one that is nearly another, fit well and lead by little.
    unrivalled = replace(tally, share=1.0, leads=dict.fromkeys(tally.leads, 1.0))
    fits = belief(manifest, heard, scores, unrivalled).right >= 0.5
    if sure.alone < 0.5 and (fits or sure.right >= 0.5):
        return sure, "extra_speech", sure.right >= 0.8
    if (heard.snr_db or 0) < NOISY_DB:
        return sure, "too_noisy", confidence >= WORTH_ASKING
    if fits and tally.runner_up and tally.share < CLOSE_SHARE:
        return sure, "ambiguous", True
    return sure, "extra_speech" if sure.alone < sure.right else "unknown_word", confidence >= WORTH_ASKING


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
