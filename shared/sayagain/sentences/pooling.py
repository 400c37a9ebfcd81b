"""Several voters' readings, weighed into one probability for each sentence that any of them lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from sayagain.arrays import Floats
from sayagain.grammar import Graph
from sayagain.sentences.lexicon import is_whole
from sayagain.sentences.reading import Reading

type Words = tuple[str, ...]
type Spans = tuple[tuple[int, int], ...]
type Choice = tuple[int, str]  # a node, and the word that is taken from it: none, to end there


def choices(graph: Graph, words: Words) -> list[Choice]:
    if is_whole(words[0]):
        return [(0, words[0])]
    path, node = [], 0
    for word in words:
        path.append((node, word))
        node = graph.arcs[node][word]
    return [*path, (node, "")]


class Judge:
    """A voter's view of any sentence, listed or not.

    Its list holds the best sentence through each of its likeliest choices. Another sentence is pieced
    together from as few of those as will cover it, and falls behind the best by the sum of what they do.
    """

    def __init__(self, reading: Reading, weight: float, graph: Graph) -> None:
        self.reading, self.weight = reading, weight
        self._paths = [choices(graph, hypothesis.words) for hypothesis in reading.hypotheses]
        self._ranks: dict[Choice, int] = {}
        for rank, path in reversed(list(enumerate(self._paths))):
            self._ranks.update(dict.fromkeys(path, rank))

    def score(self, path: Sequence[Choice]) -> float:
        hypotheses, left = self.reading.hypotheses, set(path)
        best = score = hypotheses[0].score
        if unlisted := left - self._ranks.keys():
            score, left = hypotheses[-1].score, left - unlisted
        while left and (rank := max(map(self._ranks.__getitem__, left))):
            score += hypotheses[rank].score - best
            left.difference_update(self._paths[rank])
        return score

    def fit(self, choice: Choice) -> float | None:
        """Of this word, in the best hypothesis that makes this choice."""
        if (rank := self._ranks.get(choice)) is None:
            return None
        return self.reading.hypotheses[rank].fits[self._paths[rank].index(choice)]


class Gaps(NamedTuple):
    """How much better than one sentence something else explains the speech, in log-odds."""

    broken: float
    free: float
    more_words: float  # that the best words in any order have than the sentence


@dataclass(frozen=True)
class Pool:
    graph: Graph
    judges: Sequence[Judge]  # the weightiest first; the weights add up to 1

    def listed(self) -> list[Words]:
        return list(dict.fromkeys(one.words for judge in self.judges for one in judge.reading.hypotheses))

    def scores(self, sentences: Iterable[Words]) -> Floats:
        paths = [choices(self.graph, words) for words in sentences]
        return np.array([sum(judge.weight * judge.score(path) for judge in self.judges) for path in paths])

    def gaps(self, words: Words) -> Gaps:
        (score,) = self.scores([words])
        own = np.array([(j.reading.broken, j.reading.free, j.reading.free_words) for j in self.judges], float)
        return Gaps(*np.array([judge.weight for judge in self.judges]) @ own - (score, score, len(words)))

    def fits(self, words: Words) -> list[float]:
        """Each word's fit, by the weightiest voters that list it."""
        fits = []
        for choice in choices(self.graph, words)[: len(words)]:
            found = [(judge.weight, fit) for judge in self.judges if (fit := judge.fit(choice)) is not None]
            fits.append(fmean([fit for weight, fit in found if weight == found[0][0]] or [-np.inf]))
        return fits

    def spans(self, words: Words) -> Spans:
        """Of a sentence that is listed."""
        return next(one.spans for j in self.judges for one in j.reading.hypotheses if one.words == words)
