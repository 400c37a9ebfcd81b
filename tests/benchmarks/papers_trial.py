"""One speaker's commands, taught and then tried, with each stage's output kept for the next method."""

from functools import cache

import msgspec
import numpy as np

from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.evaluation.noise import _ACTIVE, _LEAD, FRAME, band_power, in_noise
from sayagain.features.frames import Frames, extract
from sayagain.settings import Settings
from sayagain.training.align import align
from sayagain.training.review import tuned_endpoint
from sayagain.voters import load_voter, voter_module
from sayagain.voters.base import Recognizer, Take, TrainingSet
from tests.support.corpus import ENROLLED_TAKES, Speaker, load

TRIES = 2  # of each command
NEAR_S = 0.1
LEAK = 0.1  # of the voice, at the second microphone
QUIET = 0.05  # so far below full scale that mixing never rescales the speech


def second_microphone(speech: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same noise 3 ms later with 30 ms of echoes as strong as itself, and the voice 20 dB down."""
    room = rng.standard_normal(480) * np.exp(-np.arange(480) / 120)
    room /= np.linalg.norm(room)
    room[0] += 1
    heard = np.convolve(noise, np.pad(room, (48, 0)) / np.sqrt(2))[: len(noise)]
    return (heard + LEAK * speech).astype(np.float32)


class Trial:
    def __init__(self, speaker: Speaker, seed: int) -> None:
        self._speaker, self._seed = speaker, seed
        paths = list(speaker.takes.values())
        self._tries = [load(own[ENROLLED_TAKES + number]) for number in range(TRIES) for own in paths]
        for name in ("_clips", "_taught", "_heard", "_recognizer"):  # Caches that end with the trial.
            setattr(self, name, cache(getattr(self, name)))

    def taught(self) -> list[list[Take]]:
        return self._taught(ENROLLED_TAKES, EndpointConfig())

    def heard(self, snr_db: float) -> list[Frames]:
        return self._heard(snr_db, EndpointConfig(), False)

    def accuracy(
        self,
        voter: str,
        snr_db: float | None,
        chosen: dict | None = None,
        *,
        each: int = TRIES,
        takes: int = ENROLLED_TAKES,
        second: bool = False,
        **front: str,
    ) -> float:
        """Percent of the tries whose command the voter puts first."""
        endpoint, count = EndpointConfig(**front), len(self._speaker.takes)
        recognizer = self._recognizer(voter, msgspec.json.encode({voter: chosen or {}}), takes, endpoint)
        tried = self._heard(snr_db, endpoint, second)[: each * count]
        named = [recognizer.score(frames).values.argmax() for frames in tried]
        return 100 * np.mean(named == np.arange(len(tried)) % count)

    def ends_found(self, snr_db: float, detector: str) -> float:
        """Percent of the tries with both ends within NEAR_S of those of the clean take's active speech."""
        found = []
        for speech, frames in zip(
            self._tries, self._heard(snr_db, EndpointConfig(detector), False), strict=True
        ):
            power, heard = band_power(speech), frames.utterance.heard
            active = np.flatnonzero(power >= _ACTIVE * power.max())
            ends_s = (_LEAD + FRAME * (active[[0, -1]] + np.arange(2))) / RATE_HZ
            found.append(np.abs(ends_s - (heard.start_s, heard.end_s)).max() <= NEAR_S + 1e-6)
        return 100 * np.mean(found)

    def _clips(self, snr_db: float | None, second: bool) -> list[Audio]:
        if snr_db is None:
            return [Audio(speech) for speech in self._tries]
        corpus, clips = self._speaker.corpus, []
        for number, take in enumerate(self._tries):
            rng = np.random.default_rng([self._seed, number])
            noise, speech = corpus.noise(rng.choice(corpus.noise_kinds), rng), QUIET * take
            mixed = in_noise(speech, noise, snr_db, rng)
            speech = np.pad(speech, (_LEAD, len(mixed) - len(speech) - _LEAD))
            reference = second_microphone(speech, mixed - speech, rng) if second else None
            clips.append(Audio(mixed, reference=reference))
        return clips

    def _taught(self, takes: int, endpoint: EndpointConfig) -> list[list[Take]]:
        paths = self._speaker.takes.values()
        return [align([extract(cut(Audio(load(path)), endpoint)) for path in own[:takes]]) for own in paths]

    def _heard(self, snr_db: float | None, endpoint: EndpointConfig, second: bool) -> list[Frames]:
        tuned = tuned_endpoint(endpoint, self._taught(ENROLLED_TAKES, endpoint))
        return [extract(cut(audio, tuned)) for audio in self._clips(snr_db, second)]

    def _recognizer(self, voter: str, chosen: bytes, takes: int, endpoint: EndpointConfig) -> Recognizer:
        settings = msgspec.json.decode(chosen, type=Settings)
        arrays = voter_module(voter).train(
            TrainingSet(self._taught(takes, endpoint), settings, thorough=False)
        )
        return load_voter(voter, arrays, settings)
