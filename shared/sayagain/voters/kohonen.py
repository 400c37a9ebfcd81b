"""Wavelet energies, named by a Kohonen codebook, and the Levenshtein distance to each command's spelling.

After Shokhirev, "Voice Control of Robots and Mobile Machinery". The heard noise is added to the codebook.
"""

import numpy as np

from sayagain.acoustic.gaussians import SPEECH_PRIOR, Densities, shrunk, squared_distances, whitener
from sayagain.arrays import Arrays, Floats, Ints, kernel
from sayagain.audio.spectrum import N_BANDS
from sayagain.decoding.viterbi import TEMPLATE_MOVES, Chains
from sayagain.decoding.warping import Lanes, Moves
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames, without_noise
from sayagain.features.wavelets import phoneme_starts
from sayagain.methods import KohonenSettings
from sayagain.settings import Settings
from sayagain.voters import templates
from sayagain.voters.base import Scores, TrainingSet
from sayagain.voters.goodness import cost, judged

MAX_TAKES = 12  # of a command; more would hardly move their mean
EPOCHS = 4
UNIT = Moves(1, 1, 0, 0)
EDITS = Moves(
    0.7, 0.1, 0, 0
)  # a cheaper insertion lets a command swallow the sounds that tell it from another
SPREAD = 3.0  # lower than a template's: a code may lie far from the sound that it names
ROUNDING = 15.0  # about the squared distance that a sound loses by becoming its code


@kernel
def learn_online(vectors: Floats, codes: Floats) -> None:
    """Winner takes all: the nearest code moves to `(1 - rate) code + rate vector`, at a rate of 1 / wins."""
    wins = np.ones(len(codes), np.float32)
    for vector in vectors:
        winner, nearest = 0, np.float32(1e30)
        for index in range(len(codes)):
            distance = np.float32(0)
            for at in range(len(vector)):
                distance += (vector[at] - codes[index, at]) ** 2
            if distance < nearest:
                winner, nearest = index, distance
        wins[winner] += 1
        for at in range(len(vector)):  # As an array expression, this takes seconds to compile.
            codes[winner, at] += (vector[at] - codes[winner, at]) / wins[winner]


def _spread_out(vectors: Floats, count: int) -> Floats:
    """Vectors to start from, each the furthest from those before it: a rare sound is what marks a word."""
    norms = np.square(vectors).sum(axis=1)
    chosen: list[int] = []
    nearest = np.full(len(vectors), np.inf, np.float32)
    while len(chosen) < count and nearest.max() > 1e-2:
        chosen.append(int(nearest.argmax()))
        np.minimum(nearest, norms - 2 * (vectors @ vectors[chosen[-1]]) + norms[chosen[-1]], out=nearest)
    return vectors[chosen]


def codebook(vectors: Floats, settings: KohonenSettings) -> Floats:
    codes = _spread_out(vectors, settings.codes)
    if settings.codebook == "kmeans":
        from sklearn.cluster import KMeans

        return np.asarray(KMeans(len(codes), init=codes, n_init=1).fit(vectors).cluster_centers_)
    rng = np.random.default_rng(0)
    learn_online(vectors[np.concatenate([rng.permutation(len(vectors)) for _ in range(EPOCHS)])], codes)
    return codes


def _by_phoneme(values: Floats, starts: Ints) -> Floats:
    lengths = np.diff(starts, append=len(values)).astype(np.float32)
    return np.asarray(np.add.reduceat(values, starts) / lengths[:, None])


def _sounds(word: Floats, settings: KohonenSettings) -> Floats:
    """What a command is spelled with: its steps, its phonemes, or each phoneme held while it lasts."""
    if settings.symbols == "steps":
        return word
    starts = phoneme_starts(word[:, :N_BANDS])
    lengths = np.diff(starts, append=len(word)) if settings.symbols == "held" else 1
    return np.repeat(_by_phoneme(word, starts), lengths, axis=0)


