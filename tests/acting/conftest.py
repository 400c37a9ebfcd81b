import pytest

from sayagain.acting.checks import load_profile
from tests.support.cache import copy_of
from tests.support.scripted import Scripted
from tests.support.tools import user_env
from tests.support.voices import teach_examples


@pytest.fixture(scope="session")
def examples_env(tmp_path_factory):
    """A user who has taught the vocabularies of the example profiles."""
    return user_env(copy_of(teach_examples, tmp_path_factory.mktemp("examples")))


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Reads a profile's text, as for the vocabulary of `Scripted`."""
    monkeypatch.setenv("SAYAGAIN_HOME", str(tmp_path / "home"))

    def load(text):
        (path := tmp_path / "profile.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_profile(path, Scripted())

    return load
