"""What a new take holds: speech or only noise, one utterance or several, and more than can be learned."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soxr

from sayagain import limits
from sayagain.audio.signal import RATE_HZ, STEP_S, Audio
from sayagain.audio.spectrum import STEP
from sayagain.audio.wav import to_wav
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.result import Warning
from sayagain.settings import IGNORE
from sayagain.vocabulary.bursts import Bursts, seconds
from sayagain.vocabulary.likeness import distances, outline

# Babble and a cafe's clatter swing almost this far by themselves. Speech at 6 dB SNR rises a little further.
CLEAR_RISE_DB = 14  # above the background
RISE_DB = 8.5  # or above the level that nearly half of the take stays under
TRIMMED_S = 0.95  # a shorter take may be all speech, with no background to rise above

LONG_PAUSE_S = 0.55  # longer than most pauses inside a command
INNER_PAUSE_S = 0.75  # longer than any
ALIKE = 0.7  # nine in ten repetitions are nearer each other, and nine in ten different words are further
BENEFIT = 0.1  # added to that by each of a third, fourth and fifth piece; half as much after short pauses
FEWER_PIECES = 0.8  # must be this much nearer, since pairs of repetitions agree as well as single ones
LENGTH_RATIO = 2.5  # a repetition, with its breaths and clicks, is within this factor of the median length
PAIR_RATIO = 1.25  # the same for only two pieces, whose likeness says less
WORD_S = 0.25  # no word is said faster, on average
MARGIN_STEPS = 20  # of the room, kept on each side of a repetition

LEARNED_S = 6.0  # of a command; a sentence gets a second for each word
APART_S = 1.0  # sounds further apart than this are not one utterance


class Findings(NamedTuple):
    has_speech: bool
    warnings: tuple[Warning, ...]
    repetitions: tuple[bytes, ...] = ()  # as WAV files, if it holds the command more than once
    remark: str | None = None  # for the user, after the file's name


def inspect(audio: Audio, name: str) -> Findings:
    """`name` is the command or sentence that the take is for."""
    heard = cut(audio, EndpointConfig(longest_s=limits.MAX_CLIP_S)).heard
    if heard.problem == "no_speech":
        return Findings(False, heard.warnings)
    bursts = Bursts.of(audio)
    if not stands_out(bursts):
        return Findings(False, heard.warnings)
    words = re.findall(r"[^\s_-]+", name.casefold())
    if name != IGNORE and (pieces := repetitions(bursts, words)):
        return Findings(True, heard.warnings, tuple(_as_files(audio, pieces)))
    remark, spread_s = None, seconds(bursts.whole)
    if spread_s > max(LEARNED_S, len(words)) or max(_pauses_s(bursts.spans), default=0) > APART_S:
        remark = (
            f"has sounds spread over {spread_s:.1f} s, so only a part of it may be learned: "
            f'cut it to "{name}" alone, and enroll that in its place'
        )
    return Findings(True, heard.warnings, remark=remark)


def stands_out(bursts: Bursts) -> bool:
    return bursts.sounding_s < TRIMMED_S or bursts.rise_db(15) > CLEAR_RISE_DB or bursts.rise_db(45) > RISE_DB


def repetitions(bursts: Bursts, words: Sequence[str]) -> list[slice]:
    """The steps of each, or none. The take is cut at every pause from some length on, where the pieces agree.

    Words of a sentence and halves of a halting command do not sound alike, or are too short to hold `words`.
    """
    best: list[slice] = []
    least, inner_s = np.inf, 0.0
    for pause_s in sorted(set(_pauses_s(bursts.spans))):
        if inner_s > INNER_PAUSE_S:
            break
        pieces, inner_s = _joined(bursts.spans, pause_s), pause_s  # The next round leaves this pause uncut.
        lengths_s = np.array([seconds(piece) for piece in pieces])
        usual_s, is_long = np.median(lengths_s), pause_s >= LONG_PAUSE_S
        may_be_words = len(pieces) <= len(words) and (usual_s < WORD_S * len(words) or len(set(words)) == 1)
        is_even = np.abs(np.log(lengths_s / usual_s)).max() < np.log(
            LENGTH_RATIO if len(pieces) > 2 else PAIR_RATIO
        )
        if may_be_words or not is_even or not (is_long or len(pieces) > 2):
            continue
        apart = np.median(np.diag(distances([outline(bursts.mel[piece]) for piece in pieces]), 1))
        benefit = BENEFIT * min(len(pieces) - 2, 3) * (1 if is_long else 0.5)
        if apart < min(ALIKE + benefit, FEWER_PIECES * least):
            best, least = pieces, float(apart)
    return best


def _pauses_s(spans: Sequence[slice]) -> list[float]:
    return [(after.start - before.stop) * STEP_S for before, after in pairwise(spans)]


def _joined(spans: Sequence[slice], pause_s: float) -> list[slice]:
    """Spans that a shorter pause than this parts become one."""
    pieces = [spans[0]]
    for span, before_s in zip(spans[1:], _pauses_s(spans), strict=True):
        pieces.append(span if before_s >= pause_s else slice(pieces.pop().start, span.stop))
    return pieces


def _as_files(audio: Audio, pieces: Sequence[slice]) -> Iterator[bytes]:
    """At a rate that tells the take's bandwidth. A noise reference becomes channel 1."""
    middles = [
        0,
        *((before.stop + after.start) // 2 for before, after in pairwise(pieces)),
        len(audio.samples),
    ]
    rate_hz = 2 * audio.bandwidth_hz
    for piece, (earliest, latest) in zip(pieces, pairwise(middles), strict=True):
        first, last = max(earliest, piece.start - MARGIN_STEPS), min(latest, piece.stop + MARGIN_STEPS)
        part = audio.part(slice(first * STEP, last * STEP))
        samples = part.samples if part.reference is None else np.stack([part.samples, part.reference], axis=1)
        yield to_wav(samples if rate_hz == RATE_HZ else soxr.resample(samples, RATE_HZ, rate_hz), rate_hz)
