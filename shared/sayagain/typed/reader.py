"""From an utterance to the sentences that it may be, and the odds that it is any of them."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, log_softmax

from sayagain.arrays import Arrays, Floats
from sayagain.audio.signal import RATE_HZ, STEP_S
from sayagain.audio.spectrum import STEP
from sayagain.calibration.features import quietness
from sayagain.endpoint.utterance import Utterance
from sayagain.pretrained import shelf
from sayagain.pretrained.transcriber import Transcriber
from sayagain.sentences.reading import Hypothesis, Reading
from sayagain.typed.languages import Evidence, listening
from sayagain.typed.lexicon import Lexicon, Parse, Spellings, Tokens
from sayagain.typed.prior import Prior
from sayagain.typed.search import Beam, Writing, search
from sayagain.typed.spelling import SEPARATORS

LEVEL = 0.05  # the root mean square to which speech is brought
DITHER = 0.01  # of that level: in digital silence, a model hears no speech at all
TAIL_S = 0.3
LONGEST_S = 29  # Neither model hears more than 30 s, and what it missed might be a "no".
LOUD = 0.35  # of the speech's amplitude: a sound that may be another word
MARGIN_STEPS = (25, 40)  # before and after all such sounds: last words are often faint
MOST_HYPOTHESES = 8
MOST_RIVAL_TOKENS = 150  # thirty words, or a few long sentences: the prior of each may cost a pass
SHARPNESS = 1.5  # of the contest between sentences: both models are right more often than they think
LONG_WORDS = 4  # a beam loses its way only in a sentence of about so many
SURE_ODDS = 2.5
WORD_TOKENS = 6  # in a long word

_HISS = np.random.default_rng(0).normal(0, LEVEL * DITHER, RATE_HZ).astype(np.float32)


class Candidate(NamedTuple):
    score: float  # in the contest between sentences
    log_prob: float
    prior: float
    writing: Writing  # the likeliest
    parse: Parse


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
        """A long sentence that is in doubt is heard again: all of the cut, with a wider beam."""
        reading = self._reading(utterance, _spoken(utterance), self._listening.beam)
        is_long = bool(reading.hypotheses) and len(reading.hypotheses[0].words) >= LONG_WORDS
        if is_long and (beam := self._listening.second_beam) and (reading.odds or 0) < SURE_ODDS:
            again = self._reading(utterance, slice(0, len(utterance.samples) // STEP), beam)
            return again if again.hypotheses else reading
        return reading

    def _reading(self, utterance: Utterance, heard: slice, beam: Beam) -> Reading:
        candidates, broken = self._candidates(utterance, heard, beam)
        if not candidates:
            return Reading(())
        evidence = _evidence(candidates[0], self._model.tokens.texts, utterance.heard.snr_db)
        odds = float(np.dot(self._listening.weights, evidence))
        shares = log_softmax([SHARPNESS * one.score for one in candidates]) + log_expit(odds)
        hypotheses = tuple(
            Hypothesis(one.parse.words, float(share), self._spans(utterance, heard, one))
            for one, share in zip(candidates[:MOST_HYPOTHESES], shares, strict=False)
        )
        lead = max(broken - candidates[0].log_prob, -1e3)
        return Reading(hypotheses, broken=hypotheses[0].score + lead, odds=odds)

    def _candidates(self, utterance: Utterance, heard: slice, beam: Beam) -> tuple[list[Candidate], float]:
        """The best first; and the log-probability that the speech is a sentence that broke off."""
        model, lexicon, listening = self._model, self._lexicon, self._listening
        samples = utterance.samples[heard.start * STEP : heard.stop * STEP] * (LEVEL / utterance.level**0.5)
        if len(samples) > LONGEST_S * RATE_HZ:
            return [], -np.inf
        tree = model.tree(model.encode(self._padded(samples)))
        writings, broken = search(tree, lexicon, self._prompt, model.end, beam)
        ways: dict[tuple[str, ...], list[tuple[Writing, Parse]]] = {}
        for writing in writings:
            if sum(len(own[0][0].steps) for own in ways.values()) > MOST_RIVAL_TOKENS:
                break
            for parse in lexicon.parses(writing.text):
                ways.setdefault(parse.words, []).append((writing, parse))
        priors = self._priors(ways) if listening.prior_weight else [0.0] * len(ways)
        candidates = []
        for own, prior in zip(ways.values(), priors, strict=True):
            writing, parse = own[0]
            log_prob = float(np.logaddexp.reduce([one.score for one, _ in own]))
            reward = beam.reward * len(writing.text.translate(None, SEPARATORS))
            score = log_prob + reward - listening.prior_weight * prior
            candidates.append(Candidate(score, log_prob, prior, writing, parse))
        return sorted(candidates, key=lambda candidate: -candidate.score), broken

    def _priors(self, ways: Mapping[tuple[str, ...], Sequence[tuple[Writing, Parse]]]) -> list[float]:
        """Of each sentence, however it is written. That of an odd writing alone would flatter it."""
        strings = [
            {
                *((*plain, self._model.end) for plain in self._lexicon.plainly(words)),
                tuple(step.token for step in own[0][0].steps),
            }
            for words, own in ways.items()
        ]
        known = self._prior(sorted(set().union(*strings)))
        return [float(np.logaddexp.reduce([known[string] for string in sorted(own)])) for own in strings]

    def _padded(self, samples: Floats) -> Floats:
        lead = round(self._listening.lead_s * RATE_HZ)
        length_s = np.clip((lead + len(samples)) / RATE_HZ + TAIL_S, self._listening.shortest_s, None)
        padded = np.resize(_HISS, round(length_s * RATE_HZ))
        padded[lead : lead + len(samples)] += samples
        return padded

    def _spans(self, utterance: Utterance, heard: slice, candidate: Candidate) -> tuple[tuple[int, int], ...]:
        """A word ends halfway between where the model looked for its last token and for the next one."""
        writing, parse, (first, last) = candidate.writing, candidate.parse, _speech(utterance)
        texts = [self._model.tokens.texts[step.token] for step in writing.steps[:-1]]
        spoken = [index for index, text in enumerate(texts) if text.strip(SEPARATORS)]
        rows = _in_order([writing.steps[index].looks for index in spoken])
        steps = heard.start + (rows * self._model.row_s - self._listening.lead_s) / STEP_S
        ends = np.array(list(accumulate(map(len, texts))))[spoken]
        between = np.r_[first, (steps[:-1] + steps[1:]) / 2, last].clip(first, last)
        edges = np.interp([0, *parse.ends], np.r_[0, ends], between).round().astype(int)
        edges[-1] = last
        return tuple(pairwise(edges.tolist()))


def _speech(utterance: Utterance) -> tuple[int, int]:
    """The steps in which the endpoint stage heard speech."""
    heard = utterance.heard
    start, end = (round(((at or 0) - heard.offset_s) / STEP_S) for at in (heard.start_s, heard.end_s))
    return start, end


def _spoken(utterance: Utterance) -> slice:
    """The steps that are worth hearing. The rest of a generous cut costs time, and invites invention."""
    loud = [*_speech(utterance), *np.flatnonzero(utterance.heard.amplitudes > LOUD)]
    return slice(max(0, min(loud) - MARGIN_STEPS[0]), max(loud) + MARGIN_STEPS[1])


def _evidence(candidate: Candidate, texts: Mapping[int, bytes], snr_db: float | None) -> Evidence:
    steps = candidate.writing.steps
    spoken = [index for index, step in enumerate(steps[:-1]) if texts[step.token].strip(SEPARATORS)]
    regrets, n_tokens = [step.regret for step in steps], len(spoken) + 1
    # In a long sentence the other words make up for a wrong one, and vouch for a faint one.
    lone = min(1, WORD_TOKENS / n_tokens) ** 2
    return Evidence(
        bias=1.0,
        fit=candidate.log_prob / n_tokens**0.5,
        shortness=1 / n_tokens,
        worst=min(regrets[: spoken[-1] + 1]),
        ending=sum(regrets[spoken[-1] + 1 :]),
        gain=(candidate.log_prob - candidate.prior) * lone,
        noise=(1 - quietness(snr_db)) * lone,
    )


def _in_order(looks: Sequence[Floats]) -> Floats:
    """A row for each token, never an earlier one than the last token's, with the most attention in all."""
    totals = list(
        accumulate(np.log(np.add(looks, 1e-6)), lambda before, own: np.maximum.accumulate(before) + own)
    )
    rows = accumulate(reversed(totals), lambda row, own: int(own[: row + 1].argmax()), initial=len(looks[0]))
    return np.array(list(rows)[:0:-1], float)
