PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-kafka test-bounds chaos lint bench requirements kafka

demo: $(VENV)/.runtime
	$(BIN)/streamconf replay replay_data/flights.csv.gz --config replay_data/flights.toml

test: $(VENV)/.development
	$(BIN)/pytest -n 2 --dist loadfile

test-kafka: $(VENV)/.development
	$(BIN)/pytest -m kafka

# numba checks no bounds by default, so the kernels' tests run once more with checks.
test-bounds: $(VENV)/.development
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist loadfile -m "not statistical" tests/storage tests/calibration tests/engine

chaos: $(VENV)/.development
	$(BIN)/python -m tests.kafka.chaos

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.development
	$(BIN)/python -m benchmarks --without kafka

# Pins every development package again; needs uv.
requirements:
	uv pip compile pyproject.toml --all-extras --group dev --group peers --universal \
		--python-version 3.11 --no-header --no-annotate --quiet --output-file requirements-dev.txt

kafka: $(VENV)/.runtime
	$(BIN)/python scripts/kafka_broker.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("streamconf needs Python 3.11 or later: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml requirements-dev.txt | $(BIN)/python
	@echo "Installing streamconf into $(VENV)"
	$(PIP) --constraint requirements-dev.txt --editable .
	@touch $@

# The list is complete, and one peer asks for large packages that it does not need.
$(VENV)/.development: $(VENV)/.runtime
	$(PIP) --no-deps --requirement requirements-dev.txt
	@touch $@
