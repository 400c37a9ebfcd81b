"""From an utterance to the sentences that it may be, and the odds that it is any of them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax

from sayagain.arrays import Arrays, Floats
from sayagain.audio.signal import RATE_HZ, STEP_S
from sayagain.endpoint.utterance import Utterance
from sayagain.pretrained import shelf
from sayagain.pretrained.transcriber import Transcriber
from sayagain.sentences.reading import Hypothesis, Reading
from sayagain.typed.languages import Evidence, listening
from sayagain.typed.lexicon import Lexicon, Parse, Spellings, Tokens
from sayagain.typed.prior import Prior
from sayagain.typed.search import Writing, search

LEVEL = 0.05  # the root mean square to which speech is brought
DITHER = 0.01  # of that level: in digital silence, a model hears no speech at all
TAIL_S = 0.3
MOST_HYPOTHESES = 8

_HISS = np.random.default_rng(0).normal(0, LEVEL * DITHER, RATE_HZ).astype(np.float32)


class Candidate(NamedTuple):
    score: float
    prior: float
    writing: Writing


class _Model(Transcriber):
    """With its tokens folded once, for all the vocabularies that use it."""

    def __init__(self, weights: Arrays) -> None:
        super().__init__(weights)
        self.tokens = Tokens(self.texts)


class TextReader:
    def __init__(self, key: str, language: str, spellings: Spellings) -> None:
        self._weights, self._listening = shelf.load(key), listening(language)
        self._model = self._weights.network(_Model)
        self._lexicon, self._prompt = Lexicon(spellings, self._model.tokens), self._model.prompt(language)
        self._prior = Prior(self._model, self._prompt, self._padded(np.zeros(0, np.float32)))

    def read(self, utterance: Utterance) -> Reading:
        candidates, broken = self.candidates(utterance)
        if not candidates:
            return Reading(())
        odds = float(np.dot(self._listening.weights, evidence(candidates[0])))
        shares = log_softmax([self._listening.sharpness * one.score for one in candidates]) + log_expit(odds)
        hypotheses = []
        for (_, _, writing), share in zip(candidates[:MOST_HYPOTHESES], shares, strict=False):
            parses = self._lexicon.parses(writing.text)
            for parse in parses:
                spans = self._spans(utterance, writing, parse)
                hypotheses.append(Hypothesis(parse.words, float(share - np.log(len(parses))), spans))
        lead = max(broken - candidates[0].writing.score, -1e3)
        return Reading(tuple(hypotheses), broken=hypotheses[0].score + lead, odds=odds)

    def candidates(self, utterance: Utterance) -> tuple[list[Candidate], float]:
        """The best first; and the log-probability that the speech is a sentence that broke off."""
        model, weight = self._model, self._listening.prior_weight
        tree = model.tree(model.encode(self._padded(utterance.samples * (LEVEL / utterance.level**0.5))))
        writings, broken = search(tree, self._lexicon, self._prompt, model.end, self._listening.beam)
        strings = [tuple(step.token for step in writing.steps) for writing in writings]
        priors = self._prior(strings) if weight else [0.0] * len(strings)
        found = [Candidate(w.score - weight * p, p, w) for w, p in zip(writings, priors, strict=True)]
        return sorted(found, key=lambda candidate: -candidate.score), broken

    def _padded(self, samples: Floats) -> Floats:
        lead = round(self._listening.lead_s * RATE_HZ)
        length_s = np.clip((lead + len(samples)) / RATE_HZ + TAIL_S, self._listening.shortest_s, None)
        padded = np.resize(_HISS, round(length_s * RATE_HZ))
        padded[lead : lead + len(samples)] += samples
        return padded

    def _spans(self, utterance: Utterance, writing: Writing, parse: Parse) -> tuple[tuple[int, int], ...]:
        """A word ends halfway between where the model looked for its last token and for the next one."""
        heard, texts = utterance.heard, [self._model.tokens.texts[s.token] for s in writing.steps[:-1]]
        first, last = (((at or 0) - heard.offset_s) / STEP_S for at in (heard.start_s, heard.end_s))
        spoken = [index for index, text in enumerate(texts) if text.strip(b" .,")]
        rows = _in_order([writing.steps[index].looks for index in spoken])
        steps = (rows * self._model.row_s - self._listening.lead_s) / STEP_S
        ends = np.array(list(accumulate(map(len, texts))))[spoken]
        between = np.r_[first, (steps[:-1] + steps[1:]) / 2, last].clip(first, last)
        edges = np.interp([0, *parse.ends], np.r_[0, ends], between).round().astype(int)
        edges[-1] = round(last)
        return tuple(pairwise(edges.tolist()))


def evidence(candidate: Candidate) -> Evidence:
    *regrets, ending = (step.regret for step in candidate.writing.steps)
    gain = (candidate.writing.score - candidate.prior) / (len(regrets) + 1)
    return Evidence(1.0, gain, float(np.mean(regrets)), min(regrets), ending)


def _in_order(looks: Sequence[Floats]) -> Floats:
    """A row for each token, never an earlier one than the last token's, with the most attention in all."""
    totals = list(accumulate(np.log(looks), lambda before, own: np.maximum.accumulate(before) + own))
    rows = accumulate(reversed(totals), lambda row, own: int(own[: row + 1].argmax()), initial=len(looks[0]))
    return np.array(list(rows)[:0:-1], float)
