"""The grammar as an automaton over folded text, which says what a model may write next and what it wrote.

It reads bytes rather than tokens, so any tokens that spell a sentence will do: "Auto-pilot", "270".
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from sayagain.arrays import Ints
from sayagain.grammar import Graph
from sayagain.typed import spelling
from sayagain.typed.spelling import SEPARATORS

PUNCTUATION = frozenset(mark.encode() for mark in [*" .,?!-'’。、،؟", "...", " ¿", " ¡", " ?", " !"])
MOST_PARSES = 4
KEPT_STATES = 20_000  # a few tens of MB


class Spellings(msgspec.Struct, frozen=True):
    """What is stored of a grammar."""

    arcs: Sequence[Mapping[str, int]]
    finals: list[int]
    forms: dict[str, list[str]]
    aliases: dict[str, list[str]]
    spaced: bool

    @classmethod
    def of(cls, graph: Graph, language: str) -> Spellings:
        forms = {word: spelling.forms(word, language) for word in graph.words}
        return cls(graph.arcs, sorted(graph.finals), forms, spelling.aliases(graph, language), graph.spaced)


class Sorted[Text: (str, bytes)]:
    def __init__(self, texts: Mapping[Text, object]) -> None:
        self._texts: list[Text] = sorted(texts)

    def any_starts(self, start: Text) -> bool:
        index = bisect_left(self._texts, start)
        return index < len(self._texts) and self._texts[index].startswith(start)


class Tokens:
    """A model's tokens, by their folded text."""

    def __init__(self, texts: Mapping[int, bytes]) -> None:
        self._ranks = {text: token for token, text in texts.items()}
        folded = ((token, spelling.token_text(text)) for token, text in texts.items())
        # Of the tokens that spell nothing, only everyday punctuation is worth a place in the beam.
        self.texts = {
            token: text for token, text in folded if text.strip(SEPARATORS) or texts[token] in PUNCTUATION
        }
        self.by_text: dict[bytes, list[int]] = {}
        for token, text in self.texts.items():
            self.by_text.setdefault(text, []).append(token)
        self.sorted = Sorted(self.by_text)

    def encode(self, text: str) -> list[int]:
        """Byte-pair encoding, by the tokens' order: the way to write the text that the model is used to."""
        tokens = []
        for word in text.split():
            parts = [bytes([byte]) for byte in f" {word}".encode()]
            while joins := [
                (self._ranks[a + b], i) for i, (a, b) in enumerate(pairwise(parts)) if a + b in self._ranks
            ]:
                _, index = min(joins)
                parts[index : index + 2] = [parts[index] + parts[index + 1]]
            tokens += [self._ranks[part] for part in parts]
        return tokens


class Phrase(NamedTuple):
    """One way to write a word, or a run of words."""

    text: bytes
    words: tuple[str, ...]
    target: int
    cost: int  # 0 if it is how the word was typed


class Place(NamedTuple):
    """A point in the writing of a phrase."""

    target: int
    rest: bytes
    after_digit: bool = False


type State = frozenset[Place]


class Parse(NamedTuple):
    cost: int
    words: tuple[str, ...]
    ends: tuple[float, ...]  # of each word, in bytes of the text


def _may_split(after_digit: bool, rest: bytes) -> bool:
    """A model may write "auto pilot" for "autopilot", but "2 5" is not "25"."""
    return not (after_digit and rest[:1].isdigit())


