"""A compiled grammar: which words may follow which, and what a string of them means."""

import random
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_PUNCTUATION = '.。,，?¿？؟!¡！;；:：…—–―"“”«»،'


def spelling(word: str) -> str:
    """A word as it is shown: composed, and without the punctuation round it."""
    return unicodedata.normalize("NFC", word).replace("’", "'").strip(_PUNCTUATION)


def word_key(word: str) -> str:
    """The one form in which words are compared."""
    return spelling(word).casefold()


class Fill(NamedTuple):
    """What passing a point of a sentence adds to its meaning."""

    slot: str
    value: str | None  # None: the words that were said for the slot


class Link(NamedTuple):
    word: str  # empty if nothing is said
    target: int
    slot: str | None = None  # that the word is part of
    fills: tuple[Fill, ...] = ()


class Ending(NamedTuple):
    command: str
    slots: Mapping[str, str]  # fixed by the intent, unless the sentence fills them


@dataclass(frozen=True)
class Meaning:
    command: str
    slots: dict[str, str]
    text: str


@dataclass(frozen=True, eq=False)
class Graph:
    """A minimal deterministic automaton, so each sentence has one path. It starts at node 0.

    Every arc leads to a later node, and every node leads to a final one. Words are `word_key`s.
    """

    language: str
    spaced: bool  # False for a script that is written without spaces
    intents: tuple[str, ...]
    spellings: Mapping[str, str]  # each word, as the file first writes it
    arcs: Sequence[Mapping[str, int]]  # for each node, the node that each word leads to
    finals: frozenset[int]
    # The same sentences with their meanings, which keep apart what `arcs` merges. They also start at 0.
    links: Mapping[int, Sequence[Link]]
    endings: Mapping[int, Ending]

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(self.spellings)

    @cached_property
    def n_sentences(self) -> int:
        counts = [0] * len(self.arcs)
        for node in reversed(range(len(self.arcs))):
            counts[node] = (node in self.finals) + sum(counts[target] for target in self.arcs[node].values())
        return counts[0]

    def walk(self, words: Iterable[str]) -> int | None:
        """The node that these words lead to, or None if no sentence starts with them."""
        node = 0
        for word in words:
            if word not in self.arcs[node]:
                return None
            node = self.arcs[node][word]
        return node

    def sample(self, count: int, rng: random.Random, among: Container[str]) -> list[tuple[str, ...]]:
        """Random walks through the sentences that hold only these words. Empty, if there are none."""
        ways: list[list[str]] = [[] for _ in self.arcs]  # The empty word ends the sentence.
        for node, arcs in reversed(list(enumerate(self.arcs))):
            ways[node] = [word for word, target in arcs.items() if word in among and ways[target]]
            ways[node] += [""] * (node in self.finals) * max(1, len(ways[node]) // 2)

        def walk(node: int) -> tuple[str, ...]:
            word = rng.choice(ways[node])
            return (word, *walk(self.arcs[node][word])) if word else ()

        return [walk(0) for _ in range(count if ways[0] else 0)]

    def text(self, words: Iterable[str]) -> str:
        return (" " if self.spaced else "").join(self.spellings.get(word, word) for word in words)

    def split(self, name: str) -> tuple[str, ...] | None:
        """The words that a folder's name is made of, in any order. None if it holds anything else."""
        words: list[str] = []
        for token in filter(None, map(word_key, name.split())):
            parts = [token] if token in self.spellings else re.findall(r"[^-_]+", token)
            for part in parts:
                if (found := self._segment(part)) is None:
                    return None
                words += found
        return tuple(words) or None

    def _segment(self, text: str) -> list[str] | None:
        if self.spaced:
            return [text] if text in self.spellings else None
        fewest: dict[int, list[str]] = {0: []}
        for end in range(1, len(text) + 1):
            ways = [[*own, text[at:end]] for at, own in fewest.items() if text[at:end] in self.spellings]
            if ways:
                fewest[end] = min(ways, key=len)
        return fewest.get(len(text))

    def parse(self, words: Sequence[str]) -> Meaning | None:
        """None if the words are no whole sentence. Of several meanings, the first in the file counts."""
        for ending, path in self._paths(words):
            slots: dict[str, str] = {}
            said: list[str] = []
            for link in path:
                said += [link.word] if link.word and link.slot else []
                for slot, value in link.fills:
                    slots[slot] = slots.get(slot, "") + (self.text(said) if value is None else value)
                    said = []
            return Meaning(ending.command, {**ending.slots, **slots}, self.text(words))
        return None

    def _paths(self, words: Sequence[str]) -> Iterator[tuple[Ending, tuple[Link, ...]]]:
        seen: set[tuple[int, int]] = set()
        stack: list[tuple[int, int, tuple[Link, ...]]] = [(0, 0, ())] if words else []
        while stack:
            node, done, path = stack.pop()
            if (node, done) in seen:
                continue
            seen.add((node, done))
            if done == len(words) and node in self.endings:
                yield self.endings[node], path
            for link in reversed(self.links.get(node, ())):
                if not link.word or (done < len(words) and link.word == words[done]):
                    stack.append((link.target, done + bool(link.word), (*path, link)))
