"""The real pretrained models, fetched from the hub once for every run in this checkout."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from sayagain.audio.decode import decode
from sayagain.audio.wav import to_wav
from sayagain.errors import SayagainError
from sayagain.pretrained import fetch, shelf
from sayagain.pretrained.catalog import MODELS
from tests.support.tools import ROOT, missing, require


def said(text: str, voice: str = "en-us") -> bytes:
    """A WAV file of a synthetic voice."""
    command = [require("espeak-ng"), "--stdout", "-v", voice, "-s", "140", text]
    return to_wav(decode(subprocess.run(command, capture_output=True, check=True).stdout).samples)


@pytest.fixture(scope="module")
def pretrained() -> Iterator[Callable[[str], Path]]:
    """`pretrained("english")` puts that model within reach of the module's tests, and gives its file."""

    def get(name: str) -> Path:
        try:
            with pytest.MonkeyPatch.context() as online:
                online.delenv("SAYAGAIN_MODELS_FROM")
                fetch.ensure(MODELS[name])
        except SayagainError as error:
            missing(f"a pretrained model: {error.message}")
        return shelf.path(MODELS[name].key)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SAYAGAIN_MODELS", str(ROOT / ".pytest_cache" / "models"))
        yield get
