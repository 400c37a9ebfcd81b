"""What one voter makes of an utterance in a vocabulary with sentences. It travels in `Scores.reading`."""

import msgspec


class Hypothesis(msgspec.Struct, frozen=True, array_like=True):
    """One whole sentence of the grammar, or one whole command as its only word."""

    words: tuple[str, ...]  # the grammar's word keys; a whole command is `lexicon.whole(name)`
    score: float  # higher is likelier; only differences within one reading count
    spans: tuple[tuple[int, int], ...]  # each word's first 20 ms step of the cut, and the step after its last
    fits: tuple[float, ...] = ()  # for each word, the log-odds that it is no unknown word


class Reading(msgspec.Struct, frozen=True):
    """A sentence that is not listed is taken to be no likelier than the last that is."""

    hypotheses: tuple[Hypothesis, ...]  # the best first, and then its nearest rivals at each word
    broken: float | None = None  # the score of the best start of a sentence that lacks its end
    free: float | None = None  # the score of the best words in any order...
    free_words: int = 0  # ...and how many they are
    # From a voter that calibrates itself: the log-odds that the speech is a whole sentence of the grammar.
    # Its scores are then log-probabilities, up to a constant.
    odds: float | None = None
