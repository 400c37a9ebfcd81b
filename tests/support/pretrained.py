"""The real pretrained models, fetched from the hub once for every run in this checkout."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from sayagain.errors import SayagainError
from sayagain.pretrained import fetch, shelf
from sayagain.pretrained.catalog import MODELS
from tests.support.tools import ROOT, missing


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
