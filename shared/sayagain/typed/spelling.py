"""The ways to write what sounds the same: in any case, with any punctuation, in words or in numerals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, product

from unicode_rbnf import FormatPurpose, RbnfEngine

from sayagain.grammar import Graph

SEPARATORS = b" .,"  # The last two may also be part of a numeral.
MOST_FORMS = 16  # of a word such as "b2b2", in which each number has several

# Accents, Hebrew and Arabic vowel signs and hamza, and apostrophes, all of which people and models leave out.
_OPTIONAL = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670'’]")
_ALIKE = str.maketrans("ةىک۰۱۲۳۴۵۶۷۸۹٠١٢٣٤٥٦٧٨٩ی", "هيك01234567890123456789ي")
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_SAID_ALIKE = {
    "en": "one won, two to too, four for fore, eight ate, right write, no know, here hear, by buy bye, "
    "brake break, pause paws, wait weight, red read, blue blew, hi high, new knew, mail male, cell sell, "
    "plane plain, sight site, whole hole, hour our, there their theyre, your youre, way weigh, route root, "
    "scene seen, steal steel, sun son, tail tale, week weak, weather whether, aisle isle, cue queue, "
    "reel real, roll role, raise rays, idle idol, gray grey, disk disc, color colour, center centre, "
    "meter metre, meters metres, liter litre, liters litres, ok okay, ounce oz, mister mr, doctor dr, "
    "percent %, and &, plus +, at @, degrees °, b be bee, c see sea, i eye, o oh, p pea, r are, t tea, "
    "u you, y why"
}


def folded(text: str) -> str:
    """Without what makes no difference to the ear. Other punctuation than `SEPARATORS` becomes a space."""
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text.casefold()))
    letters = unicodedata.normalize("NFC", bare).translate(_ALIKE)
    return re.sub(" +", " ", "".join(c if _is_said(c) or c in ".," else " " for c in letters))


def _is_said(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character in "%&+@°"


def compact(text: str) -> str:
    """Folded, and with no separator but those between digits."""
    return re.sub(r"(?<!\d)[ .,]+|[ .,]+(?!\d)", "", folded(text))


def token_text(token: bytes) -> bytes:
    """A model's token, folded. One that holds part of a character is left as it is."""
    try:
        return folded(token.decode()).encode()
    except UnicodeDecodeError:
        return token


def forms(word: str, language: str) -> list[str]:
    """The ways to write one word: as it was typed, and with its numbers read out."""
    own, engine = compact(word), _engine(language)
    parts = [
        [part, *_read_out(part, engine)] if index % 2 and engine else [part.strip()]
        for index, part in enumerate(_NUMBER.split(re.sub(r"(?<=\d),(?=\d{3}\b)", "", own)))
    ]
    # A rare letter takes several tokens, which cannot be folded one by one.
    accented = "".join(filter(_is_said, word.lower())) if word.isalpha() else ""
    found = [own, accented, *map("".join, islice(product(*parts), MOST_FORMS))]
    if language == "en" and re.search(".([cfkp]|[cs]h|ss)ed$", own):  # "iced tea" is said as "ice tea".
        found += [own[:-1], own[:-2]]
    return [form for form in dict.fromkeys(found) if form]


def aliases(graph: Graph, language: str) -> dict[str, list[str]]:
    """Other ways to write a word or a run of words, under their compact text: "twentyone" is also "21"."""
    words = tuple(filter(None, map(compact, graph.words)))
    found: dict[str, list[str]] = defaultdict(list)
    for group in _alike(graph, language):
        for text in group:
            if text.startswith(words):
                found[text] += [other for other in group if other != text]
    return dict(found)


def _alike(graph: Graph, language: str) -> Iterator[list[str]]:
    yield from (group.split() for group in _SAID_ALIKE.get(language, "").split(", "))
    if (engine := _engine(language)) is None:
        return
    values = {fill.value or "" for links in graph.links.values() for link in links for fill in link.fills}
    usual = map(str, [*range(2101), *range(2200, 10_001, 100)])
    for numeral in dict.fromkeys([*usual, *sorted(filter(_NUMBER.fullmatch, values))]):
        written = [numeral, numeral.replace(".", ","), re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", numeral)]
        yield from ([spelled, *dict.fromkeys(written)] for spelled in _spelled(numeral, engine))
    for number in range(1, 101) if language == "en" else ():
        spelled = compact(engine.format_number(number, FormatPurpose.ORDINAL).text)
        yield [spelled, f"{number}{spelled[-2:]}"]


@cache
def _engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None


def _spelled(numeral: str, engine: RbnfEngine) -> Iterable[str]:
    if len(numeral) > 12 or (numeral[0] == "0" and numeral[1:2].isdigit()):
        return ()
    result = engine.format_number(numeral)
    return dict.fromkeys(map(compact, [result.text, *result.text_by_ruleset.values()]))


def _read_out(numeral: str, engine: RbnfEngine) -> list[str]:
    """As one number, and digit by digit."""
    digits = [engine.format_number(digit).text for digit in numeral] if numeral.isdigit() else []
    return [*_spelled(numeral, engine), *filter(None, [compact("".join(digits))])]
