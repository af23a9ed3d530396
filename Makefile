PYTHON ?= python3
BIN = .venv/bin
# The panel runs in Slicer's Python, and starts the engine in ours.
HOST = .venv/slicer
PANEL_TESTS = $(HOST)/bin/pytest BrainTumorSeg/Testing/Host BrainTumorSeg/Testing/Scenarios

.PHONY: demo test test-all pictures lint bench

demo: .venv/engine
	$(BIN)/tumorseg demo --overwrite

test: .venv/test .venv/host
	$(BIN)/pytest -m "not slow"
	$(PANEL_TESTS) -m "not slow"

test-all: .venv/test .venv/host
	$(BIN)/pytest
	$(PANEL_TESTS)

pictures: .venv/host
	$(HOST)/bin/python BrainTumorSeg/Testing/Host/guide_pictures.py

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench .venv/host
	$(BIN)/python -m benchmarks $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/engine: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/test .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$(@F)]"
	touch $@

# uv takes a Python 3.12 that is installed, pyenv's too, or else downloads one.
.venv/host: .venv/test
	PYENV_VERSION=3.12 $(BIN)/uv venv --clear --python 3.12 $(HOST)
	$(BIN)/python -m pip --python $(HOST) install --group slicer
	touch $@
