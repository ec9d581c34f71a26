PYTHON ?= python3
BIN := .venv/bin
# hnswlib otherwise compiles for this very processor, and a cached build can crash on another.
export HNSWLIB_NO_NATIVE := 1
# Without bytecode, each worker of each run compiles all the tests.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-seeds test-browsers test-hosts test-floors test-convert lint

install: .venv/installed

demo: .venv/installed
	@$(BIN)/python -P examples/demo.py

# Linux's folder in memory, if it has 4 GB free and may hold programs.
IN_MEMORY = $(shell grep -qs ' /dev/shm .*noexec' /proc/mounts || \
	df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4000000 { print "TMPDIR=/dev/shm" }')

# SLOW=1 adds the tests that are marked slow, and keeps the stores on the disk.
# Three workers keep two cores busy while one waits for a hook's worker or the disk.
test: .venv/installed-dev
	$(if $(SLOW),,$(IN_MEMORY)) $(BIN)/python -m pytest -q -n 3 --dist worksteal $(if $(SLOW),,-m "not slow")

# All of them, with more seeds and examples for each random test.
SEEDS ?= 8
test-seeds:
	MNEMOLOG_TEST_SEEDS=$(SEEDS) $(MAKE) test SLOW=1

# The web page in Firefox too, with every view checked in light, dark and at a phone's width.
# Later versions of Playwright send a command that Firefox ESR does not know yet.
test-browsers: .venv/installed-dev .venv/playwright-1.61
	ALL_BROWSERS=1 PYTHONPATH=.venv/playwright-1.61 $(BIN)/python -m pytest -q tests/cli/web/test_page.py

.venv/playwright-%: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'playwright==$*'

# The assistants' own programs against a mock model, with no network but loopback. Linux only.
HOSTS ?= .venv/hosts
HOST_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 \
	@google/gemini-cli@0.72.0 opencode-ai@1.19.5

test-hosts: .venv/installed-dev $(HOSTS)/installed
	HOST_PROGRAMS=$(abspath $(HOSTS))/node_modules unshare --net --map-root-user sh -c \
		'PATH="$$PATH:/usr/sbin:/sbin" ip link set lo up && $(BIN)/python -m pytest -q tests/hosts'

$(HOSTS)/installed: Makefile
	npm install --silent --ignore-scripts --no-package-lock --prefix $(HOSTS) $(HOST_PACKAGES)
	@touch $@

# The oldest version of each dependency that pyproject.toml admits, and wheels for other machines.
test-floors: | $(BIN)/python
	.ci/floors $(TESTS)

# Downloads PyTorch and a gigabyte of models, so it has an environment of its own.
test-convert: | $(BIN)/python
	$(PYTHON) -m venv .venv/convert
	.venv/convert/bin/python -m pip install --quiet --editable '.[convert,hnsw]' pytest
	TEST_CONVERSION=1 .venv/convert/bin/python -m pytest -q tests/projections/embedders/test_conversion.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "mnemolog needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

# A new Python waits months for its wheels, and .venv keeps the one that made it.
TRY_ANOTHER_PYTHON = { echo "If a package has no wheel for $$($(BIN)/python -V), take an older one:" \
	"rm -r .venv && make $(MAKECMDGOALS) PYTHON=python3.14" >&2; false; }

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable . || $(TRY_ANOTHER_PYTHON)
	@$(BIN)/python -m pip install --quiet --editable '.[hnsw]' >.venv/hnswlib.log 2>&1 || \
		echo "hnswlib did not compile (see .venv/hnswlib.log): search will scan the vectors instead"
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,documents,hnsw]' || $(TRY_ANOTHER_PYTHON)
	@touch $@ .venv/installed
