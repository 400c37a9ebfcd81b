"""Endpoints in continuous audio.

The segmenter looks back over a sliding window, and estimates the noise from that window alone, so it follows
any change. Each look fixes the time of the next, so the result does not depend on how the audio is chunked.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sayagain.arrays import Floats
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.audio.spectrum import N_BANDS, STEP, STEP_S, WINDOW, frame_count, mel_power
from sayagain.endpoint.scene import MIN_CONTRAST, MIN_STEPS, WORD_GAP_STEPS, Scene, longest_steps
from sayagain.endpoint.utterance import EndpointConfig, Heard, Patience, Utterance
from sayagain.result import Warning

HANG_S = 0.36  # of quiet ends an utterance: longer than the gap before a stop consonant
PAUSE_ROOM_S = 0.14  # on top of the longest pause that the takes hold
MAX_HANG_S = 1.5
CONTEXT_STEPS = 40  # the window is this much longer than the longest utterance
MARGIN_STEPS = 24  # in noise the detector may find only the stressed vowel
MIN_EVIDENCE = 1.5  # summed gain of a run that is worth a result
WORD_EVIDENCE = 5.0  # with less, and as faint as a blip, it is not worth scoring: no such word is accepted
ONSET = 0.5  # gain of a single step that may open a second word
BLIP_STEPS, BLIP_DB = 11, 2.0  # shorter and fainter than this is the noise itself, and gets no result
CHECK_STEPS = 250  # between checks of the microphone
SOON_STEPS = 3  # until the next look, when a word may just have begun


class _Run(NamedTuple):
    """Speech that has not been sent yet. Its steps count from the start of the window."""

    start: int
    end: int
    gain: Floats  # of every step in the window

    @property
    def length(self) -> int:
        return self.end - self.start

    @property
    def evidence(self) -> float:
        return float(self.gain[self.start : self.end].sum())

    @property
    def quiet(self) -> int:
        """How many steps have passed since it ended."""
        return len(self.gain) - self.end

    @property
    def resumed(self) -> bool:
        """Whether a sound began just now, which may be a second word."""
        return bool(self.gain[-2:].sum() > 0 or self.gain[-1] > ONSET)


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
        self._checked, self._alive = 0, False  # when the microphone was checked; it has given a sound since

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
        self._alive = self._alive or bool((fresh != fresh[:1]).any())
        mel, dropped = mel_power(fresh, STEP), first - self._first
        self._mel = np.concatenate([self._mel, mel])[dropped:]
        self._spoken = np.concatenate([self._spoken, np.zeros(len(mel), bool)])[dropped:]
        self._pieces = [whole.part(slice(dropped * STEP, None))]
        self._first, self._n_samples = first, self._n_samples - dropped * STEP
        return whole.part(slice(dropped * STEP, end))

    def _time_s(self, step: int) -> float:
        """When a step of the window begins."""
        return self._origin_s + (self._first + step) * STEP_S

    @property
    def _since(self) -> int:
        """The window's first step that may belong to the next utterance."""
        return max(0, self._open - self._first)

    def _look(self, now: int, *, final: bool) -> list[Utterance]:
        """What has ended by step `now`. It also sets the time of the next look."""
        audio, now_s = self._window(now), self._origin_s + ((now - 1) * STEP + WINDOW) / RATE_HZ
        found, self._look_at = self._check_microphone(now, now_s), now + self._hang()
        scene = Scene(audio, self._mel, self.endpoint)
        if (run := self._find(scene)) is None:
            return found
        if run.length > longest_steps(self.endpoint):
            return found + self._refuse(run, now_s, ended=False)
        if not final and (wait := self._wait_for_quiet(run)):
            self._look_at = now + wait
            return found
        if self._continues_ramble(run):
            return found + self._refuse(run, now_s, ended=True)
        self._rambling = False

        margin = WORD_GAP_STEPS if self.endpoint.connected else MARGIN_STEPS
        cut = max(self._since, run.start - margin), run.end + min(run.quiet, margin)
        heard = Heard(offset_s=self._time_s(0), emitted_s=now_s)
        utterance = scene.utterance((run.start, run.end), cut, heard, self._spoken)
        faint = (utterance.heard.snr_db or 0) < BLIP_DB
        if faint and run.length < BLIP_STEPS:
            self._open = self._first + run.end
            return found
        if faint and run.evidence < WORD_EVIDENCE:
            utterance = Utterance.empty(replace(utterance.heard, problem="no_speech", loudness=b""))
        elif not final and (wait := self._wait_for_words(run, utterance, now_s)):
            self._look_at = now + wait
            return found
        self._mark_sent(run, cut[1])
        return [*found, utterance]

    def _find(self, scene: Scene) -> _Run | None:
        if scene.silent:
            return None
        gain, contrast = scene.speech_gain(self._since)
        if contrast < MIN_CONTRAST:
            return None
        run = _Run(*scene.speech(gain, 2 * self._hang(), self._since), gain)
        return None if run.length < MIN_STEPS or run.evidence < MIN_EVIDENCE else run

    def _wait_for_quiet(self, run: _Run) -> int:
        """Steps until the speaker may be known to have stopped, or 0 if that is known now."""
        hang = self._hang()
        if run.quiet < hang:
            return hang - run.quiet
        return SOON_STEPS if run.resumed and run.quiet < 2 * hang else 0

    def _wait_for_words(self, run: _Run, utterance: Utterance, now_s: float) -> int:
        """Steps until the next look at a sentence that may go on, or 0 if it is over."""
        if self.patience is None or run.quiet >= WORD_GAP_STEPS:
            return 0
        wait, hang = round((self.patience(utterance) - now_s) / STEP_S), self._hang()
        if wait > 0 or (run.resumed and wait > -hang and run.quiet >= 2 * hang):
            return min(max(wait, SOON_STEPS), hang)
        return 0

    def _continues_ramble(self, run: _Run) -> bool:
        return self._rambling and self._first + run.start - self._open < self._hang()

    def _refuse(self, run: _Run, now_s: float, *, ended: bool) -> list[Utterance]:
        """Speech that goes on too long is reported once, and the rest of it is dropped."""
        reported = self._continues_ramble(run)
        self._rambling, self._open = not ended, self._first + run.end
        start_s, end_s = self._time_s(run.start), self._time_s(run.end)
        heard = Heard(start_s=start_s, end_s=end_s, emitted_s=now_s, problem="too_long")
        return [] if reported else [Utterance.empty(heard)]

    def _mark_sent(self, run: _Run, cut_end: int) -> None:
        """A faint last sound went out with the utterance's margin, and must not start another."""
        (faint,) = (run.gain[run.end : min(cut_end, len(run.gain) - 2)] > 0).nonzero()
        end = run.end + (int(faint[-1]) + 1 if len(faint) else 0)
        self._spoken[run.start : end], self._open = True, self._first + end

    def _check_microphone(self, now: int, now_s: float) -> list[Utterance]:
        """Say once that the input is muted, and again only after it has come back."""
        if now - self._checked < CHECK_STEPS:
            return []
        fault: tuple[Warning, ...] = () if self._alive else ("muted",)
        news, self._fault = fault and fault != self._fault, fault
        self._checked, self._alive = now, False
        return [Utterance.empty(Heard(emitted_s=now_s, problem="no_speech", warnings=fault))] if news else []
