"""A beam search through a model's tokens, held to those that spell a sentence of the grammar."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from sayagain.arrays import Floats
from sayagain.pretrained.decoder import ROOT, Tree
from sayagain.typed.lexicon import Lexicon, State
from sayagain.typed.spelling import SEPARATORS

MOST_SILENT = 3  # tokens in a row that spell nothing: a comma, a space, a quotation mark
MOST_TOKENS = 440  # Whisper's decoder has 448 positions.
HOPELESS = -45.0  # of regret: the speech is no sentence, and any one will do to name as the best


class Beam(NamedTuple):
    depth: float  # in log-probability below the best
    width: int
    # Once so many tokens have been tried, the beam narrows, which keeps a long sentence within its deadline.
    budget: int
    narrow: int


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
    n_silent: int = 0

    @property
    def regret(self) -> float:
        return sum(step.regret for step in self.steps)


class Found(NamedTuple):
    writings: list[Writing]  # of whole sentences, the likeliest first; the last step of each is the end
    broken: float  # the log-probability of the likeliest start of a sentence that lacks its end


def search(tree: Tree, lexicon: Lexicon, prompt: Sequence[int], end: int, beam: Beam) -> Found:
    log_probs, looks = (rows[-1:] for rows in tree.grow(prompt, range(ROOT, len(prompt) - 1)))
    # The endpoint stage heard speech, though a model may doubt that there is any in so short a clip.
    log_probs = log_softmax(np.where(np.arange(log_probs.shape[1]) == end, -np.inf, log_probs), axis=1)
    active, ended, broken = [Writing(0.0, lexicon.START, ROOT)], dict[bytes, Writing](), -np.inf
    while True:
        longer: dict[bytes, Writing] = {}
        hopeless = active[0].regret < HOPELESS
        width = 1 if hopeless else beam.width if len(tree) < beam.budget else beam.narrow
        rows = zip(active, log_probs, log_probs.max(axis=1).tolist(), looks.copy(), strict=True)
        for node, (writing, row, most, look) in enumerate(rows, len(tree) - len(active)):
            if lexicon.is_final(writing.state):
                step = Step(end, float(row[end]), float(row[end]) - most, look)
                whole = replace(writing, score=writing.score + step.log_prob, steps=(*writing.steps, step))
                _merge(ended, writing.text.strip(SEPARATORS), whole)
            elif lexicon.is_between_words(writing.state):
                broken = max(broken, writing.score + float(row[end]))
            tokens, states = lexicon.following(writing.state)
            allowed, room = row[tokens], 2 * width
            for index in np.argsort(-allowed, kind="stable"):
                step = Step(int(tokens[index]), float(allowed[index]), float(allowed[index]) - most, look)
                text = lexicon.tokens.texts[step.token]
                n_silent = 0 if text.strip(SEPARATORS) else writing.n_silent + 1
                if n_silent <= MOST_SILENT:
                    score, steps, text = (
                        writing.score + step.log_prob,
                        (*writing.steps, step),
                        writing.text + text,
                    )
                    _merge(longer, _alike(text), Writing(score, states[index], node, steps, text, n_silent))
                    if not (room := room - 1):
                        break
        ranked = sorted(longer.values(), key=lambda writing: -writing.score)[:width]
        best = max((writing.score for writing in (*ranked[:1], *ended.values())), default=0.0)
        active = [writing for writing in ranked if writing.score > best - beam.depth]
        if not active or len(active[0].steps) > MOST_TOKENS or (hopeless and ended):
            return Found(sorted(ended.values(), key=lambda writing: -writing.score), broken)
        log_probs, looks = tree.grow([w.steps[-1].token for w in active], [w.parent for w in active])


def _alike(text: bytes) -> bytes:
    """The same for texts that differ only in their kinds of separator, if no numeral holds one."""
    return b" ".join(text.replace(b". ", b" ").replace(b", ", b" ").split(b" ")).lstrip(SEPARATORS)


def _merge(writings: dict[bytes, Writing], key: bytes, new: Writing) -> None:
    """Writings of one text share their probability, and go on as the likelier of them would."""
    if (old := writings.get(key)) is not None:
        new = replace(new if new.score > old.score else old, score=float(np.logaddexp(new.score, old.score)))
    writings[key] = new
