"""Mel power of an utterance and of its noise, on a scale where the speech has level 1."""

import msgspec
import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.spectrum import FILTERS, STEP, STEP_S, bands_within, mel_power
from sayagain.endpoint.utterance import Utterance

FLOOR = (2e-5 * np.sqrt(FILTERS.sum(axis=1) / 8)).astype(np.float32)
"""(n_bands,) added to all that is compared, so that echo, hiss and digital silence look alike."""


class Frames(msgspec.Struct, frozen=True):
    """Bands above the utterance's bandwidth are zero."""

    utterance: Utterance
    mel: Floats  # (n_frames, n_bands) every 10 ms; n_frames is even
    noise: Floats  # (n_noise_steps, n_bands) every 20 ms

    @property
    def n_bands(self) -> int:
        return bands_within(self.utterance.bandwidth_hz)

    @property
    def speech(self) -> slice:
        """The 20 ms steps in which the endpoint detector heard speech: a hint, not to be trusted in noise."""
        heard = self.utterance.heard
        start, end = (round(((at or 0) - heard.offset_s) / STEP_S) for at in (heard.start_s, heard.end_s))
        return slice(start, min(end, len(self.mel) // 2))


def extract(utterance: Utterance) -> Frames:
    mel, noise = mel_power(utterance.samples), mel_power(utterance.noise, STEP)
    if len(mel) % 2:
        mel = np.concatenate([mel, mel[-1:]])
    for power in (mel, noise):
        power *= np.float32(1 / utterance.level)
        power[:, bands_within(utterance.bandwidth_hz) :] = 0
    return Frames(utterance, mel, noise)


def without_noise(frames: Frames) -> Floats:
    """(n_frames, n_bands) estimate of the speech alone, for a take that a model is made from."""
    around = np.pad(frames.mel, ((1, 1), (0, 0)), "edge")
    smooth = (around[:-2] + around[1:-1] + around[2:]) / 3 + 1e-12
    clean: Floats = frames.mel * np.maximum(1 - 1.3 * frames.noise.mean(axis=0) / smooth, 0.05)
    return clean
