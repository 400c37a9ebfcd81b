"""What a grammar adds to training: takes of its words, the order they come in, and how long to listen."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median

from msgspec.structs import replace

from sayagain.audio.signal import STEP_S
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import Frames
from sayagain.grammar import Graph
from sayagain.sentences.lexicon import word_class
from sayagain.training.align import align
from sayagain.training.embedded import align_sentences
from sayagain.voters.base import Take

TYPED_WORD_S = 0.45  # how long a word with no takes is taken to last
GAP_S = 0.4  # allowed for between any two words, on top of the room that is left for slow speech
TYPED_PAUSE_S = 0.5  # inside a sentence that no takes can follow as it is said
SEQUENCES_A_WORD = 20
SEQUENCE_WORDS = 5  # a network hears no further than a word's neighbours


def word_takes(said: Sequence[tuple[Sequence[str], Frames]]) -> dict[str, list[Take]]:
    """The takes of each word's class, from recordings of one word or several."""
    embedded = {word for words, _ in said if len(words) > 1 for word in words}
    alone = defaultdict(list)
    for words, frames in said:
        if words[0] not in embedded:
            alone[words[0]].append(frames)
    takes = {word: align(own) for word, own in alone.items()}
    if embedded:
        takes |= align_sentences([(words, frames) for words, frames in said if words[0] in embedded])
    return {word_class(word): takes[word] for word in sorted(takes)}


def sequences(graph: Graph, classes: Sequence[str]) -> list[list[int]]:
    """Stretches of sentences, as class numbers, drawn so that each word is in the middle of some."""
    numbers, rng = {name: number for number, name in enumerate(classes)}, random.Random(0)
    before, after, places = defaultdict(list), defaultdict(list), defaultdict(list)
    for node, arcs in enumerate(graph.arcs):
        for word, target in arcs.items():
            if (number := numbers.get(word_class(word))) is not None:
                before[target].append((number, node))
                after[node].append((number, target))
                places[number].append((node, target))

    def walk(node: int, ways: Mapping[int, Sequence[tuple[int, int]]]) -> list[int]:
        words: list[int] = []
        while ways[node] and len(words) < SEQUENCE_WORDS // 2:
            number, node = rng.choice(ways[node])
            words.append(number)
        return words

    drawn = [
        [*walk(node, before)[::-1], number, *walk(target, after)]
        for number, own in places.items()
        for node, target in rng.choices(own, k=SEQUENCES_A_WORD)
    ]
    return [words for words in drawn if len(words) > 1]


def sentence_endpoint(
    endpoint: EndpointConfig, graph: Graph, takes: Mapping[str, Sequence[Take]]
) -> EndpointConfig:
    """Leaves room for the longest sentence."""
    recorded = {word: own for word in graph.words if (own := takes.get(word_class(word)))}
    lengths_s = {word: STEP_S * median(len(take.states) for take in own) for word, own in recorded.items()}
    rest_s = [0.0] * len(graph.arcs)
    for node, arcs in reversed(list(enumerate(graph.arcs))):
        ways = (lengths_s.get(word, TYPED_WORD_S) + GAP_S + rest_s[target] for word, target in arcs.items())
        rest_s[node] = max(ways, default=0.0)
    connected = any(graph.arcs[node] for node in graph.arcs[0].values())
    typed = connected and len(recorded) < len(graph.words)
    return replace(
        endpoint,
        longest_s=max(endpoint.longest_s, rest_s[0]),
        pause_s=max(endpoint.pause_s, TYPED_PAUSE_S * typed),
        connected=connected,
    )
