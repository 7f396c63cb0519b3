# symusic has no build for Python 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint setup

demo: .venv/workflow.installed
	$(BIN)/snakemake demo

test: .venv/dev.installed
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

setup: .venv/workflow.installed

# The versions are those of environment.yml, so that pip and conda install the same ones.
.venv/%.installed: pyproject.toml environment.yml | $(BIN)/python
	sed -n 's/^ *- \(.*==.*\)/\1/p' environment.yml > .venv/pins.txt
	$(BIN)/python -m pip install --quiet --constraint .venv/pins.txt --editable '.[workflow,$*]'
	touch $@

# Checked first, or .venv would keep a Python that cannot be used.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { echo \
	"Python 3.14 is needed. Name yours, as in: make PYTHON=/opt/python/bin/python3.14"; exit 1; }
	$(PYTHON) -m venv .venv
