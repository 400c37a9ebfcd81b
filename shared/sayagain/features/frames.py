"""Mel power of an utterance and of its noise, on a scale where the speech has level 1."""

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sayagain.arrays import Floats
from sayagain.audio.spectrum import FILTERS, HOP, STEP, STEP_S, bands_within, passband, power_spectrum
from sayagain.endpoint.utterance import Utterance
from sayagain.features.wavelets import leaf_weights
from sayagain.methods import Wavelets

FLOOR = (2e-5 * np.sqrt(FILTERS.sum(axis=1) / 8)).astype(np.float32)
"""(n_bands,) added to all that is compared, so that echo, hiss and digital silence look alike."""

MASK = 0.5  # of the takes' noise: what is left of it in the models must not stand out

# Power is kept in steps of 0.4 dB, far finer than a frame's own randomness, so that it travels as one byte.
_LOWEST, _PER_NEPER = 2e-7, 11
_POWERS = np.r_[0, _LOWEST * np.exp(np.arange(1, 256) / _PER_NEPER)].astype(np.float32)


class Frames(msgspec.Struct, frozen=True):
    """Bands outside the utterance's passband are zero."""

    utterance: Utterance
    mel: Floats  # (n_frames, n_bands) every 10 ms; n_frames is even
    noise: Floats  # (n_noise_steps, n_bands) every 20 ms
    packets: Floats | None = None  # (n_steps + n_noise_steps, n_bands) wavelet packet energies of both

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
            energies = np.concatenate(_spectra(self.utterance, STEP)) @ _wavelet_weights(
                self.utterance, wavelets
            )
        speech, noise = np.split(energies, [len(self.mel) // 2])
        return Frames(self.utterance, np.repeat(speech, 2, axis=0), noise)


class PackedFrames(msgspec.Struct, frozen=True):
    """Frames as they travel between workers."""

    utterance: Utterance
    codes: NDArray[np.uint8]  # the rows of mel, noise and packets
    n_frames: int
    n_noise_steps: int

    def unpacked(self) -> Frames:
        edges = [self.n_frames, self.n_frames + self.n_noise_steps]
        return Frames(self.utterance, *np.split(_POWERS.take(self.codes), edges))


def extract_packed(utterance: Utterance, *, waveform: bool = True) -> PackedFrames:
    """Leave out the `waveform` if no voter reads it: see `Manifest.reads_waveform`."""
    speech, noise = _spectra(utterance, HOP)
    power = np.concatenate([speech, speech[-1:][: len(speech) % 2], noise])
    n_frames, scale = len(power) - len(noise), np.float32(1 / utterance.level)
    mel = power @ FILTERS.T * (scale * passband(utterance.lowest_hz, utterance.bandwidth_hz))
    packets = np.concatenate([speech[::2], noise]) @ _wavelet_weights(utterance, "packets")
    levels = np.log(np.concatenate([mel, packets]) * np.float32(1 / _LOWEST) + np.float32(1e-3))
    codes = (levels * np.float32(_PER_NEPER) + np.float32(0.5)).clip(0, 255).astype(np.uint8)
    kept = (
        utterance
        if waveform
        else replace(utterance, samples=utterance.samples[:0], noise=utterance.noise[:0])
    )
    return PackedFrames(kept, codes, n_frames, len(noise))


def extract(utterance: Utterance) -> Frames:
    return extract_packed(utterance).unpacked()


def _spectra(utterance: Utterance, hop: int) -> tuple[Floats, Floats]:
    """The power spectra of the cut and of its noise.

    The takes say nothing of what lay under their own noise, so a quieter utterance is masked to match them.
    """
    speech, noise = power_spectrum(utterance.samples, hop), power_spectrum(utterance.noise, STEP)
    if utterance.takes_noise:
        wanted = MASK * utterance.level * 10 ** (np.frombuffer(utterance.takes_noise, np.uint8) / -10)
        lacking = np.maximum(wanted - FILTERS @ noise.mean(axis=0), 0)
        mask = (lacking / FILTERS.sum(axis=1) @ FILTERS).astype(np.float32)
        return speech + mask, noise + mask
    return speech, noise


def _wavelet_weights(utterance: Utterance, wavelets: Wavelets) -> Floats:
    weights = leaf_weights(wavelets, utterance.lowest_hz, utterance.bandwidth_hz)
    return weights * np.float32(1 / utterance.level)


def without_noise(frames: Frames) -> Floats:
    """(n_frames, n_bands) estimate of the speech alone, for a take that a model is made from."""
    around = np.pad(frames.mel, ((1, 1), (0, 0)), "edge")
    smooth = (around[:-2] + around[1:-1] + around[2:]) / 3 + 1e-12
    clean: Floats = frames.mel * np.maximum(1 - 1.3 * frames.noise.mean(axis=0) / smooth, 0.05)
    return clean
