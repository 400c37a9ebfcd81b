import subprocess
import sys

import numpy as np
import pytest
import soxr

from sayagain.acoustic import learn, network
from sayagain.audio.decode import decode
from sayagain.audio.signal import RATE_HZ, Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import extract
from sayagain.settings import HybridSettings, Settings
from sayagain.training.align import align
from sayagain.training.variety import variety
from sayagain.voters import hybrid, load_voter
from sayagain.voters.base import Previous, TrainingSet
from tests.support.corpus import load
from tests.support.takes import COMMANDS, VOCAB, noisy, take_files, try_file


@pytest.fixture(scope="module")
def takes():
    return [
        align([extract(cut(decode(path), EndpointConfig())) for path in take_files(name)])
        for name in COMMANDS
    ]


def named(arrays, names=COMMANDS):
    recognizer = load_voter("hybrid", arrays | {"tracts": np.zeros(1)}, Settings())
    heard = [extract(cut(Audio(noisy(name, 12)), EndpointConfig(longest_s=1))) for name in names]
    return [recognizer.score(frames).values.argmax() for frames in heard]


def test_numpy_runs_at_every_step_the_network_that_jax_trained_at_every_other():
    rng = np.random.default_rng(0)
    weights, steps = network.initial_weights(5, rng), rng.standard_normal((40, network.N_INPUTS), np.float32)
    ours = network.hidden(np, weights, *network.windows(steps))
    theirs = network.hidden(learn.jnp, weights, *map(learn.jnp.asarray, network.windows(steps, 2)), 2)
    assert ours[::2] == pytest.approx(np.asarray(theirs), abs=1e-4)


def test_a_large_vocabularys_batch_spans_its_targets_and_no_padding():
    rng = np.random.default_rng(0)
    targets = rng.integers(5000, size=700)
    places, outputs, present = learn._among(targets, 5000, 5056, rng)
    assert (outputs[places] == targets).all()
    assert (len(outputs), present.sum()) == (learn.MOST_OUTPUTS, learn.MOST_OUTPUTS)


def test_a_new_network_starts_from_the_last_and_learns_a_new_command_sooner(takes):
    settings = Settings(hybrid=HybridSettings(effort=0.25))
    first = learn.learn(TrainingSet(takes[:2], settings))
    previous = Previous(first, places=[None, 1, 0], changed=[True, False, False])
    second = learn.learn(TrainingSet(takes[::-1], settings, previous=previous))
    assert (named(first, COMMANDS[:2]), named(second)) == ([0, 1], [2, 1, 0])
    assert second["updates"] - first["updates"] < 0.6 * first["updates"]
    assert np.corrcoef(first["layer0"].ravel(), second["layer0"].ravel())[0, 1] > 0.8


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
        for tracts in ([0.0], hybrid.STRANGER_TRACTS)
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
    assert variety(heard([speakers[0], speakers[2]], 2)) == 1  # These two differ in little but pitch.
