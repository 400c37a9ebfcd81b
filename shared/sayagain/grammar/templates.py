"""Every template of a grammar, as one network of pieces of text. A piece may be half a word: `light[s]`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hassil import Alternative, Group, ListReference, Permutation, RuleReference, TextChunk
from hassil.expression import INLINE_RANGE_PATTERN, Expression

from sayagain.errors import SayagainError
from sayagain.grammar import SENTENCES_FILE
from sayagain.grammar.document import Entry, read
from sayagain.grammar.graph import Ending, Fill
from sayagain.grammar.lists import Value, numbers, read_list, template
from sayagain.vocabulary.names import clean_name

MAX_PIECES = 400_000  # with every rule and list written out where it is used
SPACE = " "


class Piece(NamedTuple):
    text: str  # SPACE, some letters, or nothing
    target: int
    slot: str | None = None
    fill: Fill | None = None


@dataclass(frozen=True)
class _Scope:
    entry: Entry  # what is being read, for messages
    block: Entry  # the item of an intent's `data` that it is part of
    rules: Mapping[str, Entry]
    lists: Mapping[str, Entry]
    slot: str | None = None
    inside: tuple[str, ...] = ()  # the rules and lists that led here

    def enter(self, name: str, entry: Entry) -> _Scope:
        if name in self.inside:
            circle = " -> ".join([*self.inside[self.inside.index(name) :], name])
            raise self.entry.error(f"{name} refers to itself ({circle}): write out each repeat instead")
        return replace(self, entry=entry, inside=(*self.inside, name))


class Network:
    """`pieces[node]` leave each node. Sentences run from node 0 to one of `endings`."""

    def __init__(self, text: str | None, phrases: Sequence[str]) -> None:
        self.language, self.spaced = "en", True
        self.pieces: list[list[Piece]] = [[]]
        self.endings: dict[int, Ending] = {}
        self._size = 0
        self._templates: dict[int, Expression] = {}
        self._lists: dict[int, list[Value]] = {}
        if text is not None:
            try:
                self._read(read(text))
            except RecursionError as error:
                raise SayagainError("bad_sentences", f"{SENTENCES_FILE} is nested too deeply") from error
        for phrase in phrases:
            self._end(self._text(phrase, self._add(0), None), Ending(phrase, {}))

    def _read(self, root: Entry) -> None:
        intents = root.field("intents")
        self.language = root.field("language").text()
        if not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*", self.language):
            raise root.field("language").error("expected a language's code, such as en or pt-BR")
        unspaced = root.section("settings").get("ignore_whitespace")
        self.spaced = not (unspaced and unspaced.flag())
        if not intents.fields():
            raise intents.error("there are no intents: add one, with its `data` and `sentences`")
        rules, lists = root.section("expansion_rules"), root.section("lists")
        for name, intent in intents.fields().items():
            try:
                command = clean_name(name)
            except SayagainError as error:
                raise intent.error(error.message) from error
            for block in intent.field("data").items():
                fixed = {slot: _fixed(value) for slot, value in block.section("slots").items()}
                own = rules | block.section("expansion_rules"), lists | block.section("lists")
                for sentence in block.field("sentences").items():
                    end = self._expand(self._template(sentence), self._add(0), _Scope(sentence, block, *own))
                    self._end(end, Ending(command, fixed))

    def _template(self, entry: Entry) -> Expression:
        if id(entry.node) not in self._templates:
            self._templates[id(entry.node)] = template(entry)
        return self._templates[id(entry.node)]

    def _node(self) -> int:
        self.pieces.append([])
        return len(self.pieces) - 1

    def _add(
        self, node: int, text: str = "", slot: str | None = None, fill: Fill | None = None, to: int = 0
    ) -> int:
        """Add a piece that leads to node `to`, or to a new one, and return that node."""
        self._size += 1
        self.pieces[node].append(Piece(text, to := to or self._node(), slot, fill))
        return to

    def _end(self, node: int, ending: Ending) -> None:
        self.endings[self._add(node, SPACE)] = ending

    def _text(self, text: str, node: int, slot: str | None) -> int:
        for piece in re.findall(r"\s+|\S+", text if self.spaced else f" {text} "):
            node = self._add(node, SPACE if piece.isspace() else piece, slot)
        return node

    def _expand(self, expression: Expression, node: int, scope: _Scope) -> int:
        """Add the expression after `node`, and return the node at its end."""
        self._size += 1
        if self._size > MAX_PIECES:
            raise scope.entry.error(
                f"with its rules, lists and permutations written out, the grammar passes the limit of "
                f"{MAX_PIECES:,} parts here: shorten a range or a permutation, or split the vocabulary",
                "too_large",
            )
        match expression:
            case TextChunk():
                return self._text(expression.original_text, node, scope.slot)
            case Alternative():
                end = self._node()
                for item in expression.items:
                    self._add(self._expand(item, self._add(node), scope), to=end)
                return end
            case Permutation():
                return self._permute(expression.items, node, scope)
            case Group():
                for item in expression.items:
                    node = self._expand(item, node, scope)
                return node
            case RuleReference(rule_name=name):
                if name not in scope.rules:
                    raise scope.entry.error(f"there is no rule <{name}>: add it under `expansion_rules`")
                rule = scope.rules[name]
                return self._expand(self._template(rule), node, scope.enter(f"<{name}>", rule))
            case ListReference():
                return self._slot(expression, node, scope)
        raise scope.entry.error(f"{type(expression).__name__} is not supported")

    def _permute(self, items: Sequence[Expression], node: int, scope: _Scope) -> int:
        """One node for each set of items that has been said: 2^n of them, where there are n! orders."""
        level = {frozenset[int](): node}
        for _ in items:
            earlier, level = level, {}
            for said, start in earlier.items():
                for index in sorted(set(range(len(items))) - said):
                    end, now = self._expand(items[index], self._add(start), scope), said | {index}
                    level[now] = self._add(end, to=level.get(now, 0))
        return level.popitem()[1]

    def _slot(self, reference: ListReference, node: int, scope: _Scope) -> int:
        name, end = reference.list_name, self._node()
        values = [value for value in self._values(name, scope) if _suits(value, scope.block)]
        if not values:
            raise scope.entry.error(f"no value of {{{name}}} has the context that this sentence requires")
        inner = replace(
            scope.enter(f"{{{name}}}", scope.lists.get(name, scope.entry)), slot=reference.slot_name
        )
        for value in values:
            said = self._expand(value.said, node, inner)
            self._add(said, fill=Fill(reference.slot_name, value.out), to=end)
        return end

    def _values(self, name: str, scope: _Scope) -> list[Value]:
        if inline := INLINE_RANGE_PATTERN.match(name):
            start, stop, step = map(int, inline.groups("1"))
            return numbers(scope.entry, (start, stop, step), self.language, spaced=self.spaced)
        if name not in scope.lists:
            raise scope.entry.error(f"there is no list {{{name}}}: add it under `lists`")
        entry = scope.lists[name]
        if id(entry.node) not in self._lists:
            self._lists[id(entry.node)] = read_list(entry, self.language, spaced=self.spaced)
        return self._lists[id(entry.node)]


def _texts(entry: Entry) -> list[str]:
    return [entry.text()] if entry.is_text else [item.text() for item in entry.items()]


def _fixed(entry: Entry) -> str:
    return ",".join(_texts(entry))


def _suits(value: Value, block: Entry) -> bool:
    """A value with a `context` is used only by sentences that require it, or do not exclude it."""

    def matches(section: str) -> list[bool]:
        shared = {key: own for key, own in block.section(section).items() if key in value.context}
        wanted = {key: own.fields().get("value") if own.is_mapping else own for key, own in shared.items()}
        return [value.context[key] in _texts(own) for key, own in wanted.items() if own]

    return not value.context or (all(matches("requires_context")) and not any(matches("excludes_context")))
