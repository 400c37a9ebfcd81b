"""What to ask a user to say, so that every word of a grammar is taught in few sentences."""

import random
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from sayagain.grammar.graph import Graph

WORD_COST = 0.05  # of a word that has its takes already: it keeps sentences short
NEW_PAIR = 0.2  # for two words that have not yet been said in a row


def script(graph: Graph, takes: int = 5, have: Mapping[str, int] | None = None) -> list[str]:
    """Sentences in which each word is said `takes` times, counting the times in `have`.

    Each is a folder's name. One may come more than once. The same arguments give the same script.
    """
    needed = Counter({word: max(0, takes - (have or {}).get(word, 0)) for word in graph.words})
    rng, pairs, lines = random.Random(0), set[tuple[str, str]](), []
    while needed.total():
        words = _most_needed(graph, needed, pairs, rng, takes)
        pairs.update(pairwise(words))
        lines.append(graph.text(words))
    return lines


def _most_needed(
    graph: Graph, needed: Counter[str], pairs: set[tuple[str, str]], rng: random.Random, takes: int
) -> list[str]:
    """One sentence, whose words are taken off `needed`. It holds at least one that was needed."""

    def worth(word: str) -> float:
        return 10 + needed[word] / takes if needed[word] else -WORD_COST

    worths = {word: worth(word) for word in graph.words}
    ahead = [0.0] * len(graph.arcs)
    for node in reversed(range(len(graph.arcs))):
        stop = [0.0] if node in graph.finals else []
        ahead[node] = max(stop + [worths[word] + ahead[to] for word, to in graph.arcs[node].items()])
    words: list[str] = []
    node = 0
    while graph.arcs[node]:
        last = words[-1] if words else ""
        gains = {word: worth(word) + ahead[to] for word, to in graph.arcs[node].items()}
        if node in graph.finals and max(gains.values()) <= 0:
            break
        word = max(gains, key=lambda w: gains[w] + NEW_PAIR * ((last, w) not in pairs) + 0.01 * rng.random())
        needed[word] = max(0, needed[word] - 1)
        words.append(word)
        node = graph.arcs[node][word]
    return words
