"""How long a live stream waits at a pause: not at all if the sentence cannot go on, and long if it must."""

from collections.abc import Callable
from functools import partial

from sayagain.arrays import Arrays
from sayagain.endpoint.utterance import Utterance
from sayagain.features.frames import extract
from sayagain.grammar import Graph
from sayagain.model import Manifest
from sayagain.sentences.lexicon import grammar_of
from sayagain.sentences.reader import Reader, load_recognizer
from sayagain.voters.table import TABLE, Voter

type Patience = Callable[[Utterance], float]
"""The seconds of quiet that must follow what has been said so far, for it to be over."""

NEEDS_MORE_S = 1.5  # time to look up the next digit
MAY_GO_ON_S = 0.8  # less would act on the first half of a number; more makes every such sentence late
STRAY_ODDS = 12.0  # words in any order fit so much better when the sound is no start of a sentence
PREFERRED: Voter = "dtw"  # of the quick voters it is the best for its cost


def patience(manifest: Manifest, arrays_of: Callable[[Voter], Arrays]) -> Patience | None:
    """One quick voter reads each pause, ahead of the vote. None if there is nothing to wait for."""
    graph = grammar_of(manifest)
    if graph is None or not manifest.endpoint.connected:
        return None
    voters = [
        voter for voter, part in manifest.parts.items() if TABLE[voter].needs == "takes" and not part.stale
    ]
    for voter in sorted(voters, key=lambda voter: voter != PREFERRED):
        if isinstance(reader := load_recognizer(manifest, voter, arrays_of(voter)), Reader):
            return partial(_wait_s, reader, graph)
    return None


def _wait_s(reader: Reader, graph: Graph, utterance: Utterance) -> float:
    reading = reader.read(extract(utterance))
    best, broken, free = reading.hypotheses[0], reading.broken or 0.0, reading.free or 0.0
    if broken > best.score:
        return NEEDS_MORE_S if free - broken < STRAY_ODDS else 0.0
    node = graph.walk(best.words)
    return MAY_GO_ON_S if node is not None and graph.arcs[node] else 0.0
