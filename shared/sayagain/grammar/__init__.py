"""`sentences.yaml`, in the format of Home Assistant's HassIL, as a graph of words."""

from functools import lru_cache

from sayagain.grammar.graph import Graph, Meaning, word_key
from sayagain.grammar.script import script

__all__ = ["SENTENCES_FILE", "Graph", "Meaning", "compile_grammar", "script", "word_key"]

SENTENCES_FILE = "sentences.yaml"


@lru_cache(maxsize=32)
def compile_grammar(text: str | None, phrases: tuple[str, ...] = ()) -> Graph:
    """Each of `phrases` is added as an intent of that name, whose one sentence is the name itself.

    Raises `bad_sentences` or `too_large`, with the line and the place. The graph is shared: never change it.
    """
    from sayagain.grammar.automata import to_graph
    from sayagain.grammar.templates import Network

    return to_graph(Network(text, phrases))
