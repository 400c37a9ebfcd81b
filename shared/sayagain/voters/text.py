"""Words that have no takes, heard by a pretrained speech-to-text model that is held to the grammar."""

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from sayagain.arrays import Arrays
from sayagain.errors import SayagainError
from sayagain.pretrained import fetch
from sayagain.settings import Settings
from sayagain.voters.base import Scores, TrainingSet, Unavailable

if TYPE_CHECKING:
    from sayagain.features.frames import Frames

_LOST = "Words that have no takes cannot be recognized"
_RECORD = "Record them with `sayagain record`, which works in any language"


def reads_waveform(settings: Settings) -> bool:
    return True


def train(training_set: TrainingSet) -> Arrays:
    from sayagain.typed.languages import COVERED, base_language, is_latin, listening
    from sayagain.typed.lexicon import Spellings

    graph = training_set.graph
    assert graph is not None
    language = base_language(graph.language)
    if language not in COVERED:
        raise Unavailable(
            f'{_LOST}, since no pretrained model knows the language "{graph.language}". {_RECORD}.'
        )
    if language == "en" and not is_latin(graph.words):
        raise Unavailable(
            f"{_LOST}, since the vocabulary's language is English and they are not. Set its `language`."
        )
    model = listening(language).model
    try:
        fetch.ensure(model, lambda doing, share: training_set.announce(doing))
    except SayagainError as error:
        if error.code != "model_unavailable":
            raise
        raise Unavailable(f"{_LOST} yet: {error.message}") from error
    spellings = np.frombuffer(msgspec.json.encode(Spellings.of(graph, language)), np.uint8)
    return {"pretrained": np.array(model.key), "language": np.array(language), "spellings": spellings}


class Recognizer:
    def __init__(self, arrays: Arrays, settings: Settings) -> None:
        from sayagain.typed.lexicon import Spellings
        from sayagain.typed.reader import TextReader

        spellings = msgspec.json.decode(arrays["spellings"].tobytes(), type=Spellings)
        self.reader = TextReader(str(arrays["pretrained"]), str(arrays["language"]), spellings)

    def score(self, frames: Frames) -> Scores:
        return Scores(np.zeros(0, np.float32), {}, reading=self.reader.read(frames.utterance))
