"""The likeliest sentence: as the takes have it, and as the text of the words that have none has it."""

import math
from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np

from sayagain.endpoint.utterance import Heard
from sayagain.grammar import Graph
from sayagain.sentences.lexicon import is_whole
from sayagain.sentences.pooling import Pool, Words
from sayagain.sentences.reading import Hypothesis, Reading
from sayagain.sentences.trust import Verdict, contested, logistic, passed, sharpness

NEGLIGIBLE = 1e-4  # a sentence with a smaller share is not worth parsing


def from_takes(pool: Pool, recorded: Collection[str], heard: Heard) -> Verdict | None:
    """The best whole command or sentence of recorded words. None if no voter lists one."""
    sentences = [words for words in pool.listed() if is_whole(words[0]) or all(w in recorded for w in words)]
    if not sentences:
        return None
    scores = pool.scores(sentences)
    spans = pool.spans(best := sentences[scores.argmax()])
    shares = _shares(dict(zip(sentences, sharpness(spans) * scores, strict=True)))
    meant, sureness, runner_up = _contest(pool.graph, shares)
    known = [logistic(fit) for fit in pool.fits(best)]
    checks = passed(pool.gaps(best), known, spans, heard)
    checks["ambiguous"] = meant
    return Verdict(best, spans, np.multiply(sureness, known).tolist(), checks, runner_up)


def from_text(graph: Graph, reading: Reading, pool: Pool | None, recorded: Collection[str]) -> Verdict:
    """The text voter's best sentence. If it mixes typed and recorded words, the takes choose the latter."""
    top = reading.hypotheses[0]
    scores: dict[Words, float] = {}
    for hypothesis in reading.hypotheses:
        mixed = pool and 0 < sum(word in recorded for word in hypothesis.words) < len(hypothesis.words)
        ways = _retaken(pool, hypothesis, recorded) if pool and mixed else {hypothesis.words: 1.0}
        for words, share in ways.items():
            score = hypothesis.score + math.log(share + 1e-30)
            scores[words] = float(np.logaddexp(scores.get(words, -np.inf), score))
    shares = _shares(scores)
    best = next(iter(shares))
    meant, sureness, runner_up = _contest(graph, shares)
    alike = next((one for one in reading.hypotheses if len(one.words) == len(best)), None)
    first, last = top.spans[0][0], top.spans[-1][1]
    edges = np.linspace(first, last, len(best) + 1).round().astype(int).tolist()
    spans = alike.spans if alike else tuple(pairwise(edges))
    sentence = logistic(reading.odds or 0.0)
    broke = reading.broken is not None and reading.broken > top.score
    return Verdict(
        best,
        spans,
        [sure * sentence for sure in sureness],
        {"incomplete" if broke else "unknown_word": sentence, "ambiguous": meant},
        runner_up,
    )


def _retaken(pool: Pool, hypothesis: Hypothesis, recorded: Collection[str]) -> dict[Words, float]:
    """The sentences that hold the hypothesis's typed words, in order, each with its share by the takes."""
    typed = [word for word in hypothesis.words if word not in recorded]
    heard: dict[Words, Words] = {}
    for words in pool.listed():
        if not is_whole(words[0]) and sum(word not in recorded for word in words) == len(typed):
            fillers = iter(typed)
            filled = tuple(word if word in recorded else next(fillers) for word in words)
            if pool.graph.walk(filled) in pool.graph.finals:
                heard.setdefault(filled, words)
    return _shares(dict(zip(heard, pool.scores(heard.values()), strict=True))) or {hypothesis.words: 1.0}


def _shares(scores: Mapping[Words, float]) -> dict[Words, float]:
    """Log-odds to probabilities, the greatest first."""
    total = np.logaddexp.reduce(list(scores.values()))
    return {words: math.exp(scores[words] - total) for words in sorted(scores, key=lambda w: -scores[w])}


def _contest(graph: Graph, shares: Mapping[Words, float]) -> tuple[float, list[float], Words | None]:
    """The share of the first sentence's meaning and of each of its words, and another command's best."""

    def sense(words: Words) -> tuple[str, dict[str, str]]:
        meaning = None if is_whole(words[0]) else graph.parse(words)
        return (meaning.command, meaning.slots) if meaning else (words[0], {})

    best, *rivals = shares
    meant, sureness, runner_up, own = 1.0, [1.0] * len(best), None, sense(best)
    for rival in rivals:
        if shares[rival] < NEGLIGIBLE and (runner_up or len(graph.intents) == 1):
            break
        other = sense(rival)
        meant -= shares[rival] * (other != own)
        runner_up = runner_up or (rival if other[0] != own[0] else None)
        for place in contested(best, rival):
            sureness[place] -= shares[rival]
    return meant, sureness, runner_up
