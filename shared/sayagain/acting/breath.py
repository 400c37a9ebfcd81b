"""A wake word and a command in one breath, as in "computer, lights on".

The recognizers reject that as one utterance, or hear only its louder part. So it is cut, and each part is
judged alone. The cut counts only if that gives the wake word, and then something that was meant as a command.
A command that follows one of the profile's own tones is parted from it in the same way.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator

import numpy as np
from msgspec.structs import replace

from sayagain.arrays import Floats
from sayagain.audio.signal import STEP_S, PcmFormat
from sayagain.audio.wav import to_wav
from sayagain.result import Result

_FINAL = ("no_speech", "too_long", "ignored", "expired")
_SHORTEST_WORD_S = 0.25
_LOOK_BACK_S = 1.5  # for a wake word that the endpointer left out, and for the noise before it
_QUIET_S = 0.25
_N_DIPS = 2  # Each cut that is tried costs one recognition, for any talk in the room.


class Tape:
    """The last `kept_s` of a stream. One thread may add while another reads."""

    def __init__(self, pcm: PcmFormat, kept_s: float) -> None:
        self.pcm = pcm
        self._kept_bytes = kept_s * pcm.rate_hz * 2 * pcm.channels
        self._chunks: deque[tuple[int, bytes]] = deque()  # with the offset of each
        self._n_bytes = 0

    def add(self, chunk: bytes) -> None:
        self._chunks.append((self._n_bytes, chunk))
        self._n_bytes += len(chunk)
        while self._chunks[0][0] + len(self._chunks[0][1]) < self._n_bytes - self._kept_bytes:
            self._chunks.popleft()

    def read(self, start_s: float, end_s: float) -> Floats:
        """(n_samples, n_channels), or no samples if the start is no longer kept."""
        frame, chunks = 2 * self.pcm.channels, self._chunks.copy()
        start, end = (frame * round(at_s * self.pcm.rate_hz) for at_s in (start_s, end_s))
        parts = (chunk[max(0, start - at) : end - at] for at, chunk in chunks if at < end)
        data = b"".join(parts) if chunks and chunks[0][0] <= start else b""
        samples = np.frombuffer(data, "<i2", len(data) // frame * self.pcm.channels)
        return samples.reshape(-1, self.pcm.channels).astype(np.float32) / np.float32(2**15)


class Splitter:
    """Give it every result of the stream on the tape, in order. `recognize` takes a WAV file."""

    def __init__(self, tape: Tape, wake_words: Collection[str], recognize: Callable[[bytes], Result]) -> None:
        self._tape, self._wake_words, self._recognize = tape, wake_words, recognize
        self._judged_s = 0.0  # Audio before this has had its result, and must not get another.

    def split(self, result: Result, *, asleep: bool) -> list[Result]:
        """The wake word's result and the command's, or else the result as it came."""
        if result.start_s is None or result.end_s is None:
            return [result]
        origin_s = min(result.start_s, max(self._judged_s, result.start_s - _LOOK_BACK_S))
        self._judged_s, rate_hz = result.end_s, self._tape.pcm.rate_hz
        counts = result.command is not None and (result.command in self._wake_words or not asleep)
        if counts or not self._wake_words or result.reason in _FINAL:
            return [result]
        samples = self._tape.read(origin_s, result.emitted_s or result.end_s)
        # The quiet that ended the utterance stands in for the pause that the speaker left out.
        quiet = samples[round((result.end_s - origin_s) * rate_hz) :][-round(_QUIET_S * rate_hz) :]
        for cut_s in self._cuts(result, samples, origin_s):
            at = round((cut_s - origin_s) * rate_hz)
            head = self._recognize(to_wav(np.concatenate([samples[:at], quiet]), rate_hz))
            if head.command in self._wake_words:
                tail = self._recognize(to_wav(np.concatenate([quiet, samples[at:]]), rate_hz))
                if tail.command or tail.say_again:
                    return [
                        _placed(head, result, origin_s, origin_s, cut_s),
                        _placed(tail, result, cut_s - len(quiet) / rate_hz, cut_s, result.end_s),
                    ]
        return [result]

    def after_tone(self, result: Result, tone_end_s: float) -> Result:
        """For an utterance that began with a tone: the command after it, or else the result as it came."""
        end_s = result.end_s or 0.0
        if result.command is not None or result.reason in _FINAL or end_s - tone_end_s < _SHORTEST_WORD_S:
            return result
        if not len(samples := self._tape.read(tone_end_s, result.emitted_s or end_s)):
            return result
        tail = self._recognize(to_wav(samples, self._tape.pcm.rate_hz))
        # Speech that is there from the start began under the tone, and only a part of it is left.
        is_whole = tail.command is not None and (tail.start_s or 0.0) > 0
        return _placed(tail, result, tone_end_s, tone_end_s, end_s) if is_whole else result

    def _cuts(self, result: Result, samples: Floats, origin_s: float) -> Iterator[float]:
        """Where the wake word may end: beside the word that was found, and then at the quietest moments."""
        start_s, last_s = result.start_s or 0.0, (result.end_s or 0.0) - _SHORTEST_WORD_S
        found_s = start_s
        if result.words:
            found_s = result.words[-1].end_s if result.best in self._wake_words else result.words[0].start_s
        if len(samples) and origin_s + _SHORTEST_WORD_S <= found_s <= last_s:
            yield found_s
        if result.command is not None or not len(samples):
            return
        step = round(STEP_S * self._tape.pcm.rate_hz)
        steps = samples[: len(samples) // step * step].reshape(-1, step * samples.shape[1])
        power = np.convolve(np.square(steps).mean(axis=1), np.ones(3))[1:-1]
        times_s = origin_s + (np.arange(len(power)) + 0.5) * STEP_S
        free = (start_s + _SHORTEST_WORD_S <= times_s) & (times_s <= last_s)
        for _ in range(_N_DIPS):
            if free.any():
                yield (dip_s := float(times_s[free][power[free].argmin()]))
                free &= abs(times_s - dip_s) > _SHORTEST_WORD_S / 2


def _placed(part: Result, whole: Result, origin_s: float, first_s: float, last_s: float) -> Result:
    """The result of a clip that began at `origin_s`, in the time and with the deadline of the stream."""

    def moved(at_s: float | None) -> float:
        return round(min(max(origin_s + (at_s or 0.0), first_s), last_s), 3)

    words = tuple(replace(word, start_s=moved(word.start_s), end_s=moved(word.end_s)) for word in part.words)
    kept = {name: getattr(whole, name) for name in ("id", "stream", "emitted_s", "heard_at", "expires_at")}
    return replace(part, **kept, start_s=moved(part.start_s), end_s=moved(part.end_s), words=words)
