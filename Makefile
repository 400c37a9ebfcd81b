# The set-up puts the programs that it installs for this checkout alone in these two folders.
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/uv/bin
PYTHON := .venv/bin/python

.PHONY: demo test lint soak bench wheel setup

demo: setup
	.venv/bin/sayagain demo

test: lint
	$(PYTHON) -m pytest -n 2 --dist loadfile -ra $(ARGS)

lint: setup
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

soak: setup
	$(PYTHON) -m pytest -m soak --timeout 7200 -ra $(ARGS)

bench: setup
	@scripts/setup.sh --group bench
	$(PYTHON) -m tests.benchmarks "$(or $(CORPUS),$(SAYAGAIN_CORPUS))" $(ARGS)

wheel: setup
	scripts/check_wheel.sh $(or $(VERSION),3.15)

setup:
	@scripts/setup.sh
