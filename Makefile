PYTHON ?= python3
BIN := .venv/bin

# The installs below compile nothing, so without this cache every process would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check test-cluster generate

demo: .venv/.installed
	$(BIN)/benchtask run examples/quickstart.yaml --simulate

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

check: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These tests install and remove things cluster-wide, so they never take the current context.
test-cluster: .venv/.installed-dev
	@test -n "$(CONTEXT)" -a -n "$(IMAGE)" || { \
	  echo "Name a throwaway cluster and an image in it: make test-cluster CONTEXT=kind-kind IMAGE=benchtask:dev"; \
	  exit 2; }
	BENCHTASK_TEST_CONTEXT="$(CONTEXT)" BENCHTASK_TEST_IMAGE="$(IMAGE)" $(BIN)/pytest tests/cluster

generate: .venv/.installed
	$(BIN)/python -m benchtask.codegen.generate

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "benchtask needs Python 3.15 or newer: make PYTHON=python3.15 ...")'
	$(PYTHON) -m venv .venv

# --no-compile: most of the installed modules are never imported, and compiling them takes long.
.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/.installed
