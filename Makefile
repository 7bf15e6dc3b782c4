PYTHON ?= python3
DATA ?= ../shared/data
VENV := .venv
OLDEST := .venv-oldest
BIN := $(VENV)/bin
# Python compiles the modules that are used, once, which is quicker than pip compiling them all.
unexport PYTHONDONTWRITEBYTECODE
INSTALL = $(BIN)/python -m pip install --quiet --no-compile
WORKERS = --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder

.PHONY: demo test test-all test-oldest docs pictures signatures wheels bench clean

demo: $(VENV)/package.installed
	$(BIN)/maxmargin demo

test: SELECTION := -m "not slow"
test test-all: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-logo --no-cache
	$(BIN)/mkdocs build --strict
	$(BIN)/mypy & types=$$!; \
	$(BIN)/pytest $(WORKERS) $(SELECTION); \
	tests=$$?; wait $$types && exit $$tests

# The tests on the lower bounds of pyproject.toml. Those releases have no wheels after Python 3.12,
# and they call much that their own dependencies have since deprecated.
test-oldest: $(OLDEST)/installed
	NUMBA_CACHE_DIR="$(abspath $(OLDEST))/numba" \
	$(OLDEST)/bin/pytest -W ignore::DeprecationWarning $(WORKERS)

docs: $(VENV)/docs.installed
	$(BIN)/mkdocs build --strict

# The guide's examples draw them.
pictures: $(VENV)/plot.installed
	cd docs/pictures && sed -n '/^```python/,/^```$$/p' ../guide.md | grep -v '^```' | \
	"$(abspath $(BIN))/python" -

# The calls of compiled code that a wheel holds.
signatures: $(VENV)/dev.installed
	$(BIN)/python -m tests.common_work src/maxmargin/_core/native/signatures.txt

# The source distribution; and from it, the wheel for this platform and the one for any other.
wheels: | $(BIN)/python
	rm -rf dist
	$(INSTALL) build
	MAXMARGIN_COMPILE=release $(BIN)/python -m build
	MAXMARGIN_COMPILE=none $(BIN)/python -m build --wheel

bench: $(VENV)/bench.installed wheels
	$(BIN)/python -m benchmarks.kernel $(DATA)
	$(BIN)/python -m benchmarks.kernel $(DATA) --contenders maxmargin sklearnex-32 --limit 900 \
		--cases fashion-6k fashion-15k fashion-30k fashion-60k
	$(BIN)/python -m benchmarks.large $(DATA) --picture docs/pictures/scale.png
	$(BIN)/python -m benchmarks.sweep
	$(BIN)/python -m benchmarks.processor $(DATA)
	$(BIN)/python -m benchmarks.startup $$(ls dist/*.whl | grep -v -e -any) "git+file://$(CURDIR)"
	$(BIN)/python -m benchmarks.small $(DATA)
	$(BIN)/python -m benchmarks.linear $(DATA)
	$(BIN)/python -m benchmarks.million
	$(BIN)/python -m benchmarks.structured $(DATA)
	$(BIN)/python -m benchmarks.ranking
	$(BIN)/python -m benchmarks.search $(DATA)
	$(BIN)/python -m benchmarks.deployment $(DATA)
	$(BIN)/python -m benchmarks.deployment $(DATA)
	$(BIN)/python -m benchmarks.cluster $(DATA)
	$(BIN)/python -m benchmarks.shell $(DATA)
	$(BIN)/python -m benchmarks.tables

clean:
	rm -rf $(VENV) $(OLDEST) dist site .hypothesis .mypy_cache .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/package.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@

$(OLDEST)/installed: BIN := $(OLDEST)/bin
$(OLDEST)/installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST)
	grep -oE '"[^" ]+>=[0-9.]+' $< | sed -E 's/"//; s/(\[.*\])?>=/==/' > $(OLDEST)/bounds.txt
	$(INSTALL) --constraint $(OLDEST)/bounds.txt --editable ".[dev]"
	touch $@
