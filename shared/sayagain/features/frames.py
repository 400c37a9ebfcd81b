"""Mel power of an utterance and of its noise, on a scale where the speech has level 1."""

from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sayagain.arrays import Floats, kernel
from sayagain.audio.spectrum import FILTERS, HOP, STEP, STEP_S, bands_within, frame_starts, passband, power_at
from sayagain.endpoint.utterance import Utterance
from sayagain.features.cepstrum import FLOOR as FLOOR
from sayagain.features.cepstrum import log_steps
from sayagain.features.noise import NoiseStatistics, noise_statistics
from sayagain.features.wavelets import leaf_weights
from sayagain.methods import Wavelets

MASK = 0.5  # of the takes' noise: what is left of it in the models must not stand out

# Power is kept in steps of 0.4 dB, far finer than a frame's own randomness, so that it travels as one byte.
_LOWEST, _PER_NEPER = 2e-7, 11
_POWERS = np.r_[0, _LOWEST * np.exp(np.arange(1, 256) / _PER_NEPER)].astype(np.float32)
_TO_MEL, _FROM_MEL = FILTERS.T.copy(), FILTERS / FILTERS.sum(axis=1, keepdims=True)


class Frames(msgspec.Struct, frozen=True, dict=True):
    """Bands outside the utterance's passband are zero. Voters in one process share what is cached."""

    utterance: Utterance
    mel: Floats  # (n_frames, n_bands) every 10 ms; n_frames is even
    noise: Floats  # (n_noise_steps, n_bands) every 20 ms
    packets: Floats | None = None  # (n_steps + n_noise_steps, n_bands) wavelet packet energies of both

    @cached_property
    def steps(self) -> Floats:
        """(n_steps, 2 n_bands) log power and delta every 20 ms."""
        return log_steps(self.mel)

    @cached_property
    def noise_statistics(self) -> NoiseStatistics:
        return noise_statistics(self.noise)

    @property
    def n_bands(self) -> int:
        return bands_within(self.utterance.bandwidth_hz)

    @property
    def passband(self) -> Floats:
        """(n_bands,) 1 for each band that the channel carries."""
        return passband(self.utterance.lowest_hz, self.utterance.bandwidth_hz)

    @property
    def speech(self) -> slice:
        """The 20 ms steps in which the endpoint detector heard speech: a hint, not to be trusted in noise."""
        heard = self.utterance.heard
        start, end = (round(((at or 0) - heard.offset_s) / STEP_S) for at in (heard.start_s, heard.end_s))
        return slice(start, min(end, len(self.mel) // 2))

    def as_wavelets(self, wavelets: Wavelets) -> Frames:
        """The same utterance with wavelet energies in its bands, to which noise adds as to mel power."""
        energies = self.packets if wavelets == "packets" else None
        if energies is None:
            energies = _wavelet_energies(self.utterance, *_spectra(self.utterance), wavelets)
        n_steps = len(self.mel) // 2
        return Frames(self.utterance, energies[:n_steps].repeat(2, axis=0), energies[n_steps:])


class PackedFrames(msgspec.Struct, frozen=True):
    """Frames as they travel between workers."""

    utterance: Utterance
    codes: NDArray[np.uint8]  # the rows of mel, noise and packets
    n_frames: int
    n_noise_steps: int

    def unpacked(self) -> Frames:
        power, end = _POWERS.take(self.codes), self.n_frames + self.n_noise_steps
        return Frames(self.utterance, power[: self.n_frames], power[self.n_frames : end], power[end:])


def extract_packed(utterance: Utterance, *, waveform: bool = True) -> PackedFrames:
    """Leave out the `waveform` if no voter reads it: see `Manifest.reads_waveform`."""
    power, n_frames = _spectra(utterance)
    mel = power @ _TO_MEL
    mel *= passband(utterance.lowest_hz, utterance.bandwidth_hz) / utterance.level
    levels = np.concatenate([mel, _wavelet_energies(utterance, power, n_frames, "packets")])
    levels += 1e-3 * _LOWEST
    codes = _coded(np.log(levels, out=levels))
    kept = (
        utterance
        if waveform
        else replace(utterance, samples=utterance.samples[:0], noise=utterance.noise[:0])
    )
    return PackedFrames(kept, codes, n_frames, len(power) - n_frames)


def extract(utterance: Utterance) -> Frames:
    return extract_packed(utterance).unpacked()


@kernel
def _coded(log_power: Floats) -> NDArray[np.uint8]:
    codes = np.empty(log_power.shape, np.uint8)
    for row in range(len(codes)):
        for band in range(codes.shape[1]):
            code = (log_power[row, band] - np.log(_LOWEST)) * _PER_NEPER + 0.5
            codes[row, band] = int(min(max(code, 0.0), 255.0))
    return codes


def _spectra(utterance: Utterance) -> tuple[Floats, int]:
    """The power spectra of the cut and then of its noise, and how many are the cut's: an even number.

    The takes say nothing of what lay under their own noise, so a quieter utterance is masked to match them.
    """
    speech, noise = frame_starts(len(utterance.samples), HOP), frame_starts(len(utterance.noise), STEP)
    starts = np.concatenate([speech, speech[-1:][: len(speech) % 2], len(utterance.samples) + noise])
    power = power_at(np.concatenate([utterance.samples, utterance.noise]), starts)
    n_frames = len(starts) - len(noise)
    if utterance.takes_noise:
        wanted = MASK * utterance.level * 10 ** (np.frombuffer(utterance.takes_noise, np.uint8) / -10)
        lacking = np.maximum(wanted - FILTERS @ power[n_frames:].mean(axis=0), 0)
        power += lacking.astype(np.float32) @ _FROM_MEL
    return power, n_frames


def _wavelet_energies(utterance: Utterance, power: Floats, n_frames: int, wavelets: Wavelets) -> Floats:
    """(n_steps + n_noise_steps, n_bands) from what `_spectra` gives."""
    weights = leaf_weights(wavelets, utterance.lowest_hz, utterance.bandwidth_hz)
    energies: Floats = np.concatenate([power[:n_frames:2], power[n_frames:]]) @ weights
    energies *= 1 / utterance.level
    return energies


def without_noise(frames: Frames) -> Floats:
    """(n_frames, n_bands) estimate of the speech alone, for a take that a model is made from."""
    around = np.concatenate([frames.mel[:1], frames.mel, frames.mel[-1:]])
    smooth = (around[:-2] + around[1:-1] + around[2:]) / 3 + 1e-12
    clean: Floats = frames.mel * np.maximum(1 - 1.3 * frames.noise.mean(axis=0) / smooth, 0.05)
    return clean
