"""The form that real speech is saved in does not change what is recognized."""

import pytest

from sayagain.audio.wav import to_wav
from sayagain.backend import NewTake
from tests.support.corpus import ENROLLED_TAKES, load
from tests.support.forms import FORMS, save
from tests.support.takes import quiet_home

pytestmark = pytest.mark.corpus


@pytest.fixture(scope="module", params=[0.1, pytest.param(1.0, marks=pytest.mark.soak)])
def bests(request, corpus, tmp_path_factory):
    """What 40 commands, enrolled at 48 kHz, make of each of some files."""
    home = quiet_home(tmp_path_factory.mktemp("forms"))
    home.configure("arabic", {"hybrid": {"effort": request.param}})
    takes = corpus.speaker().takes.items()
    home.enroll(
        "arabic", (NewTake(c, save(load(p), 48_000)) for c, paths in takes for p in paths[:ENROLLED_TAKES])
    )
    return lambda files: [result.best for result in home.recognize_all("arabic", files)]


@pytest.fixture(scope="module")
def clips(corpus):
    return [load(paths[ENROLLED_TAKES]) for paths in corpus.speaker().takes.values()]


@pytest.fixture(scope="module")
def plain(bests, clips):
    return bests(map(to_wav, clips))


def test_the_plain_clips_are_recognized(plain, corpus):
    assert sum(best == said for best, said in zip(plain, corpus.speaker().commands, strict=True)) >= 39


@pytest.mark.parametrize("form", FORMS)
def test_39_of_40_clips_give_the_same_best_as_plain_wav(form, bests, clips, plain, record_property):
    same = sum(best == expected for best, expected in zip(bests(FORMS[form](clips)), plain, strict=True))
    record_property("same", same)
    assert same >= 39
