"""Which takes teach the words of a vocabulary's sentences, and which words still need some."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sized
from typing import TYPE_CHECKING

from sayagain.backend import VocabularyInfo
from sayagain.settings import IGNORE
from sayagain.wording import listed

if TYPE_CHECKING:
    from sayagain.grammar import Graph

ENOUGH_TAKES = 3


def graph_of(sentences: str) -> Graph:
    from sayagain.grammar import compile_grammar

    return compile_grammar(sentences)


def word_folders(
    sentences: str | None, names: Iterable[str], typed: Collection[str]
) -> dict[str, tuple[str, ...]]:
    if sentences is None:
        return {}
    graph, whole = graph_of(sentences), {IGNORE, *typed}
    return {name: said for name in names if name not in whole and (said := graph.split(name))}


def times_said(sentences: str, takes: Mapping[str, Sized], typed: Collection[str]) -> Counter[str]:
    times: Counter[str] = Counter()
    for name, said in word_folders(sentences, takes, typed).items():
        times.update(said * len(takes[name]))
    return times


def script_for(info: VocabularyInfo, sentences: str, takes: int = 5, speaker: str | None = None) -> list[str]:
    """The sentences to record, so that every word has been said `takes` times, by `speaker` if given."""
    from sayagain.grammar import script

    counted = {
        name: [take for take in own if speaker in (None, take.speaker) and not take.missing]
        for name, own in info.commands.items()
    }
    return script(graph_of(sentences), takes, times_said(sentences, counted, info.typed))


def advice(
    sentences: str | None, takes: Mapping[str, Sized], typed: Collection[str], *, reads_text: bool
) -> Iterator[str]:
    """`reads_text` is whether the model has a voter that needs no takes."""
    times = Counter[str]() if sentences is None else times_said(sentences, takes, typed)
    spellings = {} if sentences is None else graph_of(sentences).spellings
    if few := [text for word, text in spellings.items() if 0 < times[word] < ENOUGH_TAKES]:
        yield f"These words have fewer than {ENOUGH_TAKES} takes, so record more: {listed(few)}."
    unsaid = [text for word, text in spellings.items() if not times[word]]
    if not reads_text and (unheard := [*unsaid, *(name for name in typed if not takes[name])]):
        yield f"These cannot be heard until they are recorded, since no voter reads text: {listed(unheard)}."
    elif times and unsaid:
        yield f"These words have no takes, and are recognized from their text: {listed(unsaid)}."
