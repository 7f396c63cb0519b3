PYTHON ?= python3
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
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11, 4) or sys.exit(\
	f"Python {sys.version.split()[0]} is older than 3.11.4. Name another, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
