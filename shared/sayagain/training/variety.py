"""Whether the takes are one person's or several people's."""

import math
from collections.abc import Sequence
from statistics import median, stdev

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from sayagain.audio.spectrum import STEP
from sayagain.features.cepstrum import TO_MFCC, log_steps
from sayagain.voters.base import Take

# Each pair is the spread of a command's takes that one voice stays below, and that only several reach.
TIMBRES = (3.0, 3.8)  # of their mean cepstra
PITCHES = (0.09, 0.16)  # of the log of their pitch
ALIKE_TIMBRE = 2.5  # with less, another pitch is the same person speaking up
USUAL_TIMBRE, PRIOR_TAKES = 2.0, 5  # a few takes that happen to differ do not make several people
MOST_COMMANDS = 20  # whose pitch is measured

_FRAME, _N_FFT = 2 * STEP, 2048
_PITCH_BINS = 200  # up to 1.6 kHz, where harmonics are clear
_PERIODS = (40, 260)  # in samples: 400 to 60 Hz


def variety(takes: Sequence[Sequence[Take]]) -> float:
    """0 if the takes sound like one person's, 1 if like several people's, of whom the next will differ."""
    timbre = _timbre_spread(takes)
    pitch = _pitch_spread(takes) if timbre > ALIKE_TIMBRE else 0.0
    return min(1.0, float(np.interp(timbre, TIMBRES, (0, 1)) + np.interp(pitch, PITCHES, (0, 1))))


def _timbre_spread(takes: Sequence[Sequence[Take]]) -> float:
    cepstra = [
        [log_steps(take.clean)[take.word].mean(axis=0) @ TO_MFCC[:, 2:16] for take in own] for own in takes
    ]
    scatter = sum(float(np.var(own, axis=0).sum()) * len(own) for own in cepstra)
    freedom = sum(len(own) - 1 for own in cepstra)
    return math.sqrt((scatter + PRIOR_TAKES * USUAL_TIMBRE**2) / (freedom + PRIOR_TAKES))


def _pitch_spread(takes: Sequence[Sequence[Take]]) -> float:
    """A word in a sentence follows the sentence's tune, so only those that were said alone count."""
    alone = ([take for take in own if not take.embedded] for own in takes)
    compared = [own for own in alone if len(own) > 1][:MOST_COMMANDS]
    return median([stdev(map(_log_period, own)) for own in compared] or [0.0])


def _log_period(take: Take) -> float:
    """By autocorrelation, in the five most strongly voiced frames."""
    samples = take.frames.utterance.samples[take.word.start * STEP : (take.word.stop + 1) * STEP]
    frames = sliding_window_view(np.pad(samples, (0, _FRAME)), _FRAME)[::STEP] * np.hanning(_FRAME)
    likeness = fft.irfft(np.abs(fft.rfft(frames, _N_FFT)[:, :_PITCH_BINS]), _N_FFT)[:, slice(*_PERIODS)]
    voiced = likeness[np.argsort(-likeness.max(axis=1))[:5]]
    return math.log(_PERIODS[0] + float(np.median(voiced.argmax(axis=1))))
