"""Find the words in sentences whose boundaries nobody marked: embedded training from a flat start.

Every sentence is one chain, made of its words' states. The words start as equal shares of it, and are
re-estimated by Baum-Welch while a temperature falls. A sentence is always matched with the means that the
other sentences give, or a rare word would learn whatever it was first given and never move.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from sayagain.acoustic.gaussians import (
    N_DIMS,
    SPEECH_PRIOR,
    SPEECH_PRIOR_STEPS,
    squared_distances,
    student,
    whitener,
)
from sayagain.arrays import Floats, Ints, kernel
from sayagain.audio.spectrum import STEP, STEP_S, WINDOW
from sayagain.decoding.viterbi import NEVER, USUAL_MOVES, Chains
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames, without_noise
from sayagain.training.align import MIN_STATES, OUTSIDE_BONUS
from sayagain.voters.base import Take

TEMPERATURES = np.geomspace(15, 8, 30).tolist()  # one for each round; colder ones keep early mistakes
WHITENED_ROUNDS = (15, 22)  # before these, distances are scaled to how the speaker's own words vary
PRIOR_STEPS = 0.2  # of average speech in every state's mean: a word that is said once matches any sound
PAUSE_MOVE = 0.02  # the probability of a pause after a word
AUDIBLE = 1e-3  # of the loudest step's power
LOUD_PENALTY = 10.0  # for a step of a pause, for each neper above that: or a faint ending is lost to its word
CONTEXT_STEPS = 12  # of its neighbours are kept on either side of a word

_WHITE = whitener(SPEECH_PRIOR)


@dataclass
class _Sentence:
    number: int
    words: Ints
    frames: Frames
    clean: Floats
    steps: Floats  # (n_steps, n_dims) whitened
    quiet: Floats  # (n_steps,) log-likelihood of a pause
    shares: list[Floats]  # for each word, (n_steps, its states) the probability of being in each

    def lengths(self) -> list[float]:
        return [float(share.sum()) for share in self.shares]


def align_sentences(said: Sequence[tuple[Sequence[str], Frames]]) -> dict[str, list[Take]]:
    """Each word's takes. A sentence may be a single word, which then anchors that word in the others."""
    names = list(dict.fromkeys(word for words, _ in said for word in words))
    numbers = {name: number for number, name in enumerate(names)}
    sentences = [
        _flat_start(number, np.array([numbers[word] for word in words]), frames)
        for number, (words, frames) in enumerate(said)
    ]
    for turn, temperature in enumerate(TEMPERATURES):
        if turn in WHITENED_ROUNDS:
            _whiten(sentences, _Models(sentences, len(names)))
        models = _Models(sentences, len(names))
        for sentence in sentences:
            emissions, moves, bounds = models.chain(sentence)
            shares = _posteriors(
                np.exp((emissions - emissions.max(axis=1, keepdims=True)) / temperature), moves
            )
            if shares.any():  # If not, it is too short to hold its words, and they stay evenly spread.
                sentence.shares = [shares[:, first:end] for first, end in bounds]
    models = _Models(sentences, len(names))
    takes: dict[str, list[Take]] = {name: [] for name in names}
    for sentence in sentences:
        for word, take in _cut_words(sentence, *models.chain(sentence)):
            takes[names[word]].append(take)
    return {name: own for name, own in takes.items() if own}


def _whiten(sentences: Sequence[_Sentence], models: _Models) -> None:
    """Volume is kept, so the temperatures and the likelihood of a pause still hold."""
    residuals = np.concatenate([models.residuals(sentence) for sentence in sentences])
    covariance = residuals.T @ residuals + SPEECH_PRIOR_STEPS * np.eye(N_DIMS)
    covariance /= np.exp(np.linalg.slogdet(covariance).logabsdet / N_DIMS)
    white = np.linalg.cholesky(np.linalg.inv(covariance)).astype(np.float32)
    for sentence in sentences:
        sentence.steps = sentence.steps @ white


