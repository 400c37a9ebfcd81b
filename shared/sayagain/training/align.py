"""Find the word in each take of a command, and give each step of it a state (segmental k-means)."""

from collections.abc import Sequence

import numpy as np

from sayagain.acoustic.gaussians import SPEECH_PRIOR, squared_distances, student, whitener
from sayagain.decoding.viterbi import USUAL_MOVES, Chains
from sayagain.features.cepstrum import log_steps
from sayagain.features.frames import Frames, without_noise
from sayagain.voters.base import STEPS_A_STATE, Take
from sayagain.voters.hmm import weighted_means

MIN_STATES = 3
ROUNDS = 3
OUTSIDE_BONUS = 8.0  # for a step outside the word: a state may not claim the silence beside it

_WHITE = whitener(SPEECH_PRIOR)


def align(takes: Sequence[Frames]) -> list[Take]:
    clean = [without_noise(frames) for frames in takes]
    steps = [log_steps(mel) @ _WHITE for mel in clean]
    quiet = [np.tile(0.2 * frames.noise.mean(axis=0), (2, 1)) for frames in takes]
    outside = [
        student(squared_distances(own, log_steps(mel) @ _WHITE)) + np.float32(OUTSIDE_BONUS)
        for own, mel in zip(steps, quiet, strict=True)
    ]
    words = [frames.speech for frames in takes]
    lengths = [word.stop - word.start for word in words]
    n_states = max(MIN_STATES, round(float(np.median(lengths)) / STEPS_A_STATE))
    paths = [np.arange(length) * n_states // length for length in lengths]
    chain, states = Chains(np.array([n_states]), np.log(USUAL_MOVES)), np.eye(n_states, dtype=np.float32)
    for _ in range(ROUNDS):
        means = weighted_means(
            [own[word] for own, word in zip(steps, words, strict=True)], [states[path] for path in paths]
        )
        for index, own in enumerate(steps):
            start, paths[index] = chain.path(student(squared_distances(own, means)) - outside[index], 0)
            words[index] = slice(start, start + len(paths[index]))
    for path in paths:
        path[-1] = n_states - 1
    return [Take(*fields) for fields in zip(takes, clean, words, paths, strict=True)]
