"""Decoded takes. Checking, marking, and quick and thorough training each read them, and decode them once."""

from pathlib import Path

from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.vocabulary.index import Take

_MOST_SAMPLES = 600 * RATE_HZ  # 38 MB, which a trainer holds between changes


class Sounds:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, int | None], Audio] = {}
        self._n_samples = 0

    def read(self, file: Path, take: Take) -> Audio:
        return self._kept.get((take.id, take.noise_channel)) or self.keep(
            take, decode(file, take.noise_channel)
        )

    def keep(self, take: Take, audio: Audio) -> Audio:
        self._n_samples += len(audio.samples)
        if self._n_samples > _MOST_SAMPLES:
            self._kept, self._n_samples = {}, len(audio.samples)
        self._kept[take.id, take.noise_channel] = audio
        return audio
