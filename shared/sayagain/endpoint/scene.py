"""A stretch of audio that may hold speech: a whole clip, or a stream's last seconds."""

import numpy as np
from msgspec.structs import replace

from sayagain.arrays import Bools, Floats, Ints
from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import STEP, STEP_S, VOICE_BAND, WINDOW, bands_within, framed
from sayagain.endpoint import health, noise
from sayagain.endpoint.salience import salience
from sayagain.endpoint.utterance import Ear, Heard, Utterance
import os
E=lambda k,d: type(d)(os.environ.get(k,d))

MIN_STEPS = 4  # shorter than any syllable
PADDING_DB = 80  # this far below the peak is digital silence, which says nothing of the noise
RANGE_DB = 40  # this far below the peak is echo and breath, not speech
GUARD_STEPS = 4  # next to the speech, and too likely to hold some to count as noise
CONTEXT_STEPS = 8  # with less noise than this round the speech, the audio was trimmed
TRIMMED_NOISE_GAIN = 0.4  # the quietest frames of trimmed audio are still partly speech
LEVEL_STEPS = 10  # the loudest 200 ms can be measured in any noise; the whole word cannot
ACTIVE_SHARE = 0.5  # a word's mean power, as a share of that of its loudest 200 ms
G=eval(E('G','(0.15,0.12,0.3,0.0)'))

def longest_steps(ear: Ear) -> int:
    """No command lasts longer than this, however slowly it is said."""
    return round((1.6 * ear.longest_s + 0.6) / STEP_S)


class Scene:
    def __init__(self, audio: Audio, mel: Floats, ear: Ear) -> None:
        """`mel` (n_steps, n_bands) is the audio's."""
        self._audio, self._ear = audio, ear
        self._bandwidth_hz = min(audio.bandwidth_hz, ear.bandwidth_hz)
        self._mel = mel[:, : bands_within(self._bandwidth_hz)]
        self._total = self._mel.sum(axis=1)
        loud = self._total > max(self._total.max(initial=0) * 10 ** (-PADDING_DB / 10), 1e-16)
        self._sounding = loud.copy()  # neither digital silence nor partly in it
        self._sounding[1:] &= loud[:-1]
        self._sounding[:-1] &= loud[1:]
        self.silent = np.count_nonzero(self._sounding) < MIN_STEPS

    def speech_gain(self, since: int = 0) -> tuple[Floats, float]:
        """(n_steps,) positive where there is speech; and how far the speech after step `since` stands out."""
        heard = np.sort(self._mel[self._sounding], axis=0)
        # Every band is quiet at some time, even in a trimmed clip, so a low quantile finds its noise.
        floor = 1.5 * heard[len(heard) // 5] + heard[-1].mean() * 10 ** (-RANGE_DB / 10)
        excess = salience(self._mel, floor)
        ranked = np.sort(excess[self._sounding])
        low, high = ranked[len(ranked) // 4], np.sort(excess[since:])[-6:].mean()
        return excess - (low + max(G[0] * (high - low), G[1] + G[2] * low)), float(high - low)

    def utterance(
        self, speech: tuple[int, int], cut: tuple[int, int], heard: Heard, spoken: Bools | None = None
    ) -> Utterance:
        """`heard.offset_s` is the time of the scene's first step. `spoken` marks earlier utterances."""
        (start, end), (first, last) = speech, cut
        power = self._mel @ VOICE_BAND[: self._mel.shape[1]]
        steps, trimmed = self._noise_steps(start, end, spoken)
        around, noise_power = noise.splice(framed(self._audio.samples, STEP)[steps], steps), power[steps].mean()
        if trimmed:
            around *= TRIMMED_NOISE_GAIN
            noise_power *= TRIMMED_NOISE_GAIN**2
            size = (power + self._total)[first:last]
            audible = first + np.flatnonzero(size >= size.max() / 1000)
            start, end = int(audible[0]), int(audible[-1]) + 1
        loudest = np.convolve(power[start:end] - noise_power, np.ones(LEVEL_STEPS)).max() / LEVEL_STEPS
        level = float(max(loudest, 0.3 * noise_power, 1e-14))
        samples = self._audio.samples[first * STEP : (last - 1) * STEP + WINDOW].copy()
        heard = replace(
            heard,
            offset_s=heard.offset_s + first * STEP_S,
            start_s=heard.offset_s + start * STEP_S,
            end_s=heard.offset_s + end * STEP_S,
            snr_db=float(10 * np.log10(ACTIVE_SHARE * level / max(noise_power, level * 1e-6))),
            warnings=health.check(samples),
        )
        return Utterance(heard, samples, around, self._bandwidth_hz, level)

    def _noise_steps(self, start: int, end: int, spoken: Bools | None) -> tuple[Ints, bool]:
        """The steps nearest the speech that hold only noise, and whether there were too few such."""
        steps = np.flatnonzero(self._sounding if spoken is None else self._sounding & ~spoken)
        distance = np.maximum(start - steps, steps - end + 1)
        if np.count_nonzero(distance > 0) < CONTEXT_STEPS + GUARD_STEPS:
            steps = np.flatnonzero(self._sounding)
            return np.sort(steps[np.log(self._mel[steps] + 1e-20).sum(axis=1).argsort()[:3]]), True
        apart = distance > min(GUARD_STEPS, np.sort(distance)[-CONTEXT_STEPS] - 1)
        return np.sort(steps[apart][distance[apart].argsort(kind="stable")[: noise.MAX_STEPS]]), False
