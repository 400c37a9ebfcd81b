import pytest

from sayagain.engine import Engine
from tests.support.sentences import headings_model


@pytest.fixture(scope="session")
def engine() -> Engine:
    """Headings that were taught from whole sentences, beside two whole commands."""
    return Engine(headings_model())
