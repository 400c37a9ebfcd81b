#!/bin/sh
# Builds the wheel into dist/, installs it on the given version of Python, and runs the demo from it.
# As for a user, no lock file is involved: this tries the newest releases that the requirements allow.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

uv build --quiet --wheel --clear --out-dir "$root/dist" "$root"
uv venv --quiet --python "$1" env
uv pip install --quiet --python env "$root"/dist/*.whl
env/bin/python --version
env/bin/sayagain --version
# The demo starts only some of the services, and other modules are imported only when a command needs them.
env/bin/python - <<'PYTHON'
import importlib, pkgutil, sayagain, sayagain_services

for package in (sayagain, sayagain_services):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
PYTHON
SAYAGAIN_HOME="$folder/home" SAYAGAIN_REDIS_URL= env/bin/sayagain demo