def _flat_start(number: int, words: Ints, frames: Frames) -> _Sentence:
    clean = without_noise(frames)
    steps = log_steps(clean) @ _WHITE
    silence = log_steps(np.tile(0.2 * frames.noise.mean(axis=0), (2, 1))) @ _WHITE
    quiet = student(squared_distances(steps, silence))[:, 0] + np.float32(OUTSIDE_BONUS)
    power = (clean[::2] + clean[1::2]).sum(axis=1) / 2
    audible = frames.noise.mean(axis=0).sum() + AUDIBLE * power.max()
    quiet -= np.float32(LOUD_PENALTY) * np.log(np.maximum(power / audible, 1))
    speech = np.arange(len(steps))[frames.speech]
    loud = speech[
        quiet[speech] < student(squared_distances(steps[speech], steps[speech].mean(axis=0)[None]))[:, 0]
    ]
    speech = loud if len(loud) >= MIN_STATES * len(words) else speech
    shares = np.zeros((len(steps), MIN_STATES * len(words)), np.float32)
    shares[speech, np.arange(len(speech)) * shares.shape[1] // len(speech)] = 1
    return _Sentence(number, words, frames, clean, steps, quiet, np.hsplit(shares, len(words)))


class _Models:
    """Each word's states, one for each step of its present length: in a sentence, sounds are brief."""

    def __init__(self, sentences: Sequence[_Sentence], n_words: int) -> None:
        lengths: list[list[float]] = [[] for _ in range(n_words)]
        for sentence in sentences:
            if len(sentence.words) > 1:  # Alone, a word is said more slowly, and its states can be held.
                for word, length in zip(sentence.words, sentence.lengths(), strict=True):
                    lengths[word].append(length)
        self._sizes = np.array([max(MIN_STATES, round(np.median(own))) for own in lengths])
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self._sums = np.zeros((self._sizes.sum(), _WHITE.shape[1] + 1), np.float32)  # The last is a count.
        for sentence in sentences:
            pairs = zip(sentence.shares, self._sizes[sentence.words], strict=True)
            sentence.shares = [share @ _resampling(share.shape[1], size) for share, size in pairs]
            states, sums = self._statistics(sentence)
            self._sums[states] += sums
        total = self._sums.sum(axis=0)
        self._sums += PRIOR_STEPS * total / total[-1]

    def _states(self, sentence: _Sentence) -> Ints:
        return np.concatenate([self._firsts[word] + np.arange(self._sizes[word]) for word in sentence.words])

    def _statistics(self, sentence: _Sentence) -> tuple[Ints, Floats]:
        """The states that the sentence holds, and what it adds to the sums of each."""
        states, places = np.unique(self._states(sentence), return_inverse=True)
        counted = np.column_stack([sentence.steps, np.ones(len(sentence.steps), np.float32)])
        sums = np.zeros((len(states), counted.shape[1]), np.float32)
        np.add.at(sums, places, np.hstack(sentence.shares).T @ counted)
        return states, sums

    def _means(self, sentence: _Sentence) -> Floats:
        """Of the sentence's states, as the other sentences have them."""
        held, own = self._statistics(sentence)
        others = (self._sums[held] - own)[np.searchsorted(held, self._states(sentence))]
        means: Floats = others[:, :-1] / np.maximum(others[:, -1:], PRIOR_STEPS)
        return means

    def residuals(self, sentence: _Sentence) -> Floats:
        """How far each step that is surely speech lies from its likeliest state."""
        shares = np.hstack(sentence.shares)
        return (sentence.steps - self._means(sentence)[shares.argmax(axis=1)])[shares.sum(axis=1) > 0.9]

    def chain(self, sentence: _Sentence) -> tuple[Floats, Floats, Ints]:
        """Emissions, moves as probabilities, and each word's states. A pause lies round every word."""
        gains = student(squared_distances(sentence.steps, self._means(sentence))) - sentence.quiet[:, None]
        edges = np.r_[0, np.cumsum(self._sizes[sentence.words])]
        pauses = edges + np.arange(len(edges))
        moves = np.tile(USUAL_MOVES[:, None], pauses[-1] + 1)
        moves[:, pauses] = [[1], [PAUSE_MOVE], [0]]
        moves[2, pauses[:-1] + 1], moves[2, pauses[:-1] + 2] = USUAL_MOVES[1], 0
        return np.insert(gains, edges, 0, axis=1), moves, np.column_stack([pauses[:-1] + 1, pauses[1:]])


def _resampling(old: int, new: int) -> Floats:
    """(old, new) the share of each old state that falls in each new one."""
    edges = np.arange(new + 1) * old / new - np.arange(old)[:, None]
    return np.diff(edges.clip(0, 1)).astype(np.float32)


@kernel
def _posteriors(likelihoods: Floats, moves: Floats) -> Floats:
    """Forward-backward on one chain whose first and last states may be left out. Zeros if it has no path."""
    n_steps, n_states = likelihoods.shape
    alpha, beta = np.zeros((n_steps + 1, n_states)), np.zeros(n_states)
    alpha[0, 0] = beta[-1] = beta[-2] = 1
    for time in range(n_steps):
        for s in range(n_states):
            for back in range(min(s, 2) + 1):
                alpha[time + 1, s] += alpha[time, s - back] * moves[back, s] * (likelihoods[time, s] + 1e-30)
        alpha[time + 1] /= alpha[time + 1].sum()
    shares = np.zeros((n_steps, n_states), np.float32)
    for time in range(n_steps - 1, -1, -1):
        both = alpha[time + 1] * beta
        if both.sum() < 1e-300:
            return np.zeros_like(shares)
        shares[time] = both / both.sum() + 1e-20  # Denormal numbers would slow every later product.
        later, beta = beta * (likelihoods[time] + 1e-30), np.zeros(n_states)
        for s in range(n_states):
            for back in range(min(s, 2) + 1):
                beta[s - back] += later[s] * moves[back, s]
        beta /= beta.sum()
    return shares


def _cut_words(sentence: _Sentence, emissions: Floats, moves: Floats, bounds: Ints) -> list[tuple[int, Take]]:
    inner = np.where(moves > 0, np.log(moves + 1e-30), NEVER)[:, 1:-1]
    start, path = Chains(np.array([inner.shape[1]]), inner).path(np.ascontiguousarray(emissions[:, 1:-1]), 0)
    takes = []
    for word, (first, end) in zip(sentence.words, bounds - 1, strict=True):
        begin, stop = map(int, np.searchsorted(path, [first, end]))
        if stop - begin > 1:
            states = np.r_[path[begin : stop - 1] - first, end - first - 1]
            takes.append((int(word), _take(sentence, start + begin, states)))
    return takes


def _take(sentence: _Sentence, start: int, states: Ints) -> Take:
    """A word with a little of what is round it, as an utterance of its own."""
    frames, n_steps = sentence.frames, len(sentence.steps)
    first, end = max(0, start - CONTEXT_STEPS), min(n_steps, start + len(states) + CONTEXT_STEPS)
    utterance, offset_s = frames.utterance, frames.utterance.heard.offset_s
    times = {"offset_s": first, "start_s": start, "end_s": start + len(states)}
    part = Frames(
        replace(
            utterance,
            heard=replace(utterance.heard, **{name: offset_s + STEP_S * at for name, at in times.items()}),
            samples=utterance.samples[first * STEP : end * STEP + WINDOW - STEP // 2],
        ),
        frames.mel[2 * first : 2 * end],
        frames.noise,
        None if frames.packets is None else np.vstack([frames.packets[first:end], frames.packets[n_steps:]]),
    )
    word = slice(start - first, start - first + len(states))
    number = sentence.number if len(sentence.words) > 1 else None
    return Take(part, sentence.clean[2 * first : 2 * end], word, states, number)
