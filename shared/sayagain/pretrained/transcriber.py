"""A speech-to-text model, whichever it is: samples in, and a tree of tokens to try."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sayagain.arrays import Arrays, Floats
from sayagain.audio.signal import RATE_HZ
from sayagain.pretrained import moonshine, whisper
from sayagain.pretrained.decoder import Decoder, Tree


class Transcriber:
    def __init__(self, weights: Arrays) -> None:
        joined, bounds = weights["texts"].tobytes(), pairwise([0, *weights["texts.ends"].tolist()])
        self.texts = {token: joined[start:end] for token, (start, end) in enumerate(bounds)}
        """Of the tokens that stand for text."""
        self._special = {self.texts.pop(token).decode(): token for token in weights["texts.special"].tolist()}
        self._decoder = Decoder(weights)
        self._is_whisper = "<|transcribe|>" in self._special
        self._encoder = whisper.Encoder(weights) if self._is_whisper else moonshine.Encoder(weights)
        self.end = self._special["<|endoftext|>" if self._is_whisper else "</s>"]
        self.row_s = (2 * whisper.HOP if self._is_whisper else moonshine.STEP) / RATE_HZ

    def prompt(self, language: str) -> list[int]:
        tasks = "startoftranscript", language, "transcribe", "notimestamps"
        return [
            self._special[name]
            for name in ([f"<|{task}|>" for task in tasks] if self._is_whisper else ["<s>"])
        ]

    def encode(self, samples: Floats) -> list[Floats]:
        """What the decoder attends to, with a row for every `row_s`."""
        heard = whisper.mel_power(samples) if self._is_whisper else samples
        return [np.array(part) for part in self._encoder(heard)]

    def tree(self, encoded: Sequence[Floats]) -> Tree:
        return Tree(self._decoder, encoded)
