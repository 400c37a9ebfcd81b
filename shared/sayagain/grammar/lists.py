"""A slot's list: each way to say a value, and the value."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from hassil import RangeFractionType, RangeSlotList, TextChunk, is_template, parse_sentence
from hassil.expression import Expression
from hassil.numbers import get_rbnf_engine
from hassil.parser import ParseError

from sayagain.grammar.document import Entry

MAX_NUMBERS = 10_000  # in one range; a longer number is said digit by digit
# The forms that a number takes beside a noun. Each further one, such as a case, would be more words to teach.
_FORMS = ("spellout-cardinal-masculine", "spellout-cardinal-feminine", "spellout-cardinal-neuter")
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"), ("<", ">"))


@dataclass(frozen=True)
class Value:
    said: Expression
    out: str | None
    entry: Entry
    context: dict[str, str] = field(default_factory=dict)


def template(entry: Entry) -> Expression:
    text = entry.text()
    for opening, closing in _BRACKETS:
        opened, closed = (text.count(mark) - text.count(f"\\{mark}") for mark in (opening, closing))
        if opened != closed:
            raise entry.error(f'"{text[:80]}" has {opened} of {opening} and {closed} of {closing}')
    try:
        return parse_sentence(text).expression
    except (ParseError, AssertionError) as error:  # hassil asserts that brackets hold something.
        raise entry.error(f'"{text[:80]}" is not a template: check what its brackets hold') from error


def read_list(entry: Entry, language: str, *, spaced: bool) -> list[Value]:
    fields = entry.fields()
    if "values" in fields:
        return [_value(item) for item in fields["values"].items()]
    if "range" in fields:
        return _read_range(fields["range"], language, spaced=spaced)
    if "wildcard" in fields and fields["wildcard"].flag():
        raise entry.error("a wildcard cannot be recognized, since it may be any words: list its `values`")
    raise entry.error("a list needs `values` or `range`")


def _value(item: Entry) -> Value:
    said = item if item.is_text else item.field("in")
    if not said.text().strip():
        raise said.error("a value needs words to say")
    expression = template(said) if is_template(said.text()) else TextChunk(said.text())
    if item.is_text:
        return Value(expression, None if is_template(said.text()) else said.text(), item)
    out = item.fields().get("out")
    context = {name: own.text() for name, own in item.section("context").items() if own.is_text}
    return Value(expression, out.text() if out else None, item, context)


def _read_range(entry: Entry, language: str, *, spaced: bool) -> list[Value]:
    fields = entry.fields()
    bounds = entry.field("from").whole_number(), entry.field("to").whole_number()
    step = fields["step"].whole_number() if "step" in fields else 1
    fractions = fields["fractions"].text() if "fractions" in fields else None
    if fractions not in (None, *RangeFractionType):
        raise fields["fractions"].error("expected halves or tenths")
    multiplier = fields["multiplier"].number() if "multiplier" in fields else 1.0
    language = fields["words_language"].text() if "words_language" in fields else language
    return numbers(entry, (*bounds, step), language, fractions, multiplier, spaced=spaced)


def numbers(
    entry: Entry,
    bounds: tuple[int, int, int],
    language: str,
    fractions: str | None = None,
    multiplier: float = 1.0,
    *,
    spaced: bool,
) -> list[Value]:
    """A range's numbers in words. `bounds` are the first, the last and the step."""
    start, stop, step = bounds
    if start > stop or step < 1:
        raise entry.error("a range needs `from` no greater than `to`, and a `step` of 1 or more")
    kind = RangeFractionType(fractions) if fractions else None
    if ((stop - start) // step + 1) * (1 + len(RangeFractionType.get_fractions(kind))) > MAX_NUMBERS:
        problem = f"a range may hold {MAX_NUMBERS:,} numbers: fill the slot digit by digit instead"
        raise entry.error(problem, "too_large")
    try:
        return [
            Value(TextChunk(words if spaced else " ".join(words)), f"{number * multiplier:.15g}", entry)
            for number in RangeSlotList(None, start, stop, step, fraction_type=kind).get_numbers()
            for words in _spelled(number, language)
        ]
    except ValueError as error:
        raise entry.error(
            f'these numbers cannot be spelled in "{language}": list `values` instead'
        ) from error


@lru_cache(maxsize=MAX_NUMBERS)
def _spelled(number: float, language: str) -> tuple[str, ...]:
    language = re.sub("^[A-Za-z]+", lambda code: code[0].lower(), language)
    result = get_rbnf_engine(language).format_number(number)
    forms = [result.text, *(result.text_by_ruleset.get(form, result.text) for form in _FORMS)]
    return tuple(dict.fromkeys(form.replace("-", " ") for form in forms))
