"""The YAML of a grammar, read so that every value knows its line and stays the text that was typed.

A plain YAML reader would turn the words `on`, `off` and `no` into booleans, and the code `007` into 7.
"""

import math
from dataclasses import dataclass

import yaml

from sayagain.errors import SayagainError
from sayagain.grammar import SENTENCES_FILE

MAX_CHARS = 1 << 20
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_QUOTE = "put quotes round a sentence that starts with { or [, or that holds a colon and a space"


class GrammarError(SayagainError):
    """A fault at one `line` of the file, counted from 1."""

    def __init__(self, code: str, message: str, line: int | None = None) -> None:
        super().__init__(code, message)
        self.line = line


@dataclass(frozen=True)
class Entry:
    node: yaml.Node
    place: str

    def error(self, problem: str, code: str = "bad_sentences") -> SayagainError:
        place = f" ({self.place})" if self.place else ""
        line = self.node.start_mark.line + 1
        return GrammarError(code, f"{SENTENCES_FILE}, line {line}{place}: {problem}", line)

    @property
    def is_text(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_empty(self) -> bool:
        return self.is_text and self.node.tag.endswith(":null") and not self.node.value

    def text(self) -> str:
        if not self.is_text:
            raise self.error(f"expected text: {_QUOTE}")
        return str(self.node.value)

    def number(self) -> float:
        try:
            if math.isfinite(number := float(self.text())):
                return number
        except ValueError:
            pass
        raise self.error(f"expected a number, not {self.text()[:40]!r}")

    def whole_number(self) -> int:
        if not self.number().is_integer():
            raise self.error(f"expected a whole number, not {self.text()}")
        return int(self.number())

    def flag(self) -> bool:
        if self.text().lower() not in _FLAGS:
            raise self.error(f"expected true or false, not {self.text()[:40]!r}")
        return _FLAGS[self.text().lower()]

    def items(self) -> list[Entry]:
        if not isinstance(self.node, yaml.SequenceNode) or not self.node.value:
            raise self.error("expected a list of one item or more, each on a line that starts with a dash")
        return [Entry(node, f"{self.place}[{index}]") for index, node in enumerate(self.node.value)]

    def fields(self) -> dict[str, Entry]:
        if self.is_empty:
            return {}
        if not self.is_mapping:
            raise self.error("expected lines of the form `name: value`")
        merged: dict[str, Entry] = {}
        own: dict[str, Entry] = {}
        for key, node in self.node.value:
            name = Entry(key, self.place).text()
            entry = Entry(node, f"{self.place}.{name}".lstrip("."))
            if name in own:
                raise Entry(key, self.place).error(f'"{name}" is there twice: keep one')
            if key.tag.endswith(":merge"):
                for source in entry.items() if isinstance(node, yaml.SequenceNode) else [entry]:
                    merged = source.fields() | merged
            else:
                own[name] = entry
        return merged | own

    def field(self, name: str) -> Entry:
        if (entry := self.fields().get(name)) is None:
            raise self.error(f"`{name}` is missing")
        return entry

    def section(self, name: str) -> dict[str, Entry]:
        """The fields of a field that may be left out."""
        entry = self.fields().get(name)
        return entry.fields() if entry else {}


def read(text: str) -> Entry:
    if len(text) > MAX_CHARS:
        raise SayagainError("too_large", f"{SENTENCES_FILE} is past the limit of {MAX_CHARS:,} characters")
    try:
        node = yaml.compose(text.removeprefix("\ufeff"), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = (
            "indent with spaces, not tabs" if "\\t" in str(error.problem) else f"check the indents; {_QUOTE}"
        )
        problem = f"{SENTENCES_FILE}, line {line} is not valid YAML ({error.problem}): {hint}"
        raise GrammarError("bad_sentences", problem, line) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"{SENTENCES_FILE}, line {line} holds a control character: save the file as UTF-8 text"
        raise GrammarError("bad_sentences", problem, line) from error
    if node is None:
        raise SayagainError("bad_sentences", f"{SENTENCES_FILE} is empty: expected `language` and `intents`")
    return Entry(node, "")
