"""When live audio was heard, worked out from how long each chunk lasts and when it arrived."""

DRIFT = 0.02  # How much slower than ours the source's clock may run. Anything slower falls behind.
GAP_S = 0.25  # A wait this much longer than a chunk is a stall, or a pause of the source. Less is jitter.
STEADY_S = 0.5  # Shorter than a command and the silence that ends it, so the first one after a pause counts.
STEADY_TOLERANCE = 0.15


class _Gap(bytes):
    __slots__ = ()


GAP: bytes = _Gap()
"""An empty chunk that stands where audio was lost. The half-heard utterance is dropped, and not judged."""


class AudioClock:
    """Each chunk was heard right after the one before it, and no later than it arrived.

    So audio that was held up keeps its age, however it is then delivered. A source that paused is told from
    one that stalled in either of two ways: it sent an empty chunk first, as on releasing push-to-talk, or it
    goes on at the pace of real time, whereas a backlog comes faster.
    """

    def __init__(self, late_s: float = 0.0) -> None:
        """`late_s` is the age of the first chunk when it arrives."""
        self._late_s = self._gaps_s = late_s  # The second is the share of the first that may be pauses.
        self._arrived_at: float | None = None
        self._released = False
        self._span = 0.0, 0.0  # The last chunk was heard between these times.
        self._pace_since = self._pace_audio_s = 0.0

    def heard_at(self, duration_s: float, arrived_at: float) -> float:
        """When the end of the next chunk was heard."""
        previous, self._arrived_at = self._arrived_at, arrived_at
        lost_s = 0.0 if previous is None else arrived_at - previous - duration_s
        self._late_s = max(0.0, self._late_s + lost_s - DRIFT * duration_s)
        self._pace_audio_s += duration_s
        if previous is None or lost_s > GAP_S or arrived_at < previous:
            self._gaps_s += max(0.0, lost_s)
            self._pace_since, self._pace_audio_s = arrived_at, 0.0
        elif (elapsed_s := arrived_at - self._pace_since) >= STEADY_S:
            if abs(self._pace_audio_s / elapsed_s - 1) <= STEADY_TOLERANCE:
                self._late_s, self._gaps_s = max(0.0, self._late_s - self._gaps_s), 0.0
            self._pace_since, self._pace_audio_s = arrived_at, 0.0
        if self._released and lost_s > GAP_S:
            self._late_s = 0.0
        self._gaps_s = min(self._gaps_s, self._late_s)
        self._released = duration_s == 0
        heard_at = arrived_at - self._late_s
        self._span = heard_at if previous is None else min(self._span[1], heard_at), heard_at
        return heard_at

    def before_end(self, seconds: float) -> float:
        """When the audio so far before the end of the last chunk was heard. A backlog may be one chunk."""
        return max(self._span[0], self._span[1] - max(0.0, seconds))
