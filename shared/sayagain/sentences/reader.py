"""A voter reads an utterance: it searches the grammar with its own models of the words."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sayagain.arrays import Arrays, Floats
from sayagain.decoding.graph import Arcs, Lattice, Path, Search
from sayagain.decoding.viterbi import NEVER, Chains
from sayagain.features.frames import Frames
from sayagain.grammar import Graph
from sayagain.model import Manifest
from sayagain.sentences.lexicon import grammar_of, is_whole, word_of
from sayagain.sentences.reading import Hypothesis, Reading
from sayagain.voters import load_voter
from sayagain.voters.base import Connected, Recognizer, Scores
from sayagain.voters.table import TABLE, Family, Voter

MOST_HYPOTHESES = 16
BEAM = 25.0  # no hypothesis is listed beyond the first that is so many log-odds behind the best
NOISY_DB = (14.0, 26.0)  # the step penalty fades out between these SNRs
TELLING_STEPS = 28  # a word's fit tells more the longer the word is, up to this length
FILLER_STATES = 6  # a word with no takes lasts at least so many steps...
FILLER_PENALTY = 0.5  # ...and each scores this much less than the best sound


class SearchConfig(NamedTuple):
    """Penalties are in log-odds."""

    scale: float  # log-odds for each unit of the emissions: neighbouring steps are far from independent
    word_penalty: float  # more inserts fewer words into noise, and loses more short ones
    step_penalty: float  # the same for each step of a word, and only in noise, which may be other voices
    edge_penalty: float  # less follows hurried speech, and tells words apart less by their ends
    moves_weight: float  # of the chains' own moves, which keep a word near its usual length
    known_odds: float  # that a word which fits as well as can be is a word of the vocabulary
    usual_shortfall: float  # by which a step of the right word scores less than the best sound does
    shortfall_weight: float  # what any more takes from `known_odds`


CONFIGS: dict[Family, SearchConfig] = {
    "templates": SearchConfig(
        scale=0.08,
        word_penalty=1.0,
        step_penalty=0.0,
        edge_penalty=0.4,
        moves_weight=0.12,
        known_odds=6.0,
        usual_shortfall=0.11,
        shortfall_weight=0.5,
    ),
    "network": SearchConfig(
        scale=0.3,
        word_penalty=5.0,
        step_penalty=0.55,
        edge_penalty=2.0,
        moves_weight=0.3,
        known_odds=5.3,
        usual_shortfall=0.09,
        shortfall_weight=1.35,
    ),
}


def load_recognizer(manifest: Manifest, voter: Voter, arrays: Arrays) -> Recognizer:
    """In a vocabulary with sentences, its scores hold a reading."""
    recognizer, graph = load_voter(voter, arrays, manifest.settings), grammar_of(manifest)
    if graph is None or not isinstance(recognizer, Connected):
        return recognizer
    return Reader(recognizer, graph, manifest.parts[voter].classes, CONFIGS[TABLE[voter].family])


class Reader:
    def __init__(
        self, voter: Connected, graph: Graph, classes: tuple[str, ...], config: SearchConfig
    ) -> None:
        self._voter, self._config, self._n_classes = voter, config, len(classes)
        known = {word_of(name): chain for chain, name in enumerate(classes)}
        wholes = [word for word in known if is_whole(word)]
        # A whole command is a sentence of one word, which ends at a node of its own.
        links = [(node, word, to) for node, own in enumerate(graph.arcs) for word, to in own.items()]
        links += [(0, word, len(graph.arcs)) for word in wholes]
        # Words with no takes all sound alike here, so one of them stands for all that join the same nodes.
        links = list({(node, known.get(word), to): (node, word, to) for node, word, to in links}.values())
        sources, self._words, targets = zip(*links, strict=True)
        self._finals = np.isin(np.arange(len(graph.arcs) + 1), [*graph.finals, len(graph.arcs)])
        spoken = np.array([known.get(word, len(classes)) for word in self._words])
        self._has_wholes = bool(wholes)

        own = voter.chains.moves
        moves = np.where(own > NEVER / 2, own * config.moves_weight, NEVER)
        filler = np.tile([[0], [0], [NEVER]], FILLER_STATES)
        chains = Chains(np.r_[voter.chains.sizes, FILLER_STATES], np.hstack([moves, filler]))
        self._n_states, penalties = own.shape[1], (config.word_penalty, config.edge_penalty)
        arcs = Arcs(np.array(sources), np.array(targets), spoken, self._finals)
        self._sentences = Search(chains, arcs, *penalties)
        every = np.unique(np.r_[np.arange(len(classes)), spoken])
        self._any_order = Search(chains, Arcs(0 * every, 0 * every, every, np.ones(1, bool)), *penalties)

    def score(self, frames: Frames) -> Scores:
        unscored = Scores(np.zeros(self._n_classes, np.float32), {})
        return replace(self._voter.score(frames) if self._has_wholes else unscored, reading=self.read(frames))

    def read(self, frames: Frames) -> Reading:
        snr_db = frames.utterance.heard.snr_db or 0.0
        heard = self._voter.emissions(frames) * np.float32(self._config.scale)
        heard -= np.float32(self._config.step_penalty * np.interp(snr_db, NOISY_DB, (1, 0)))
        best_sound = heard.max(axis=1, initial=0)
        filler = np.repeat(best_sound[:, None] - np.float32(FILLER_PENALTY), FILLER_STATES, axis=1)
        emissions = np.hstack([heard[:, : self._n_states], filler])
        lattice, ceiling = self._lattice(emissions), np.r_[0, np.cumsum(best_sound)].tolist()
        hypotheses: list[Hypothesis] = []
        for path in islice(lattice.paths(), MOST_HYPOTHESES):
            hypotheses.append(self._hypothesis(path, ceiling))
            if path.score < hypotheses[0].score - BEAM:
                break
        broken = float(lattice.reached[~self._finals].max())
        free = self._any_order.best(emissions)
        return Reading(tuple(hypotheses), broken, free.score, len(free.steps))

    def _lattice(self, emissions: Floats) -> Lattice:
        """An utterance that is too short for any sentence gets steps in which every word is unlikely."""
        while (lattice := self._sentences.lattice(emissions)).reached[self._finals].max() < NEVER / 2:
            emissions = np.vstack([emissions, np.full_like(emissions, min(emissions.min(), -1))])
        return lattice

    def _hypothesis(self, path: Path, ceiling: list[float]) -> Hypothesis:
        last, config = len(ceiling) - 1, self._config
        words, spans, fits = [], [], []
        for arc, start, end, score in path.steps:
            words.append(self._words[arc])
            spans.append((min(start, last), min(end, last)))
            shortfall = ceiling[min(end, last)] - ceiling[min(start, last)] - score - config.word_penalty
            excess = (shortfall / (end - start) - config.usual_shortfall) * min(end - start, TELLING_STEPS)
            fits.append(config.known_odds - config.shortfall_weight * excess)
        return Hypothesis(tuple(words), path.score, tuple(spans), tuple(fits))
