"""Takes are cut out of live audio as they are spoken."""

from collections.abc import Iterable, Iterator

import numpy as np

from sayagain.audio.pcm import PcmDecoder
from sayagain.audio.signal import PcmFormat
from sayagain.audio.wav import to_wav
from sayagain.endpoint.live import Segmenter
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.errors import SayagainError
from sayagain.result import ADVICE, Reason, Warning

# Nothing is known of what will be said, and no one waits for an answer. Readers pause more than speakers.
_COMMAND = EndpointConfig(longest_s=6.0, pause_s=0.5)
_SENTENCE = EndpointConfig(longest_s=12.0, pause_s=0.85)
_MARGIN_S = 0.4  # Of the room, on each side of the speech.
_PATIENCE_S = 20


def record_takes(
    chunks: Iterable[bytes], pcm: PcmFormat, *, sentences: bool = False
) -> Iterator[tuple[bytes, Reason | Warning | None]]:
    """Each utterance as a WAV file in the microphone's own format, and what spoils it, if anything does."""
    decoder, segmenter = PcmDecoder(pcm), Segmenter(_SENTENCE if sentences else _COMMAND)
    frame_bytes = 2 * pcm.channels
    kept, dropped = bytearray(), 0  # The recent audio, and how many frames came before it.
    spoke_s, why = 0.0, ADVICE["no_speech"]

    def frames_to(time_s: float) -> int:
        return min(max(0, round(time_s * pcm.rate_hz) - dropped), len(kept) // frame_bytes)

    for chunk in chunks:
        kept += chunk
        for utterance in segmenter.feed(decoder.feed(chunk)):
            heard = utterance.heard
            if heard.start_s is None or heard.end_s is None or heard.problem == "no_speech":
                why = ADVICE[heard.warnings[0]] if heard.warnings else why
                continue
            spoke_s = heard.end_s
            first, last = frames_to(heard.start_s - _MARGIN_S), frames_to(heard.end_s + _MARGIN_S)
            samples = np.frombuffer(kept[first * frame_bytes : last * frame_bytes], "<i2") / 2**15
            fault: Reason | Warning | None = "clipped" if "clipped" in heard.warnings else heard.problem
            yield to_wav(samples.reshape(-1, pcm.channels), pcm.rate_hz), fault
        stale = frames_to(segmenter.settled_s - _MARGIN_S)
        del kept[: stale * frame_bytes]
        dropped += stale
        if dropped / pcm.rate_hz - spoke_s > _PATIENCE_S:
            raise SayagainError("silent_take", f"gave up after {_PATIENCE_S} s: {why}")
