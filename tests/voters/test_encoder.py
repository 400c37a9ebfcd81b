"""The encoder voter with the real model, on synthetic speech."""

import numpy as np
import pytest

from sayagain.audio.decode import decode
from sayagain.demo import OTHERS
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import extract
from sayagain.settings import Settings
from sayagain.training.align import align
from sayagain.voters import encoder
from sayagain.voters.base import TrainingSet, Unavailable
from tests.support.pretrained import said
from tests.support.takes import COMMANDS, take_files, try_file


def frames_of(audio):
    return extract(cut(decode(audio), EndpointConfig()))


@pytest.fixture(scope="module")
def training_set():
    return TrainingSet([align([frames_of(path) for path in take_files(c)[:3]]) for c in COMMANDS], Settings())


@pytest.fixture(scope="module")
def recognizer(pretrained, training_set):
    pretrained("encoder")
    return encoder.Recognizer(encoder.train(training_set), Settings())


@pytest.mark.parametrize("voice", ["en-us+f3", "en-gb-scotland+m3"])
def test_it_names_the_commands_of_a_voice_that_was_not_recorded(recognizer, voice):
    named = [
        COMMANDS[recognizer.score(frames_of(said(command, voice))).values.argmax()] for command in COMMANDS
    ]
    assert named == list(COMMANDS)


def test_other_words_are_less_alike_than_any_command(recognizer):
    own, others = (
        [recognizer.score(frames_of(path)).fit["likeness"] for path in paths]
        for paths in (map(try_file, COMMANDS), OTHERS.iterdir())
    )
    assert np.min(own) > np.max(others)


def test_without_the_model_it_says_what_is_lost(training_set, tmp_path, monkeypatch):
    monkeypatch.setenv("SAYAGAIN_MODELS", str(tmp_path))
    with pytest.raises(Unavailable, match=r"Voices that were not recorded.*hf download openai/whisper-base"):
        encoder.train(training_set)
