"""The stages called in a row: the in-process recognizer."""

from collections.abc import Sequence
from functools import cached_property

from sayagain.arrays import one_blas_thread
from sayagain.audio.signal import Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import Patience, Utterance
from sayagain.features.frames import extract
from sayagain.model import Model
from sayagain.result import Result
from sayagain.sentences.reader import load_recognizer
from sayagain.sentences.waiting import patience
from sayagain.settings import Voter
from sayagain.vote import choose_voters, decide
from sayagain.voters.base import Recognizer, Scores


class Engine:
    def __init__(self, model: Model) -> None:
        self.manifest = model.manifest
        self._arrays = model.arrays
        self._loaded: dict[Voter, Recognizer] = {}

    @cached_property
    def patience(self) -> Patience | None:
        """For a `Segmenter` that listens for this model's sentences."""
        return patience(self.manifest, self._arrays.__getitem__)

    def recognize(self, audio: Audio, voters: Sequence[str] | None = None) -> Result:
        return self.judge(cut(audio, self.manifest.endpoint), voters)

    def judge(self, utterance: Utterance, voters: Sequence[str] | None = None) -> Result:
        asked = choose_voters(self.manifest, voters)
        return decide(self.manifest, utterance.heard, self.scores(utterance, asked), asked)

    def scores(self, utterance: Utterance, voters: Sequence[str] | None = None) -> dict[Voter, Scores]:
        if not utterance.scorable:
            return {}
        asked = choose_voters(self.manifest, voters)
        with one_blas_thread():
            frames = extract(utterance)
            return {voter: self._recognizer(voter).score(frames) for voter in asked}

    def _recognizer(self, voter: Voter) -> Recognizer:
        if voter not in self._loaded:
            self._loaded[voter] = load_recognizer(self.manifest, voter, self._arrays[voter])
        return self._loaded[voter]
