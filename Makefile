PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test test-all lint bench

demo: .venv/engine
	$(BIN)/tumorseg demo --overwrite

test: .venv/test
	$(BIN)/pytest -m "not slow"

test-all: .venv/test
	$(BIN)/pytest

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench
	$(BIN)/python -m benchmarks $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/engine: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/test .venv/bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e ".[$(@F)]"
	touch $@
