import numpy as np
import pytest
from msgspec.structs import replace

from sayagain.audio.decode import decode
from sayagain.audio.signal import Audio
from sayagain.endpoint.clip import cut
from sayagain.endpoint.utterance import EndpointConfig
from sayagain.engine import Engine
from sayagain.settings import IGNORE, Settings
from sayagain.training import retune, train
from tests.support.conditions import headset
from tests.support.corpus import load
from tests.support.takes import COMMANDS, VOCAB, refusal, take_files, try_file

TAKES = {command: [decode(path) for path in take_files(command)] for command in COMMANDS}


def quick(takes, previous=None):
    return train("v", "source", takes, Settings(), previous=previous, thorough=False)


def test_the_same_takes_give_the_same_model():
    assert quick(TAKES).manifest == quick(TAKES).manifest


def test_quick_training_keeps_the_last_hybrid_as_stale(trained_home):
    previous = trained_home.store.model(VOCAB)
    manifest = quick(TAKES, previous).manifest
    assert manifest.parts["hybrid"] == replace(previous.manifest.parts["hybrid"], stale=True)
    assert not manifest.complete
    assert "hybrid" not in quick(TAKES).manifest.parts


def test_commands_that_sound_alike_are_named():
    assert quick(TAKES).manifest.advice == ()
    twins = TAKES | {"gear up": TAKES["gear up"][:3], "gear op": TAKES["gear up"][2:]}
    assert quick(twins).manifest.advice == ('"gear up" and "gear op" sound alike: reword one of them',)


def test_a_word_to_ignore_is_never_a_command():
    takes = {name: TAKES[name] for name in COMMANDS[:2]} | {IGNORE: TAKES[COMMANDS[2]][:2]}
    engine = Engine(quick(takes))
    *commands, ignored = (engine.recognize(decode(try_file(name))) for name in COMMANDS)
    assert tuple(result.command for result in commands) == engine.manifest.commands == COMMANDS[:2]
    assert (ignored.command, ignored.reason, ignored.best in COMMANDS[:2]) == (None, "ignored", True)


def test_the_endpoint_config_follows_the_takes():
    narrow = TAKES | {"gear up": [Audio(take.samples, 4000) for take in TAKES["gear up"]]}
    endpoint = quick(narrow).manifest.endpoint
    assert (endpoint.bandwidth_hz, endpoint.longest_s) == (4000, pytest.approx(0.9, abs=0.3))


def test_takes_from_a_headset_narrow_the_vocabulary():
    rng = np.random.default_rng(0)
    takes = {name: [Audio(np.float32(headset(a.samples, rng))) for a in own] for name, own in TAKES.items()}
    engine = Engine(quick(takes))
    assert 3000 < engine.manifest.endpoint.bandwidth_hz < 4000
    assert tuple(engine.recognize(decode(try_file(name))).command for name in COMMANDS) == COMMANDS


def test_one_command_from_a_headset_narrows_the_vocabulary():
    rng = np.random.default_rng(0)
    through = [Audio(np.float32(headset(take.samples, rng))) for take in TAKES["gear up"]]
    assert quick(TAKES | {"gear up": through}).manifest.endpoint.bandwidth_hz < 4000


def test_a_word_with_no_hiss_in_it_does_not_narrow_the_vocabulary(corpus):
    paths = corpus.speaker(2).takes
    takes = {name: [Audio(load(path)) for path in paths[name][:5]] for name in ("right", "six", "stop")}
    assert cut(takes["right"][0], EndpointConfig()).bandwidth_hz < 4000
    assert quick(takes).manifest.endpoint.bandwidth_hz == 8000


def test_a_renamed_command_is_still_known_to_the_last_hybrid(trained_home):
    renamed = {name.upper(): own for name, own in TAKES.items()}
    assert quick(renamed, trained_home.store.model(VOCAB)).manifest.parts["hybrid"].classes == tuple(renamed)


def test_sounds_to_ignore_alone_are_no_vocabulary():
    assert refusal(quick, {IGNORE: [Audio(np.zeros(9, np.float32))]}).code == "empty_vocabulary"


def test_only_removals_and_thresholds_need_no_training():
    model, strict = quick(TAKES), Settings(min_confidence=0.99)
    manifest = retune(model, "next", strict, COMMANDS[:2]).manifest
    assert (manifest.commands, manifest.settings, manifest.source) == (COMMANDS[:2], strict, "next")
    assert retune(model, "next", Settings(), [*COMMANDS, "new"]) is None
    assert retune(model, "next", Settings(denoiser="wiener"), COMMANDS) is None
