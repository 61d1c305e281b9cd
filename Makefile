# Every target sets up what it needs from Python and a C++20 compiler alone.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find native -type f) CMakeLists.txt
CPP := $(filter %.cpp %.hpp %.h,$(NATIVE))

.PHONY: demo test lint install clean

demo: install
	$(BIN)/python examples/demo.py

test: install $(VENV)/.dev
	$(BIN)/python -m pytest -q

lint: install $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)

install: $(VENV)/.built

$(VENV)/.tools: constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) torch
	$(PIP) scikit-build-core nanobind cmake ninja
	touch $@

$(VENV)/.built: $(VENV)/.tools pyproject.toml $(NATIVE)
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[hf]'
	touch $@

clean:
	rm -rf $(VENV) build
