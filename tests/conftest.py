import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

CACHE = Path(__file__).parents[1] / ".pytest_cache"

# A developer's own home folder and Redis are never touched.
for name in [name for name in os.environ if name.startswith("SAYAGAIN_") and name != "SAYAGAIN_CORPUS"]:
    del os.environ[name]
# No test downloads or loads a pretrained model unless it asks for the fixture that gives one.
os.environ["SAYAGAIN_MODELS"] = os.environ["SAYAGAIN_MODELS_FROM"] = str(CACHE / "no-models")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# The tests start hundreds of processes. Each would compile this checkout again, and a trainer its network.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE / "jax"))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

pytest_plugins = [
    "tests.support.corpus",
    "tests.support.hangs",
    "tests.support.pretrained",
    "tests.support.stack",
    "tests.support.takes",
]

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "corpus" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.corpus)