def reads_waveform(settings: Settings) -> bool:
    return settings.kohonen.wavelets != "packets"


def train(training_set: TrainingSet) -> Arrays:
    chosen, white = training_set.settings.kohonen, whitener(SPEECH_PRIOR)
    words, lengths, residuals = [], [], []
    for takes in training_set.takes:
        own = [
            log_steps(without_noise(take.frames.as_wavelets(chosen.wavelets)))[take.word]
            for take in takes[:: 1 + (len(takes) - 1) // MAX_TAKES]
        ]
        aligned = templates.warped(own, templates.most_average(own), white)
        words.append(_sounds(aligned.mean(axis=0), chosen))
        lengths.append(aligned.shape[1])
        residuals.append(templates.residuals(aligned))
    sounds, covariance = np.concatenate(words), shrunk(np.concatenate(residuals))
    vectors = sounds @ whitener(covariance)
    nearest = squared_distances(vectors, codebook(vectors, chosen)).argmin(axis=1)
    # Noise is added to energies, so each code is kept as the mean energies of the sounds that it names.
    _, spelling, counts = np.unique(nearest, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), sounds.shape[1]))
    np.add.at(sums, spelling, sounds)
    return {
        "sizes": np.array([len(word) for word in words]),
        "lengths": np.array(lengths),
        "spelling": spelling,
        "means": (sums / counts[:, None]).astype(np.float32),
        "covariance": covariance,
    }


@kernel
def _spelled(costs: Floats, spelling: Ints) -> Floats:
    """`costs[:, spelling]`, for which NumPy checks and copies each number on its own."""
    spelled = np.empty((len(costs), len(spelling)), np.float32)
    for step in range(len(costs)):
        for column in range(len(spelling)):
            spelled[step, column] = costs[step, np.uint32(spelling[column])]
    return spelled


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        self._settings, self._lengths = settings.kohonen, arrays["lengths"]
        self._codes = Densities(arrays)
        self._lanes = Lanes(arrays["sizes"])
        self._spelling = arrays["spelling"][self._lanes.rows]
        self.chains = Chains(arrays["sizes"], np.log(TEMPLATE_MOVES))

    def emissions(self, frames: Frames) -> Floats:
        match = self._codes.match(frames.as_wavelets(self._settings.wavelets))
        return _spelled(match.emissions(), self._spelling[self._lanes.columns])

    def score(self, frames: Frames) -> Scores:
        heard = frames.as_wavelets(self._settings.wavelets)
        match = self._codes.match(heard)
        # The last code is the noise itself.
        distances = np.concatenate([match.distances, match.noise[:, None]], axis=1)
        sounds, lengths = distances, np.ones(len(distances), int)
        if self._settings.symbols == "phonemes":
            starts = phoneme_starts(heard.steps[:, :N_BANDS])
            sounds, lengths = _by_phoneme(distances, starts), np.diff(starts, append=len(distances))
        moves = EDITS
        match self._settings.costs:
            case "unit":
                symbols = sounds.argmin(axis=1)
                costs, moves = (symbols[:, None] != np.arange(sounds.shape[1])).astype(np.float32), UNIT
            case "distance":
                codes = np.pad(match.means, ((0, 1), (0, 0)))
                costs = cost(squared_distances(codes[sounds.argmin(axis=1)], codes) + ROUNDING, SPREAD)
            case "unquantized":
                costs = cost(sounds, SPREAD)
        outside = costs[:, -1].copy()
        warp = self._lanes.warp(_spelled(costs, self._spelling), outside, moves)
        (path,) = warp.paths(slice(best := int(warp.totals.argmin()), best + 1))
        columns = path.repeat(lengths)
        (steps,) = (columns >= 0).nonzero()
        found = distances[steps, self._spelling[columns[steps]]]
        return judged(outside.sum() - warp.totals, steps, found, match.noise, self._lengths[best])
