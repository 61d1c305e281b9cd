# Every target sets up what it needs from Python and a C++20 compiler alone.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find native -type f) CMakeLists.txt
PACKAGES := $(shell find constrained integrations grammars -name __init__.py)
FUZZ_SECONDS ?= 600
BENCHMARKS := formats growth budget_speed limits server check_speed sampling_speed generate_speed extraction_quality

.PHONY: demo test test-hosts sanitize fuzz bench layout install dev clean

demo: install
	$(BIN)/python examples/demo.py

test: dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile

test-hosts: dev
	tests/hosts/slow/run

# Sanitizers report on the real stderr, which pytest must not capture.
sanitize: dev
	fuzz/sanitized address -m pytest --quiet --capture=sys --numprocesses 2 --dist loadfile \
	  tests/engine tests/regex tests/json_schema tests/budget tests/server tests/fuzz tests/limits/test_setting_limits.py

fuzz: install
	$(PIP) atheris
	for target in regex kbnf gbnf schema native; do \
	  fuzz/sanitized fuzzer fuzz/run.py $$target $(FUZZ_SECONDS) || exit; \
	done

# One at a time, on a quiet machine. The yardstick and its schemas lie beside the checkout.
bench: export OMP_NUM_THREADS = 1
bench: $(VENV)/.bench
	$(BIN)/python ../shared/yardstick.py constrained llguidance glrmask --limit 1000 --json \
	  | $(BIN)/python benchmarks/plot.py docs/images/speed.png
	for each in $(BENCHMARKS); do $(BIN)/python benchmarks/$$each.py || exit; done
	$(BIN)/python benchmarks/walks.py free
	$(BIN)/python benchmarks/walks.py budget --limit 300

# The source as it is installed, with integrations/ and grammars/ inside the package, for the checkers.
layout:
	rm -rf build/layout
	mkdir -p build/layout
	cp -R constrained build/layout
	cp -R integrations grammars build/layout/constrained

install: $(VENV)/.built

dev: $(VENV)/.built $(VENV)/.dev

$(VENV)/.tools: constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) torch
	$(PIP) scikit-build-core nanobind cmake ninja
	touch $@

$(VENV)/.built: $(VENV)/.tools pyproject.toml $(NATIVE) $(PACKAGES)
	PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[hf]'
	touch $@

$(VENV)/.dev: $(VENV)/.tools pyproject.toml tests/requirements.txt | $(VENV)/.built
	PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[hf,rwkv,dev]'
	$(PIP) --no-deps --requirement tests/requirements.txt
	touch $@

$(VENV)/.bench: $(VENV)/.dev | $(VENV)/.built
	PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[bench]'
	touch $@

clean:
	rm -rf $(VENV) build
