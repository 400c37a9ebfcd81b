#!/bin/sh
# Sets up a checkout: uv, a C++ compiler, the locked Python environment in .venv, and a Redis server. It
# installs only what is missing, and says so first. Arguments are passed on to `uv sync`.
set -eu
cd "$(dirname "$0")/.."
PATH="$PWD/.venv/bin:$PATH:$PWD/.tools/uv/bin"

have() { command -v "$1" >/dev/null 2>&1; }
say() { echo "setup: $*" >&2; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }
apt_install() { as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; }

install_uv() {
    say "installing uv from PyPI into .tools/uv"
    if ! python3 -c 'import ensurepip' 2>/dev/null && have apt-get; then
        say "installing python3-venv with apt"
        as_root apt-get update -qq
        apt_install python3-venv
    fi
    python3 -m venv --clear .tools/uv
    .tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv
}

# hmmlearn is built from its source. A Python that uv has yet to download brings its own headers.
can_compile() {
    c++ --version >/dev/null 2>&1 || return 1
    python=$(uv python find 2>/dev/null) || return 0
    "$python" -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

compiler_from_apt() {
    have apt-get || return 1
    say "installing g++ and python3-dev with apt, to build hmmlearn"
    as_root apt-get update -qq && apt_install g++ python3-dev
}

have_redis() {
    for server in redis-server valkey-server; do
        major=$("$server" --version 2>/dev/null | sed -n 's/.* v=\([0-9]*\)\..*/\1/p')
        [ "${major:-0}" -ge 7 ] && return
    done
    return 1
}

redis_from_homebrew() {
    have brew || return 1
    say "installing redis with Homebrew"
    brew install redis
}

redis_from_apt() {
    have apt-get || return 1
    say "installing redis-server with apt. Its system service is not needed: sayagain starts a private Redis"
    as_root apt-get update -qq || return 1
    if ! apt-cache policy redis-server | grep -Eq ' ([0-9]+:)?([7-9]|[1-9][0-9])\.[0-9]+\.[0-9]+-'; then
        say "apt has no Redis 7 or newer"
        return 1
    fi
    apt_install redis-server
}

redis_from_conda_forge() {
    for conda in micromamba mamba conda; do
        have "$conda" || continue
        say "installing redis-server from conda-forge into .tools/redis"
        "$conda" create --yes --quiet --prefix "$PWD/.tools/redis" --override-channels -c conda-forge redis-server ||
            continue
        ln -sf "$PWD/.tools/redis/bin/redis-server" "$PWD/.tools/redis/bin/redis-cli" .venv/bin/
        return
    done
    return 1
}

uv --version >/dev/null 2>&1 || install_uv
can_compile || compiler_from_apt ||
    say "hmmlearn needs a C++ compiler and Python's headers: run \`xcode-select --install\` on macOS," \
        "or \`dnf install gcc-c++ python3-devel\` on Fedora"
[ -d .venv ] || say "installing the Python packages in uv.lock into .venv"
# --inexact keeps what `make bench` added.
uv sync --frozen --inexact "$@"

have_redis || redis_from_homebrew || redis_from_apt || redis_from_conda_forge ||
    say "found no way to install Redis 7 or Valkey. sayagain runs in process without it; the workers need it"