class Lexicon:
    START: State = frozenset([Place(0, b"")])

    def __init__(self, spellings: Spellings, tokens: Tokens) -> None:
        self._spellings, self.tokens = spellings, tokens
        self._finals, self._aliased = frozenset(spellings.finals), Sorted(spellings.aliases)
        self._phrases = cache(self._phrases_from)
        self._moves = lru_cache(KEPT_STATES)(self._moves_from)
        self.following = lru_cache(KEPT_STATES // 10)(self._following)

    def is_final(self, state: State) -> bool:
        return any(not place.rest and place.target in self._finals for place in state)

    def is_between_words(self, state: State) -> bool:
        return any(place.target and not place.rest for place in state)

    def plainly(self, words: Sequence[str]) -> list[tuple[int, ...]]:
        """The tokens of a sentence as it was typed, and with a capital."""
        text = (" " if self._spellings.spaced else "").join(words)
        return [tuple(self.tokens.encode(own)) for own in dict.fromkeys([text, text.capitalize()])]

    def parses(self, text: bytes) -> list[Parse]:
        """The sentences that the text spells most plainly. Several, if it is as ambiguous as "115" may be."""

        @cache
        def onward(node: int, at: int) -> list[Parse]:
            start = len(text) - len(text[at:].lstrip(SEPARATORS))
            if start == len(text):
                return [Parse(0, (), ())] * (node in self._finals)
            found = []
            for phrase in self._phrases(node).get(text[start], ()):
                if (match := _match(phrase.text, text, start)) is None:
                    continue
                end, splits = match
                cost = phrase.cost + 2 * splits + 2 * (0 < at == start)
                ends = np.linspace(start, end, len(phrase.words) + 1)[1:].tolist()
                found += [
                    Parse(cost + rest.cost, phrase.words + rest.words, (*ends, *rest.ends))
                    for rest in onward(phrase.target, end)
                ]
            least = min((parse.cost for parse in found), default=0)
            return list({parse.words: parse for parse in found if parse.cost == least}.values())[:MOST_PARSES]

        return onward(0, 0)

    def _following(self, state: State) -> tuple[Ints, list[State]]:
        """The tokens that may come next, and the state that each leads to."""
        tokens: list[int] = []
        states: list[State] = []
        waiting = [(b"", state)]
        while waiting:
            text, reached = waiting.pop()
            for byte, onward in self._moves(reached).items():
                if self.tokens.sorted.any_starts(longer := text + byte):
                    waiting.append((longer, onward))
                    tokens += (own := self.tokens.by_text.get(longer, []))
                    states += [onward] * len(own)
        silent = self.tokens.by_text.get(b"", [])  # An apostrophe.
        return np.array(tokens + silent, int), states + [state] * len(silent)

    def _moves_from(self, state: State) -> dict[bytes, State]:
        moves: dict[bytes, set[Place]] = defaultdict(set)
        for place in state:
            starting = (Place(p.target, p.text) for own in self._phrases(place.target).values() for p in own)
            for target, rest, _ in [place] if place.rest else starting:
                moves[rest[:1]].add(Place(target, rest[1:], rest[:1].isdigit() and len(rest) > 1))
            if _may_split(place.after_digit, place.rest):
                for separator in SEPARATORS:
                    moves[bytes([separator])].add(place)
        return {byte: frozenset(moves[byte]) for byte in sorted(moves)}

    def _phrases_from(self, node: int) -> dict[int, list[Phrase]]:
        """By their first byte."""
        phrases: dict[int, list[Phrase]] = {}
        for phrase in self._written(node, (), ""):
            phrases.setdefault(phrase.text[0], []).append(phrase)
        return phrases

    def _written(self, node: int, before: tuple[str, ...], text: str) -> Iterator[Phrase]:
        for word, target in self._spellings.arcs[node].items():
            words, forms = (*before, word), self._spellings.forms[word]
            for index, form in enumerate(() if before else forms):
                yield Phrase(form.encode(), words, target, min(index, 1))
            if forms and self._aliased.any_starts(run := text + forms[0]):
                for alias in self._spellings.aliases.get(run, ()):
                    yield Phrase(alias.encode(), words, target, 1)
                yield from self._written(target, words, run)


def _match(phrase: bytes, text: bytes, at: int) -> tuple[int, int] | None:
    """Where the phrase ends if it starts at `at`, and how many separators were passed over inside it."""
    splits = 0
    for index, byte in enumerate(phrase):
        while at < len(text) and text[at] != byte and text[at] in SEPARATORS:
            if not _may_split(phrase[index - 1 : index].isdigit(), phrase[index:]):
                return None
            at, splits = at + 1, splits + 1
        if at == len(text) or text[at] != byte:
            return None
        at += 1
    return at, splits
