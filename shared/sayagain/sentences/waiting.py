"""How long a live stream waits at a pause: not at all if the sentence cannot go on, and long if it must."""

from collections.abc import Callable
from functools import partial

from sayagain.arrays import Arrays
from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import Patience, Utterance
from sayagain.features.frames import extract
from sayagain.grammar import Graph
from sayagain.model import Manifest
from sayagain.sentences.lexicon import grammar_of
from sayagain.sentences.reader import Reader, load_recognizer
from sayagain.voters.table import TABLE, Voter

NEEDS_MORE_S = 1.5  # time to look up the next digit
MAY_GO_ON_S = 0.8  # less would act on the first half of a number; more makes every such sentence late
ENDED_S = 0.1  # after a last word that was too faint for the endpoint detector
STRAY_ODDS = 12.0  # words in any order fit so much better when the sound is no start of a sentence
PREFERRED: Voter = "dtw"  # the most accurate of the quick voters on sentences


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
            return partial(_over_at_s, reader, graph)
    return None


def _over_at_s(reader: Reader, graph: Graph, utterance: Utterance) -> float:
    reading = reader.read(extract(utterance))
    best, broken, free = reading.hypotheses[0], reading.broken or 0.0, reading.free or 0.0
    heard, node = utterance.heard, graph.walk(best.words)
    if broken > best.score:
        return (heard.end_s or 0.0) + NEEDS_MORE_S * (free - broken < STRAY_ODDS)
    end_s = heard.offset_s + STEP_S * best.spans[-1][1]
    if node is not None and graph.arcs[node]:
        return max(end_s, heard.end_s or 0.0) + MAY_GO_ON_S
    return end_s + ENDED_S
