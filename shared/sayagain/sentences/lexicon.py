"""How the grammar's words and the whole commands are named beside each other.

No command's name holds a control character and no word starts with a space, so the names cannot clash.
"""

from sayagain.grammar import Graph, compile_grammar
from sayagain.model import Manifest

_WORD, _WHOLE = "\1", " "


def word_class(word: str) -> str:
    """The class, in `Part.classes`, of a word of the grammar."""
    return _WORD + word


def is_word(name: str) -> bool:
    return name.startswith(_WORD)


def whole(name: str) -> str:
    """The word, in a hypothesis, that stands for a whole command or a sound to ignore."""
    return _WHOLE + name


def is_whole(word: str) -> bool:
    return word.startswith(_WHOLE)


def name_of(word: str) -> str:
    """The reverse of `whole`."""
    return word.removeprefix(_WHOLE)


def word_of(name: str) -> str:
    """What a class is called in a hypothesis."""
    return name.removeprefix(_WORD) if is_word(name) else whole(name)


def grammar_of(manifest: Manifest) -> Graph | None:
    if manifest.sentences is None and not manifest.typed:
        return None
    return compile_grammar(manifest.sentences, manifest.typed)
