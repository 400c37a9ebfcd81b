"""A TOML file whose mistakes can be told by their line."""

import difflib
import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from sayagain import limits
from sayagain.audio.files import printable, read_audio
from sayagain.errors import SayagainError

MAX_BYTES = limits.MIB

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_MAY_END = re.compile(r"""[\]}"']\s*(#.*)?$""")  # a statement of several lines
_TOML_TYPES = {"str": "text in quotes", "float": "a number", "int": "a whole number", "bool": "true or false"}
_TOML_TYPES |= {"array": "a list in [ ]", "object": "a table in { }"}


def nearest(word: str, valid: Iterable[str]) -> str:
    """Advice on a word that is not among the valid ones."""
    by_key = {each.casefold(): each for each in valid}
    if not by_key:
        return "there are none"
    if close := difflib.get_close_matches(word.casefold(), by_key, 1, 0.6):
        return f'did you mean "{by_key[close[0]]}"?'
    listed = ", ".join(f'"{by_key[key]}"' for key in difflib.get_close_matches(word.casefold(), by_key, 8, 0))
    return f"{'choose from' if len(by_key) <= 8 else 'the nearest are'} {listed}"


class Document:
    def __init__(self, path: str | Path) -> None:
        self._name = printable(path)
        data = read_audio(path, MAX_BYTES)
        try:
            text = data.decode("utf-8-sig")
            if "\0" in text:
                raise UnicodeError
        except UnicodeError:
            raise SayagainError("bad_profile", f"{self._name} is not UTF-8 text: save it as UTF-8") from None
        self._lines = re.findall(r"[^\n]*\n", text + "\n")
        try:
            self._root = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            odd = re.search("[“”‘’„«»\N{NO-BREAK SPACE}]", self._lines[error.lineno - 1])
            advice = f" (the line has a {unicodedata.name(odd[0]).lower()}: use a plain one)" if odd else ""
            message = f"{self._name}, line {error.lineno}: this is not TOML: {error.msg}{advice}"
            raise SayagainError("bad_profile", message) from None
        except RecursionError:
            raise SayagainError("bad_profile", f"{self._name} is nested too deeply") from None

    def convert[T](self, kind: type[T]) -> T:
        try:
            return msgspec.convert(self._root, kind)
        except msgspec.ValidationError as error:
            raise self._diagnose(kind, self._root, (), error) from None

    def error(self, place: Place, problem: str) -> SayagainError:
        return SayagainError("bad_profile", self.message(place, problem))

    def message(self, place: Place, problem: str) -> str:
        return f"{self._name}, line {self._line(place)}: {problem}"

    def _diagnose(self, kind: Any, value: Any, place: Place, error: Exception) -> SayagainError:
        """Go down to the innermost value that is wrong. msgspec's own path leaves out a dict's keys."""
        kind = _bare(kind)
        for key, own_kind, valid in _parts(kind, value):
            if own_kind is None:
                return self.error((*place, key), f'there is no key "{key}" here: {nearest(str(key), valid)}')
            try:
                msgspec.convert(value[key], own_kind)
            except msgspec.ValidationError as own_error:
                return self._diagnose(own_kind, value[key], (*place, key), own_error)
        name = next((f'"{key}"' for key in reversed(place) if isinstance(key, str)), "the profile")
        if get_origin(kind) is Literal and isinstance(value, str):
            return self.error(place, f'{name} cannot be "{value}": {nearest(value, get_args(kind))}')
        if missing := re.search(r"missing required field `(\w+)`", str(error)):
            return self.error(place, f'{name} needs the key "{missing[1]}"')
        said = re.sub(r"`(\w+)[^`]*`", lambda found: _TOML_TYPES.get(found[1], found[1]), str(error))
        return self.error(place, f"{name} is wrong: {said[0].lower()}{said[1:]}")

    def _line(self, place: Place) -> int:
        """tomllib keeps no positions, so find the shortest start of the file that holds the value."""
        first = bisect_left(range(len(self._lines)), True, key=lambda n: self._holds(n, place))
        # In a list that spans lines, that is the line on which the list begins.
        last, value = self._statement(first)[0], _at(self._root, place)
        words = [word for word in (value, *reversed(place)) if isinstance(word, str)]
        found = (n for word in words for n in range(first, last + 1) if word in self._lines[n])
        return next(found, first) + 1

    def _holds(self, line: int, place: Place) -> bool:
        return _at(self._statement(line)[1], place) is not None

    def _statement(self, line: int) -> tuple[int, dict[str, Any]]:
        """The line on which this line's statement ends, and the document up to there."""
        for last in range(line, len(self._lines) - 1):
            if last == line or _MAY_END.search(self._lines[last]):
                with suppress(tomllib.TOMLDecodeError):
                    return last, tomllib.loads("".join(self._lines[: last + 1]))
        return len(self._lines) - 1, self._root


def _at(value: Any, place: Place) -> Any:
    try:
        for key in place:
            value = value[key]
    except LookupError:
        return None
    return value


def _bare(kind: Any) -> Any:
    """A type without its constraints, and without None."""
    if get_origin(kind) is Union:
        kind = next(each for each in get_args(kind) if each is not NoneType)
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _parts(kind: Any, value: Any) -> Iterator[tuple[str | int, Any, Iterable[str]]]:
    """Each key of a table or list, its type (None if the key is unknown), and the keys that are valid."""
    if get_origin(kind) is tuple and isinstance(value, list):
        yield from ((index, get_args(kind)[0], ()) for index in range(len(value)))
    elif get_origin(kind) is dict and isinstance(value, dict):
        valid, own_kind = get_args(get_args(kind)[0]), get_args(kind)[1]
        yield from ((key, own_kind if key in valid or not valid else None, valid) for key in value)
    elif hasattr(kind, "__struct_fields__") and isinstance(value, dict):
        fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
        yield from ((key, fields.get(key), fields) for key in value)
