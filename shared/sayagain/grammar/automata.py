"""From pieces of text to words, and from those to the smallest deterministic graph of the same sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter

from sayagain.errors import SayagainError
from sayagain.grammar import SENTENCES_FILE
from sayagain.grammar.graph import Fill, Graph, Link, spelling, word_key
from sayagain.grammar.templates import SPACE, Network

MAX_WORDS = 2_000  # different ones
MAX_ARCS = 20_000  # the search's time and memory grow with them
MAX_SENTENCE_WORDS = 40
MAX_WORK = 3_000_000  # links followed while compiling: a few seconds

type Arcs = list[dict[str, int]]


def _too_large(problem: str) -> SayagainError:
    return SayagainError("too_large", f"{SENTENCES_FILE} {problem}")


class _Budget:
    def __init__(self) -> None:
        self._left = MAX_WORK

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise _too_large("has too many sentences that overlap: use fewer optional parts and permutations")


def to_graph(network: Network) -> Graph:
    budget = _Budget()
    links, spellings = _words(network, budget)
    arcs, finals = _minimized(*_determinized(links, network.endings.keys(), budget))
    intents = tuple(dict.fromkeys(ending.command for ending in network.endings.values()))
    graph = Graph(network.language, network.spaced, intents, spellings, arcs, finals, links, network.endings)
    _check_size(graph)
    return graph


def _check_size(graph: Graph) -> None:
    if graph.intents and not graph.words:
        raise SayagainError("bad_sentences", f"{SENTENCES_FILE} has no words in its sentences")
    if (n_arcs := sum(map(len, graph.arcs))) > MAX_ARCS:
        raise _too_large(f"makes a graph of {n_arcs:,} arcs, and the limit is {MAX_ARCS:,}: split it up")
    longest: list[list[str]] = [[] for _ in graph.arcs]
    for node in reversed(range(len(graph.arcs))):
        longest[node] = max(([w, *longest[to]] for w, to in graph.arcs[node].items()), key=len, default=[])
        if len(longest[node]) > MAX_SENTENCE_WORDS:
            end = graph.text(longest[node][-6:])
            raise _too_large(f'has a sentence past the limit of {MAX_SENTENCE_WORDS} words: "... {end}"')


def _words(network: Network, budget: _Budget) -> tuple[dict[int, list[Link]], dict[str, str]]:
    links: dict[int, list[Link]] = {}
    spellings: dict[str, str] = {}
    waiting = [0]
    while waiting:
        if (node := waiting.pop()) in links:
            continue
        links[node] = []
        for text, target, slot, fills in _leaving(network, node, budget):
            if word := word_key(text):
                spellings.setdefault(word, spelling(text))
            if len(spellings) > MAX_WORDS:
                raise _too_large(
                    f'passes the limit of {MAX_WORDS:,} different words at "{text}": split it up'
                )
            links[node].append(Link(word, target, slot, fills))
        waiting += [link.target for link in reversed(links[node])]
    return links, spellings


def _leaving(network: Network, node: int, budget: _Budget) -> Iterator[Link]:
    """Each whole word that starts at the node, as it is written, and each move that says nothing."""
    none: tuple[Fill, ...] = ()
    stack = [(piece, Link("", node, None, none)) for piece in reversed(network.pieces[node])]
    while stack:
        piece, so_far = stack.pop()
        budget.spend(2)
        fills = (*so_far.fills, piece.fill) if piece.fill else so_far.fills
        if piece.text == SPACE or not (so_far.word or piece.text):
            yield Link(so_far.word, piece.target, so_far.slot, fills)
        else:
            longer = Link(so_far.word + piece.text, piece.target, so_far.slot or piece.slot, fills)
            stack += [(following, longer) for following in reversed(network.pieces[piece.target])]


def _determinized(
    links: Mapping[int, Sequence[Link]], endings: Iterable[int], budget: _Budget
) -> tuple[Arcs, set[int]]:
    """The subset construction. A sentence of no words is left out."""
    ends, subsets = frozenset(endings), [frozenset([0])]
    numbers = {subsets[0]: 0}
    arcs: Arcs = []
    finals: set[int] = set()
    for number, subset in enumerate(subsets):  # It grows as it is read.
        reached, seen = sorted(subset), set(subset)
        following: dict[str, set[int]] = {}
        for node in reached:
            budget.spend(1 + len(links[node]))
            for link in links[node]:
                if link.word:
                    following.setdefault(link.word, set()).add(link.target)
                elif link.target not in seen:
                    seen.add(link.target)
                    reached.append(link.target)
        if number and not ends.isdisjoint(seen):
            finals.add(number)
        arcs.append({})
        for word, targets in following.items():
            if (key := frozenset(targets)) not in numbers:
                numbers[key] = len(subsets)
                subsets.append(key)
            arcs[number][word] = numbers[key]
    return arcs, finals


def _minimized(arcs: Arcs, finals: set[int]) -> tuple[Arcs, frozenset[int]]:
    """Merge nodes that have the same future, from the ends back (Revuz, 1992)."""
    kinds: dict[tuple[bool, frozenset[tuple[str, int]]], int] = {}
    kind_of: dict[int, int] = {}
    kept: list[int] = []
    for node in TopologicalSorter({node: own.values() for node, own in enumerate(arcs)}).static_order():
        future = node in finals, frozenset((word, kind_of[to]) for word, to in arcs[node].items())
        kind_of[node] = kinds.setdefault(future, len(kinds))
        if len(kinds) > len(kept):
            kept.append(node)
    last = len(kept) - 1
    merged = [{word: last - kind_of[to] for word, to in arcs[node].items()} for node in reversed(kept)]
    return merged, frozenset(last - kind_of[node] for node in finals)
