import subprocess
import sys

import numpy as np
import pytest
import soxr

from sayagain.acoustic import learn, network
from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.augment.examples import Examples, variety
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import extract
from sayagain.settings import HybridSettings, Settings
from sayagain.training.align import align
from sayagain.voters import load_voter
from sayagain.voters.base import TrainingSet
from tests.support.corpus import load
from tests.support.takes import COMMANDS, VOCAB, noisy, take_files, try_file


@pytest.fixture(scope="module")
def takes():
    return [
        align([extract(cut(decode(path), EndpointConfig())) for path in take_files(name)])
        for name in COMMANDS
    ]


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
    arrays = learn.learn(TrainingSet(takes, settings, draft=drafts.append))
    assert len(drafts) == 1
    for own in (arrays, *drafts):
        hybrid = load_voter("hybrid", own, settings)
        heard = [extract(cut(Audio(noisy(name, 12)), EndpointConfig(longest_s=1))) for name in COMMANDS]
        assert [hybrid.score(frames).values.argmax() for frames in heard] == [0, 1, 2]


def test_recognizing_loads_no_training_library(trained_home):
    code = (
        "import sys; from sayagain.home import Home\n"
        f"result = Home(sys.argv[1]).recognize({VOCAB!r}, sys.argv[2])\n"
        "print('hybrid' in result.votes, *{'jax', 'optax', 'sklearn', 'hmmlearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, trained_home.store.path, try_file("gear up")]
    assert subprocess.check_output(command, text=True).split() == ["True"]


def test_a_crews_model_also_tries_other_vocal_tracts(trained_home):
    arrays = trained_home.store.model(VOCAB).arrays["hybrid"]
    assert arrays["tracts"].tolist() == [0]  # The demo has one voice.
    samples = decode(try_file("gear up")).samples
    shorter_tract = extract(cut(Audio(soxr.resample(samples, 1.15 * RATE_HZ, RATE_HZ)), EndpointConfig()))
    one, crew = (
        load_voter("hybrid", arrays | {"tracts": np.array(tracts)}, Settings()).score(shorter_tract)
        for tracts in ([0.0], learn.CREW_TRACTS)
    )
    assert (crew.values >= one.values).all()
    assert crew.values[COMMANDS.index("gear up")] > one.values.max()


def test_one_speaker_is_told_from_a_crew(corpus):
    def heard(speakers, count):
        paths = (
            [p for own in speakers for p in own.takes[name][:count]] for name in speakers[0].commands[:12]
        )
        return [align([extract(cut(Audio(load(path)), EndpointConfig())) for path in own]) for own in paths]

    speakers = corpus.speakers()[:6]
    assert (variety(heard(speakers[:1], 5)), variety(heard(speakers, 1))) == (0, 1)
