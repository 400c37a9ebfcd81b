"""The dtw, ccp and kohonen voters, under every setting."""

from functools import cache
from typing import get_args

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from sayagain.acoustic.gaussians import N_DIMS
from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.audio.spectrum import STEP, WINDOW
from sayagain.demo import OTHERS
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.features.frames import extract
from sayagain.methods import Template
from sayagain.settings import Settings
from sayagain.training.align import align
from sayagain.voters import load_voter, voter_module
from sayagain.voters.base import TrainingSet
from sayagain.voters.goodness import cost, judged
from tests.benchmarks import papers
from tests.benchmarks.papers_trial import Trial
from tests.support.pages import block, run_block
from tests.support.takes import COMMANDS, noisy, take_files, try_file
from tests.support.tools import user_env

VOTERS = ("dtw", "ccp", "kohonen")
PLAIN = papers.PLAIN | {"portrait": "auto"}  # Unrefined, equation 2 as printed names nothing.
REFINED = {"standards": "best", "width_by_length": True}
METHODS = [
    *(
        ("dtw", {"template": name, "features": kind})
        for name in get_args(Template)
        for kind in ("mfcc", "lpcc")
    ),
    *(("ccp", {"standards": name}) for name in ("first", "best", "mean")),
    *(("ccp", {"portrait": name, "add_noise": False}) for name in ("auto", "cross")),
    *(("ccp", {"form": form} | own) for form in ("printed", "phase_free") for own in (PLAIN, REFINED)),
    *(("kohonen", {"costs": name, "symbols": "phonemes"}) for name in ("unit", "distance", "unquantized")),
    ("kohonen", {"wavelets": "levels", "symbols": "steps"}),
    ("kohonen", {"codebook": "kmeans", "codes": 32}),
    ("kohonen", {}),
]


def frames_of(audio, bandwidth_hz=8000):
    return extract(cut(audio, EndpointConfig(longest_s=1.2, bandwidth_hz=bandwidth_hz)))


@cache
def aligned(command, count):
    return align([frames_of(decode(path)) for path in take_files(command)[:count]])


def taught(voter, chosen=None, commands=COMMANDS, count=5):
    settings = msgspec.convert({voter: chosen or {}}, Settings)
    training_set = TrainingSet([aligned(command, count) for command in commands], settings)
    return load_voter(voter, voter_module(voter).train(training_set), settings)


def named(recognizer, audios, **how):
    return tuple(COMMANDS[recognizer.score(frames_of(audio, **how)).values.argmax()] for audio in audios)


@pytest.mark.parametrize(("voter", "chosen"), METHODS, ids=str)
def test_every_method_names_clean_commands(voter, chosen):
    assert named(taught(voter, chosen), [decode(try_file(command)) for command in COMMANDS]) == COMMANDS


@pytest.mark.parametrize(("voter", "chosen"), METHODS, ids=str)
def test_every_method_scores_four_steps_against_one_take_of_one_command(voter, chosen):
    utterance = frames_of(Audio(noisy(COMMANDS[0], 6))).utterance
    short = extract(replace(utterance, samples=utterance.samples[: 3 * STEP + WINDOW]))
    scores = taught(voter, chosen, COMMANDS[:1], 1).score(short)
    assert scores.values.shape == (1,)
    assert np.isfinite([*scores.values, *scores.fit.values()]).all()


@pytest.mark.parametrize("voter", VOTERS)
@pytest.mark.parametrize(("count", "bandwidth_hz"), [(5, 8000), (1, 8000), (5, 4000)])
def test_commands_are_named_in_noise(voter, count, bandwidth_hz):
    clips = [Audio(noisy(command, 6)) for command in COMMANDS]
    assert named(taught(voter, count=count), clips, bandwidth_hz=bandwidth_hz) == COMMANDS


@pytest.mark.parametrize("voter", VOTERS)
def test_a_lone_command_fits_itself_better_than_any_other_word(voter):
    recognizer = taught(voter, commands=COMMANDS[:1])
    known = [decode(try_file(COMMANDS[0])), Audio(noisy(COMMANDS[0], 12))]
    others = [decode(path) for path in (*OTHERS.iterdir(), *map(try_file, COMMANDS[1:]))]
    fits = [
        [recognizer.score(frames_of(audio)).fit["explained"] for audio in group] for group in (known, others)
    ]
    assert min(fits[0]) > max(fits[1])


@pytest.mark.parametrize("voter", VOTERS)
def test_training_repeats_itself_and_scoring_leaves_no_trace(voter):
    frames, recognizer = frames_of(Audio(noisy(COMMANDS[0], 6))), taught(voter)
    recognizer.score(frames_of(Audio(noisy(COMMANDS[1], 0))))
    assert np.array_equal(recognizer.score(frames).values, taught(voter).score(frames).values)


def test_the_usual_distance_costs_nothing():
    assert cost(np.float32([N_DIMS, 12 * N_DIMS]), spread=10) == pytest.approx([0, np.log(2)], abs=1e-6)


@pytest.mark.parametrize(
    ("apart", "length", "fit"), [(1, 4, 1), (10, 4, 0.5), (100, 4, 0), (1, 4 * np.e, 0.3)]
)
def test_fit_is_the_share_of_the_word_that_is_explained(apart, length, fit):
    distances, noise = np.full(4, (apart - 0.1) * N_DIMS), np.full(9, 99.9 * N_DIMS)
    scores = judged(np.zeros(1), np.arange(2, 6), distances, noise, length)
    assert (scores.fit["explained"], scores.word) == (pytest.approx(fit, abs=1e-6), (2, 6))


def test_a_halt_in_a_word_is_not_taken_for_a_slow_pace():
    def fit(halt, drawl):
        noise = np.repeat([99.9, 0.9, 99.9], [10, halt, 10 + drawl]) * N_DIMS
        distances = np.full(len(noise), 0.9 * N_DIMS)
        return judged(np.zeros(1), np.arange(len(noise)), distances, noise, 20).fit["explained"]

    assert fit(20, 0) == pytest.approx(fit(0, 0), abs=0.02)
    assert fit(0, 20) < fit(0, 0) - 0.4


@pytest.mark.parametrize(("voter", "in_noise"), [("dtw", 88), ("ccp", 75), ("kohonen", 60)])
def test_each_voter_stands_alone_on_real_speech(corpus, voter, in_noise):
    trial = Trial(corpus.speaker(1), seed=0)
    assert trial.accuracy(voter, None) >= 96
    assert trial.accuracy(voter, 6) >= in_noise


def test_the_benchmark_fills_every_table(corpus):
    trial = Trial(corpus.speaker(1).only(2), seed=0)
    for table in papers.TABLES:
        values = [value for _, _, value in table(trial)]
        assert np.isfinite(values).all()
        assert max(values) > 0


def test_the_pages_example_sets_a_method(home, tmp_path):
    run_block(block("docs/methods.md", "vocab set"), cwd=tmp_path, env=user_env(home.store.path))
    assert home.store.manifest("cockpit").settings.dtw.features == "lpcc"
