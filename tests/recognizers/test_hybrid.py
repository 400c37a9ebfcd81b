import subprocess
import sys

import numpy as np
import pytest

from sayagain import recognizers
from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import Ear
from sayagain.features.frames import extract
from sayagain.recognizers.base import Lesson
from sayagain.recognizers.hybrid import learn, network
from sayagain.recognizers.hybrid.examples import Examples
from sayagain.settings import HybridSettings, Settings
from sayagain.training.align import align
from tests.support.takes import COMMANDS, VOCAB, noisy, take_files, try_file


@pytest.fixture(scope="module")
def takes():
    return [align([extract(cut(decode(path), Ear())) for path in take_files(name)]) for name in COMMANDS]


def test_numpy_runs_the_network_as_jax_trained_it():
    rng = np.random.default_rng(0)
    weights, steps = network.initial_weights(5, rng), rng.standard_normal((9, network.N_INPUTS), np.float32)
    ours, theirs = (np.asarray(network.hidden(xp, weights, steps)) for xp in (np, learn.jnp))
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_a_batch_holds_only_the_classes_asked_for(takes):
    sizes = np.array([own[0].states[-1] + 1 for own in takes])
    steps, outputs = Examples(takes, sizes, 40, np.random.default_rng(0)).batch(900, np.array([1]))
    assert steps.shape == (900, network.N_INPUTS)
    assert np.isfinite(steps).all()
    own = network.FIRST_STATE + sizes[0] + np.arange(sizes[1])
    assert set(outputs) == {network.NOISE, network.OTHER, *own}


def test_it_learns_more_classes_than_one_batch_spans_and_offers_a_draft(takes, monkeypatch):
    monkeypatch.setattr(learn, "BATCH_CLASSES", 2)
    monkeypatch.setattr(learn, "DRAFT_UPDATES", 30)
    drafts, settings = [], Settings(hybrid=HybridSettings(effort=0.25))
    arrays = learn.learn(Lesson(takes, settings, draft=drafts.append))
    assert len(drafts) == 1
    for own in (arrays, *drafts):
        hybrid = recognizers.load("hybrid", own, settings)
        heard = [extract(cut(Audio(noisy(name, 12)), Ear(longest_s=1))) for name in COMMANDS]
        assert [hybrid.score(frames).values.argmax() for frames in heard] == [0, 1, 2]


def test_recognizing_loads_no_training_library(trained_home):
    code = (
        "import sys; from sayagain.home import Home\n"
        f"result = Home(sys.argv[1]).recognize({VOCAB!r}, sys.argv[2])\n"
        "print('hybrid' in result.votes, *{'jax', 'optax', 'sklearn', 'hmmlearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, trained_home.store.path, try_file("gear up")]
    assert subprocess.check_output(command, text=True).split() == ["True"]
