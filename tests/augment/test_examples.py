from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from numpy.lib.stride_tricks import sliding_window_view

from sayagain.acoustic.network import FIRST_STATE, N_INPUTS, NOISE, OTHER
from sayagain.audio.decode import decode
from sayagain.audio.spectrum import N_BANDS
from sayagain.augment import channels
from sayagain.augment.examples import Examples
from sayagain.augment.speech import Stock
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import extract
from sayagain.settings import Settings
from sayagain.training.align import align
from sayagain.voters.base import TrainingSet
from tests.support.takes import COMMANDS, take_files


@pytest.fixture(scope="module")
def takes():
    return [align([extract(cut(decode(p), EndpointConfig())) for p in take_files(name)]) for name in COMMANDS]


@pytest.fixture(scope="module")
def examples(takes):
    return Examples(TrainingSet(takes, Settings()), np.full(3, 100), np.random.default_rng(0))


def classes_said(stock, n_steps):
    """The class of each word, each time that its first state begins."""
    outputs, firsts = stock.say(n_steps).outputs, list(FIRST_STATE + np.cumsum(stock.sizes) - stock.sizes)
    return [firsts.index(output) for output in outputs[1:][np.diff(outputs) != 0] if output in firsts]


@settings(max_examples=20)
@given(st.integers(40, 3000))
def test_a_batch_of_any_size_is_finite_and_labelled(examples, n_steps):
    steps, outputs = examples.batch(n_steps)
    assert (steps.shape, steps.dtype, outputs.shape) == ((n_steps, N_INPUTS), np.float32, (n_steps,))
    assert np.isfinite(steps).all()
    assert NOISE <= outputs.min() <= outputs.max() < FIRST_STATE + examples.sizes.sum()


def test_every_state_is_taught_and_so_are_noise_and_other_words(examples):
    assert set(examples.batch(5000)[1]) == {
        NOISE,
        OTHER,
        *range(FIRST_STATE, FIRST_STATE + examples.sizes.sum()),
    }


def test_classes_are_said_as_often_as_asked(takes):
    stock = Stock(TrainingSet(takes, Settings()), np.array([50, 50, 400]), np.random.default_rng(0))
    assert np.mean(np.array(classes_said(stock, 20_000)) == 2) > 0.6


def test_sentences_are_said_in_their_order(takes):
    training_set = TrainingSet(takes, Settings(), sequences=[(2, 1, 0) * 3])
    said = classes_said(Stock(training_set, np.full(3, 100), np.random.default_rng(0)), 20_000)
    assert np.mean(np.diff(said) % 3 == 2) > 0.6


def test_a_recorded_sentence_is_said_as_it_was_recorded(takes):
    def cut_from_a_sentence(take, start_s):
        utterance = take.frames.utterance
        utterance = structs.replace(utterance, heard=structs.replace(utterance.heard, start_s=start_s))
        return replace(take, frames=structs.replace(take.frames, utterance=utterance), sentence=0)

    own = [[cut_from_a_sentence(first, 3 - number), *rest] for number, (first, *rest) in enumerate(takes)]
    stock = Stock(TrainingSet(own, Settings(), sequences=[(0, 1)]), np.full(3, 100), np.random.default_rng(0))
    said = sliding_window_view(classes_said(stock, 40_000), 3)
    assert (said == (2, 1, 0)).all(axis=1).mean() > 4 * (said == (1, 2, 0)).all(axis=1).mean()


def test_a_rooms_echo_dies_away_and_stays_in_its_scene(monkeypatch):
    monkeypatch.setattr(channels, "ROOM_SHARE", 1)
    mel, ones = np.zeros((30, N_BANDS), np.float32), np.ones((30, N_BANDS), np.float32)
    mel[5] = 1
    heard = channels.transmitted(mel, np.arange(30) // 15, ones, ones[0], 0, np.random.default_rng(0)).sum(
        axis=1
    )
    assert not heard[:5].any()
    assert (np.diff(heard[6:15]) < 0).all()
    assert (heard[14] > 0, heard[15:].any()) == (True, False)
