"""A stretch of audio that may hold speech: a whole clip, or a stream's last seconds."""

from statistics import fmean

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sayagain.arrays import Bools, Floats, Ints, kernel
from sayagain.audio.declip import declip
from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import (
    STEP,
    STEP_S,
    VOICE_BAND,
    WINDOW,
    bands_within,
    framed,
    mel_power,
    passband,
)
from sayagain.endpoint import band, detectors, health, noise, reference
from sayagain.endpoint.denoise import denoise
from sayagain.endpoint.salience import TOTAL, VOICE, best_run, lasting, measure, salience, widened
from sayagain.endpoint.utterance import EndpointConfig, Heard, Utterance

MIN_CONTRAST = 0.85  # steady noise stands out from itself by less; speech at 0 dB, by more
MIN_STEPS = 4  # shorter than any syllable
TRIMMED_NOISE_GAIN = 0.4  # the quietest frames of trimmed audio are still partly speech
LEVEL_STEPS = 10  # the loudest 200 ms can be measured in any noise; the whole word cannot
PEAK_STEPS = 6  # the most salient, whose mean is the speech's contrast
ACTIVE_SHARE = 0.5  # a word's mean power, as a share of that of its loudest 200 ms
THRESHOLD = 0.16  # of the way from the noise to the loudest speech: higher loses quiet syllables
ECHO = 0.6  # what follows a loud sound is held to this share of its threshold, or its echo passes for a word
ECHO_STEPS = 25
CLEAR_DB = 20  # where speech is this far above the noise...
STRAY_DB = 7  # ...a step this far above it is a syllable that the detector left out, not noise
# The user's syllables have this share of the loudest power, and the rest of the word lies so near them.
STRESSED, STRESSED_STEPS = 0.55, 13
BUSY = (0.8, 1.3)  # there is talk if this quantile of what lies further off is so many times the noise
WORD_GAP_STEPS = 100  # in a sentence, so far from the speech that was found may lie another word


def longest_steps(endpoint: EndpointConfig) -> int:
    """No command lasts longer than this, however slowly it is said."""
    return round((1.6 * endpoint.longest_s + 0.6) / STEP_S)


