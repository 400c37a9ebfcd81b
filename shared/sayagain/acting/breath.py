"""A wake word and a command in one breath, as in "computer, lights on".

The recognizers reject that as one utterance. It is then cut in two, and counts only if the first part is
accepted as the wake word by itself. The second part is judged like any other utterance.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sayagain.audio.signal import STEP_S, PcmFormat
from sayagain.audio.wav import to_wav
from sayagain.result import Result

_WORTH_CUTTING = ("extra_speech", "unknown_word", "ambiguous", "incomplete")
_SHORTEST_WORD_S = 0.25
_LEAD_S = 0.3  # of audio before the speech, from which the noise is learned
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

    def read(self, start_s: float, end_s: float) -> NDArray[np.int16]:
        """(n_samples, n_channels), or no samples if the start is no longer kept."""
        frame, chunks = 2 * self.pcm.channels, self._chunks.copy()
        start, end = (frame * round(at_s * self.pcm.rate_hz) for at_s in (start_s, end_s))
        parts = (chunk[max(0, start - at) : end - at] for at, chunk in chunks if at < end)
        data = b"".join(parts) if chunks and chunks[0][0] <= start else b""
        return np.frombuffer(data, "<i2", len(data) // frame * self.pcm.channels).reshape(
            -1, self.pcm.channels
        )


def split(
    result: Result, tape: Tape, wake_words: Collection[str], recognize: Callable[[bytes], Result]
) -> list[Result]:
    """The wake word's result and the command's, or else the result as it came."""
    if result.reason not in _WORTH_CUTTING or result.start_s is None or result.end_s is None:
        return [result]
    origin_s, rate_hz = max(0.0, result.start_s - _LEAD_S), tape.pcm.rate_hz
    samples = tape.read(origin_s, result.emitted_s or result.end_s) / np.float32(2**15)
    if not len(samples):
        return [result]
    # The quiet that ended the utterance stands in for the pause that the speaker left out.
    quiet = samples[max(round((result.end_s - origin_s) * rate_hz), len(samples) - rate_hz // 4) :]
    for cut_s in _cuts(result, wake_words, samples, origin_s, rate_hz):
        at = round((cut_s - origin_s) * rate_hz)
        head = recognize(to_wav(np.concatenate([samples[:at], quiet]), rate_hz))
        if head.command in wake_words:
            tail = recognize(to_wav(np.concatenate([quiet, samples[at:]]), rate_hz))
            return [
                _placed(head, result, origin_s, result.start_s, cut_s),
                _placed(tail, result, cut_s - len(quiet) / rate_hz, cut_s, result.end_s),
            ]
    return [result]


def _cuts(
    result: Result, wake_words: Collection[str], samples: NDArray[np.float32], origin_s: float, rate_hz: int
) -> Iterator[float]:
    """Where the wake word may end: beside the word that was found, and then at the quietest moments."""
    first_s, last_s = (result.start_s or 0) + _SHORTEST_WORD_S, (result.end_s or 0) - _SHORTEST_WORD_S
    if result.words:
        found_s = result.words[-1].end_s if result.best in wake_words else result.words[0].start_s
        if first_s <= found_s <= last_s:
            yield found_s
    step = round(STEP_S * rate_hz)
    power = (
        np.square(samples[: len(samples) // step * step]).reshape(-1, step * samples.shape[1]).mean(axis=1)
    )
    power = np.convolve(power, np.ones(3), "same")
    times_s = origin_s + (np.arange(len(power)) + 0.5) * STEP_S
    free = (first_s <= times_s) & (times_s <= last_s)
    for _ in range(_N_DIPS):
        if free.any():
            yield (dip_s := float(times_s[free][power[free].argmin()]))
            free &= abs(times_s - dip_s) > _SHORTEST_WORD_S / 2


def _placed(part: Result, whole: Result, origin_s: float, start_s: float, end_s: float) -> Result:
    """A part's result, in the time and with the deadline of the stream."""
    words = (replace(w, start_s=w.start_s + origin_s, end_s=w.end_s + origin_s) for w in part.words)
    kept = {name: getattr(whole, name) for name in ("id", "stream", "emitted_s", "heard_at", "expires_at")}
    return replace(part, **kept, start_s=round(start_s, 3), end_s=round(end_s, 3), words=tuple(words))
