"""Endpoints in continuous audio.

The segmenter looks back over a sliding window, and estimates the noise from that window alone, so it follows
any change. Each look fixes the time of the next, so the result does not depend on how the audio is chunked.
"""

import numpy as np

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.spectrum import N_BANDS, STEP, STEP_S, WINDOW, frame_count, mel_power
from sayagain.endpoint.scene import MIN_CONTRAST, MIN_STEPS, WORD_GAP_STEPS, Scene, longest_steps
from sayagain.endpoint.utterance import EndpointConfig, Heard, Patience, Utterance
from sayagain.result import Warning

HANG_S = 0.36  # of quiet ends an utterance: longer than the gap before a stop consonant
PAUSE_ROOM_S = 0.14  # on top of the longest pause that the takes hold
MAX_HANG_S = 1.0
CONTEXT_STEPS = 40  # the window is this much longer than the longest utterance
MARGIN_STEPS = 24  # in noise the detector may find only the stressed vowel
MIN_EVIDENCE = 1.5  # summed gain of a run that is worth a result
ONSET = 0.5  # gain of a single step that may open a second word
BLIP_STEPS, BLIP_DB = 11, 2.0  # shorter and fainter than this is the noise itself, and gets no result
CHECK_STEPS = 250  # between checks of the microphone


class Segmenter:
    """`endpoint` and `patience` may be set at any time. `start_s` is the first sample's time."""

    def __init__(self, endpoint: EndpointConfig, start_s: float = 0.0) -> None:
        self.endpoint = endpoint
        self.patience: Patience | None = None
        self._fault: tuple[Warning, ...] = ()
        self._restart(start_s)

    def _restart(self, start_s: float) -> None:
        self._origin_s = start_s
        self._pieces: list[Audio] = []  # from step `_first` on
        self._n_samples = 0  # in them
        self._mel: Floats = np.zeros((0, N_BANDS), np.float32)
        self._spoken = np.zeros(0, bool)  # for each row of `_mel`: it was part of an utterance
        self._first = 0  # Steps count from the origin.
        self._open = 0  # the first step that may belong to the next utterance
        self._look_at = self._hang()
        self._rambling = False  # speech went on too long, and has not paused since
        self._checked, self._peak = 0, 0.0

    @property
    def settled_s(self) -> float:
        """No audio before this time can be speech in a later utterance."""
        return self._origin_s + max(self._first, self._open) * STEP_S

    def feed(self, audio: Audio) -> list[Utterance]:
        self._pieces.append(audio)
        self._n_samples += len(audio.samples)
        found: list[Utterance] = []
        while self._first + frame_count(self._n_samples, STEP) >= self._look_at:
            found += self._look(self._look_at, final=False)
        return found

    def flush(self) -> list[Utterance]:
        """End the utterance now, as when push-to-talk is released. What follows starts afresh."""
        now = self._first + frame_count(self._n_samples, STEP)
        found = self._look(now, final=True) if now > self._open else []
        self._restart(self._origin_s + (self._first * STEP + self._n_samples) / RATE_HZ)
        return found

    def _hang(self) -> int:
        return round(min(MAX_HANG_S, max(HANG_S, self.endpoint.pause_s + PAUSE_ROOM_S)) / STEP_S)

    def _window(self, now: int) -> Audio:
        """Slide the window up to step `now`, and return its audio."""
        quiet = WORD_GAP_STEPS if self.endpoint.connected else self._hang()
        whole = Audio.join(self._pieces)
        first = max(self._first, now - longest_steps(self.endpoint) - CONTEXT_STEPS - quiet)
        end = (now - 1 - self._first) * STEP + WINDOW
        fresh = whole.samples[len(self._mel) * STEP : end]
        self._peak = max(self._peak, float(np.ptp(fresh)) / 2 if len(fresh) else 0.0)
        mel, dropped = mel_power(fresh, STEP), first - self._first
        self._mel = np.concatenate([self._mel, mel])[dropped:]
        self._spoken = np.concatenate([self._spoken, np.zeros(len(mel), bool)])[dropped:]
        self._pieces = [whole.part(slice(dropped * STEP, None))]
        self._first, self._n_samples = first, self._n_samples - dropped * STEP
        return whole.part(slice(dropped * STEP, end))

    def _look(self, now: int, *, final: bool) -> list[Utterance]:
        audio, hang = self._window(now), self._hang()
        now_s = self._origin_s + ((now - 1) * STEP + WINDOW) / RATE_HZ
        found = self._check_microphone(now, now_s)
        self._look_at = now + hang
        since, size = max(0, self._open - self._first), len(self._mel)
        scene = Scene(audio, self._mel, self.endpoint)
        if scene.silent:
            return found
        gain, contrast = scene.speech_gain(since)
        start, end = scene.speech(gain, 2 * hang, since)
        if end - start < MIN_STEPS or contrast < MIN_CONTRAST or gain[start:end].sum() < MIN_EVIDENCE:
            return found
        too_long = end - start > longest_steps(self.endpoint)
        begun = gain[-2:].sum() > 0 or gain[-1] > ONSET  # just now: a second word?
        if not (final or too_long):
            if size - end < hang:
                self._look_at = self._first + end + hang
                return found
            if begun and size - end < 2 * hang:
                self._look_at = now + 3
                return found

        continued = self._rambling and self._first + start - self._open < hang
        self._rambling = too_long
        if too_long or continued:
            self._open = self._first + end
            start_s, end_s = (self._origin_s + (self._first + step) * STEP_S for step in (start, end))
            heard = Heard(start_s=start_s, end_s=end_s, emitted_s=now_s, problem="too_long")
            return found if continued else [*found, Utterance.empty(heard)]
        heard = Heard(offset_s=self._origin_s + self._first * STEP_S, emitted_s=now_s)
        margin = WORD_GAP_STEPS if self.endpoint.connected else MARGIN_STEPS
        cut = (max(since, start - margin), min(size, end + margin))
        utterance = scene.utterance((start, end), cut, heard, self._spoken)
        if end - start < BLIP_STEPS and (utterance.heard.snr_db or 0) < BLIP_DB:
            self._open = self._first + end
            return found
        if self.patience and not final and size - end < WORD_GAP_STEPS:
            wait = round((self.patience(utterance) - now_s) / STEP_S)
            if wait > 0 or (begun and wait > -hang and size - end >= 2 * hang):
                self._look_at = now + min(max(wait, 3), hang)
                return found
        # A faint last sound went out with this utterance's margin, and must not start another.
        faint = np.flatnonzero(gain[end : min(cut[1], size - 2)] > 0)
        end += int(faint[-1]) + 1 if len(faint) else 0
        self._spoken[start:end], self._open = True, self._first + end
        return [*found, utterance]

    def _check_microphone(self, now: int, now_s: float) -> list[Utterance]:
        """Say once that the input is muted, and again only after it has come back."""
        if now - self._checked < CHECK_STEPS:
            return []
        fault: tuple[Warning, ...] = ("muted",) if self._peak == 0 else ()
        news, self._fault = fault and fault != self._fault, fault
        self._checked, self._peak = now, 0.0
        return [Utterance.empty(Heard(emitted_s=now_s, problem="no_speech", warnings=fault))] if news else []