@kernel
def _spread(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    total = squares = 0.0
    for value in values:
        total += value
    for value in values:
        squares += (value - total / len(values)) ** 2
    return total / len(values), np.sqrt(squares / len(values))


@kernel
def _loudest(power: Floats, noise_power: float) -> float:
    """The greatest mean power above the noise in LEVEL_STEPS, which may reach past either end."""
    total = greatest = 0.0
    for step in range(len(power) + LEVEL_STEPS - 1):
        total += power[step] - noise_power if step < len(power) else 0.0
        total -= power[step - LEVEL_STEPS] - noise_power if step >= LEVEL_STEPS else 0.0
        greatest = max(greatest, total)
    return greatest / LEVEL_STEPS


@kernel
def _db_below(level: float, power: Floats) -> NDArray[np.uint8]:
    """From 0 to 60."""
    below = np.empty(len(power), np.uint8)
    for step in range(len(power)):
        below[step] = int(0.5 - 10 * np.log10(min(max(power[step] / level, 1e-6), 1.0)))
    return below


class Scene:
    def __init__(self, audio: Audio, mel: Floats, endpoint: EndpointConfig) -> None:
        """`mel` (n_steps, n_bands) is the audio's."""
        self._audio, self._endpoint = audio, endpoint
        self._bandwidth_hz = min(audio.bandwidth_hz, endpoint.bandwidth_hz)
        self._mel = mel[:, : bands_within(self._bandwidth_hz)]
        self._levels, self._sounding = measure(mel, self._mel.shape[1])
        self._power, self._total = self._levels[VOICE], self._levels[TOTAL]
        self._ranked = self._levels.compress(self._sounding, axis=1)
        self._ranked.sort()
        self._n_sounding = self._ranked.shape[1]
        self.silent = self._n_sounding < MIN_STEPS

    def speech_gain(self, since: int = 0) -> tuple[Floats, float]:
        """(n_steps,) positive where there is speech; and how far the speech after step `since` stands out."""
        # The share of the steps that cannot be speech: none, if the audio may be a trimmed take.
        free = 1 - self._endpoint.longest_s / (STEP_S * self._n_sounding)
        quantile, recent = min(max(free, 0.2), 0.5), max(0, since - ECHO_STEPS)
        excess = salience(self._levels, self._ranked, quantile, recent)
        usual = float(np.sort(excess[self._sounding])[int(quantile * self._n_sounding)])
        contrast = fmean(np.sort(excess[since:])[-PEAK_STEPS:].tolist()) - usual
        reach = max(contrast, ECHO * (float(excess[recent:].max()) - usual))
        gain = excess - (usual + max(THRESHOLD * reach, 0.05))
        if self._endpoint.detector != "likelihood":
            frames = framed(self._audio.samples, STEP)
            quiet = self._sounding & (excess <= usual)
            gain = np.where(
                self._sounding, detectors.speech_gain(self._endpoint.detector, frames, frames[quiet]), -1
            )
        return gain, contrast

    def speech(self, gain: Floats, longest_pause: int, since: int = 0) -> tuple[int, int]:
        """The strongest run after step `since`, with the words beyond its pauses."""
        longest_pause = max(longest_pause, WORD_GAP_STEPS * self._endpoint.connected)
        start, end = widened(*best_run(gain[since:]), gain[since:], self._power[since:], longest_pause)
        return since + start, since + end

    def utterance(
        self,
        speech: tuple[int, int],
        cut: tuple[int, int],
        heard: Heard,
        spoken: Bools | None = None,
        *,
        drawn_out: bool = False,
    ) -> Utterance:
        """`heard.offset_s` is the time of the scene's first step. `spoken` marks earlier utterances.

        Speech that is `drawn_out` may be partly someone else's, which then counts as noise.
        """
        (start, end), (first, last), power = speech, cut, self._power
        steps, trimmed = self._noise_steps(start, end, spoken)
        if drawn_out and not trimmed:
            steps = self._with_talk(steps, start, end)
        around, (noise_power, deviation) = noise.splice(self._audio.samples, steps), _spread(power[steps])
        if trimmed:
            around *= TRIMMED_NOISE_GAIN
            noise_power, deviation = noise_power * TRIMMED_NOISE_GAIN**2, 0.0
            size = (power + self._total)[first:last]
            audible = first + np.flatnonzero(size >= size.max() / 1000)
            start, end = int(audible[0]), int(audible[-1]) + 1
        samples = self._audio.samples[first * STEP : (last - 1) * STEP + WINDOW].copy()
        warnings = health.check(samples)
        if "clipped" in warnings:
            samples, power = declip(samples), power.copy()
            power[first:last] = mel_power(samples, STEP) @ VOICE_BAND  # The speech is now louder.
        level = max(_loudest(power[start:end], noise_power), 0.3 * noise_power, 1e-14)
        loudness = _db_below(level, lasting(power[first:last]) - (noise_power + deviation))
        if self._audio.reference is not None:
            wide = max(first, start - noise.GUARD_STEPS), min(last, end + noise.GUARD_STEPS)
            during = reference.as_heard(self._audio.reference, self._mel, steps, wide)
            around = around if during is None else during
        samples, around = denoise(self._endpoint.denoiser, samples, around)
        lowest_hz, highest_hz = band.carried(self._levels[:VOICE], self._sounding, first, last)
        lowest_hz, highest_hz = max(lowest_hz, self._endpoint.lowest_hz), min(highest_hz, self._bandwidth_hz)
        heard = replace(
            heard,
            offset_s=heard.offset_s + first * STEP_S,
            start_s=heard.offset_s + start * STEP_S,
            end_s=heard.offset_s + end * STEP_S,
            snr_db=float(10 * np.log10(ACTIVE_SHARE * level / max(noise_power, level * 1e-6))),
            band=float(passband(lowest_hz, highest_hz).mean()),
            warnings=warnings,
            loudness=loudness.tobytes(),
        )
        return Utterance(heard, samples, around, highest_hz, level, lowest_hz, self._endpoint.takes_noise)

    def _with_talk(self, steps: Ints, start: int, end: int) -> Ints:
        """All the steps round the loudest syllables, if they hold more than the noise in `steps`."""
        power = lasting(self._power)
        stressed = power > STRESSED * _loudest(self._power[start:end], 0.0)
        if not len(own := start + np.flatnonzero(stressed[start:end])):
            return steps
        near = np.convolve(stressed, np.ones(2 * STRESSED_STEPS + 1))[STRESSED_STEPS:-STRESSED_STEPS]
        beyond = self._sounding & (near == 0)
        reach = STRESSED_STEPS - noise.GUARD_STEPS
        (busy,) = noise.nearest(beyond, int(own[0]) - reach, int(own[-1]) + 1 + reach).nonzero()
        enough = len(busy) >= 2 * noise.CONTEXT_STEPS
        return busy if enough and np.quantile(power[busy], BUSY[0]) > BUSY[1] * power[steps].mean() else steps

    def _noise_steps(self, start: int, end: int, spoken: Bools | None) -> tuple[Ints, bool]:
        """The steps nearest the speech that hold only noise, and whether there were too few such."""
        quiet = self._sounding if spoken is None else self._sounding & ~spoken
        rank = self._n_sounding // (25 if self._endpoint.connected else 5)
        for row in (VOICE, TOTAL):
            usual = self._ranked[row, rank]
            if self._levels[row].max() > usual * 10 ** (CLEAR_DB / 10):
                quiet = quiet & (self._levels[row] < usual * 10 ** (STRAY_DB / 10))
        (steps,) = noise.nearest(quiet, start, end).nonzero()
        if len(steps):
            return steps, False
        (steps,) = self._sounding.nonzero()
        return np.sort(steps[np.log(self._mel[steps] + 1e-20).sum(axis=1).argsort()[:3]]), True
