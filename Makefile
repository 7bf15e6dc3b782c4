PYTHON ?= python3
DATA ?= ../shared/data
VENV := .venv
BIN := $(VENV)/bin
# Python compiles the modules that are used, once, which is quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test bench clean

demo: $(VENV)/package.installed
	$(BIN)/maxmargin demo

test: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy & types=$$!; \
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder; \
	tests=$$?; wait $$types && exit $$tests

bench: $(VENV)/bench.installed
	$(BIN)/python -m benchmarks.kernel $(DATA)
	$(BIN)/python -m benchmarks.small $(DATA)
	$(BIN)/python -m benchmarks.linear $(DATA)
	$(BIN)/python -m benchmarks.million
	$(BIN)/python -m benchmarks.structured $(DATA)
	$(BIN)/python -m benchmarks.ranking
	$(BIN)/python -m benchmarks.search $(DATA)
	$(BIN)/python -m benchmarks.cluster $(DATA)
	$(BIN)/python -m benchmarks.shell $(DATA)

clean:
	rm -rf $(VENV) dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/package.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
