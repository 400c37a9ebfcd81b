"""A beam search through a model's tokens, held to those that spell a sentence of the grammar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from sayagain.arrays import Floats
from sayagain.pretrained.decoder import ROOT, Tree
from sayagain.typed.lexicon import Lexicon, State
from sayagain.typed.spelling import SEPARATORS

MOST_SILENT = 2  # tokens in a row that spell nothing, such as a comma and a space
MOST_TOKENS = 440  # Whisper's decoder has 448 positions.
HOPELESS = -40.0  # of regret: the speech is no sentence, and any one will do to name as the best
# Against a writing's place in the beam, for each split inside a word. A model that is refused what it heard
# would otherwise fill the beam with words spelled out in pieces.
SPLIT_PENALTY = 4.0


class Beam(NamedTuple):
    depth: float  # in log-probability below the best
    width: int
    # Once so many tokens have been tried, the beam narrows, which keeps a long sentence within its deadline.
    budget: int
    narrow: int
    reward: float = 0.0  # for each letter: without it, a sentence ends before its faint last words


class Step(NamedTuple):
    token: int
    log_prob: float
    regret: float  # its log-probability less that of the model's own choice
    looks: Floats  # (n_rows,) where in the audio the model found it


@dataclass(frozen=True, slots=True)
class Writing:
    score: float  # the log-probability of its text, in all the ways of writing it that were tried
    state: State
    parent: int  # the node of the tree that its last token follows
    steps: tuple[Step, ...] = ()
    text: bytes = b""
    bonus: float = 0.0
    n_silent: int = 0

    @property
    def rank(self) -> float:
        return self.score + self.bonus


class Found(NamedTuple):
    writings: list[Writing]  # of whole sentences, the best first; the last step of each is the end
    broken: float  # the log-probability of the likeliest start of a sentence that lacks its end


def search(tree: Tree, lexicon: Lexicon, prompt: Sequence[int], end: int, beam: Beam) -> Found:
    log_probs, looks = (rows[-1:] for rows in tree.grow(prompt, range(ROOT, len(prompt) - 1)))
    # The endpoint stage heard speech, though a model may doubt that there is any in so short a clip.
    log_probs = log_softmax(np.where(np.arange(log_probs.shape[1]) == end, -np.inf, log_probs), axis=1)
    active, ended, broken = [Writing(0.0, lexicon.START, ROOT)], dict[bytes, Writing](), -np.inf
    while True:
        longer: dict[bytes, Writing] = {}
        hopeless = sum(step.regret for step in active[0].steps) < HOPELESS
        width = 1 if hopeless else beam.width if len(tree) < beam.budget else beam.narrow
        rows = zip(active, log_probs, looks.copy(), strict=True)
        for node, (writing, row, look) in enumerate(rows, len(tree) - len(active)):
            ending = Step(end, float(row[end]), float(row[end] - row.max()), look)
            if lexicon.is_final(writing.state):
                whole = replace(
                    writing, score=writing.score + ending.log_prob, steps=(*writing.steps, ending)
                )
                _merge(ended, _alike(writing.text).strip(SEPARATORS), whole)
            elif lexicon.is_between_words(writing.state):
                broken = max(broken, writing.score + ending.log_prob)
            for one in islice(_continued(writing, node, row, look, lexicon, beam.reward), 3 * width):
                _merge(longer, _alike(one.text), one)
        ranked = sorted(longer.values(), key=lambda writing: -writing.rank)[:width]
        best = max((writing.rank for writing in (*ranked[:1], *ended.values())), default=0.0)
        active = [writing for writing in ranked if writing.rank > best - beam.depth]
        if not active or len(active[0].steps) > MOST_TOKENS or (hopeless and ended):
            return Found(sorted(ended.values(), key=lambda writing: -writing.rank), broken)
        log_probs, looks = tree.grow([w.steps[-1].token for w in active], [w.parent for w in active])


def _continued(
    writing: Writing, node: int, log_probs: Floats, looks: Floats, lexicon: Lexicon, reward: float
) -> Iterator[Writing]:
    """By one more token, the likeliest first."""
    tokens, states = lexicon.following(writing.state)
    allowed, most = log_probs[tokens], float(log_probs.max())
    in_word = all(place.rest for place in writing.state)
    for index in np.argsort(-allowed, kind="stable"):
        step = Step(int(tokens[index]), float(allowed[index]), float(allowed[index]) - most, looks)
        text = lexicon.tokens.texts[step.token]
        letters = text.translate(None, SEPARATORS)
        n_silent = 0 if letters else writing.n_silent + 1
        if n_silent <= MOST_SILENT:
            splits = in_word and text[:1] in SEPARATORS and text != b""
            bonus = writing.bonus + reward * len(letters) - SPLIT_PENALTY * splits
            steps, score = (*writing.steps, step), writing.score + step.log_prob
            yield Writing(score, states[index], node, steps, writing.text + text, bonus, n_silent)


def _alike(text: bytes) -> bytes:
    """The same for texts that differ only in the punctuation between their words."""
    return text.replace(b". ", b" ").replace(b", ", b" ").replace(b"  ", b" ").lstrip(SEPARATORS)


def _merge(writings: dict[bytes, Writing], key: bytes, new: Writing) -> None:
    """Writings of one text share their probability, and go on as the likelier of them would."""
    if (old := writings.get(key)) is not None:
        new = replace(new if new.score > old.score else old, score=float(np.logaddexp(new.score, old.score)))
    writings[key] = new
