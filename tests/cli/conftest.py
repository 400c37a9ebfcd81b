import pytest

from tests.support.tools import user_env


@pytest.fixture(params=["in process", "through workers"])
def either_env(request, trained_home, tmp_path):
    """A user of the trained vocabulary, with and without SAYAGAIN_REDIS_URL."""
    if request.param == "in process":
        return user_env(trained_home.store.path)
    return user_env(tmp_path / "unused", SAYAGAIN_REDIS_URL=request.getfixturevalue("stack").url)
