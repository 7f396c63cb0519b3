PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint setup

demo: .venv/workflow.installed
	$(BIN)/snakemake demo --quiet rules host reason
	@echo; tail -n 3 demo/results/checked.txt

test: .venv/dev.installed
	$(BIN)/python -m pytest

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

setup: .venv/workflow.installed

# The versions are those of environment.yml, so that pip and conda install the same ones.
.venv/%.installed: pyproject.toml environment.yml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	sed -n 's/^ *- \(.*==.*\)/\1/p' environment.yml > .venv/pins.txt
	$(BIN)/python -m pip install --quiet --constraint .venv/pins.txt --editable '.[workflow,$*]'
	touch $@
