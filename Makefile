# Every target sets up what it needs from Python and a C++20 compiler alone.
PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find native -type f) CMakeLists.txt
PACKAGES := $(shell find constrained integrations grammars -name __init__.py)
FUZZ_SECONDS ?= 600
BENCH := OMP_NUM_THREADS=1 $(BIN)/python benchmarks
DATA := $(if $(SCHEMAS),--data $(SCHEMAS))
SLOT_DATA := $(if $(SLOTS),--data $(SLOTS))
# $(call size,FULL,QUICK) is a benchmark's options for one form of `make bench` or the other.
size = $(if $(QUICK),$(2),$(1))

.PHONY: demo test test-hosts test-servers test-browser sanitize fuzz bench codemirror layout install dev clean

demo: install
	$(BIN)/python examples/demo.py

test: dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet --numprocesses 2 --dist loadfile

test-hosts: dev
	tests/hosts/slow/run

# VLLM=PATH names your own `vllm`; without it, the script installs a third party's CPU build.
test-servers: dev
	tests/hosts/servers/run

# Needs Chromium on the PATH, or its path in CHROMIUM.
test-browser: dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --quiet tests/browser

# Sanitizers report on the real stderr, which pytest must not capture.
sanitize: dev
	fuzz/sanitized address -m pytest --quiet --capture=sys --numprocesses 2 --dist loadfile \
	  tests/engine tests/regex tests/json_schema tests/budget tests/server tests/fuzz tests/sampling tests/masking \
	  tests/limits/test_setting_limits.py
	fuzz/sanitized address -m pytest --quiet --capture=sys --numprocesses 2 --dist loadfile \
	  --force-collections 11 tests/engine tests/budget tests/fuzz tests/formatter/test_formatter.py
	fuzz/sanitized thread -m pytest --quiet --capture=sys tests/server/test_long_lived_process.py

fuzz: install
	$(PIP) atheris
	for target in regex kbnf gbnf lark schema native; do \
	  fuzz/sanitized fuzzer fuzz/run.py $$target $(FUZZ_SECONDS) || exit; \
	done

# One at a time, on a quiet machine. SCHEMAS=PATH takes the place of a clone of MaskBench,
# and SLOTS=PATH that of the Snips benchmark.
# QUERIES=FILE gives SQL to measure on.
# CALLS=PATH is a file of requests with their right tool calls, without which that benchmark is left out.
# VLLM=PATH adds the benchmark of that `vllm` program.
# GGUF=1 adds those of a GGUF file and of exported GBNF, for which it compiles llama-cpp-python.
# QUICK=1 only shows that each one runs: its sizes are too small for figures.
bench: $(VENV)/.bench $(VENV)/.built
	$(BENCH)/side_by_side.py constrained llguidance glrmask $(DATA) \
	  $(call size,--limit 1000 --chart docs/images/speed.png,--limit 10 --chart build/speed.png)
	$(BENCH)/walks.py free $(DATA) --limit $(call size,3000,10)
	$(BENCH)/walks.py budget $(DATA) --limit $(call size,3000,5)
	$(BENCH)/budget_speed.py $(DATA) $(call size,,--limit 10)
	$(BENCH)/formats.py $(call size,,--timeout 1)
	$(BENCH)/many_tools.py $(call size,,--tools 5 --rounds 1)
	benchmarks/fetch_code
	$(BENCH)/code_grammars.py speed $(QUERIES:%=--queries %) $(call size,,--texts 1 --runs 1)
	$(BENCH)/code_grammars.py agreement $(QUERIES:%=--queries %) $(call size,--texts 100,--texts 1 --walks 2)
	$(BENCH)/built_in_grammars.py $(QUERIES:%=--queries %) $(call size,,--every 300)
	$(BENCH)/growth.py
	$(BENCH)/captures.py $(call size,,--items 5 --runs 1)
	$(BENCH)/long_outputs.py $(call size,,--tokens 100)
	$(BENCH)/soak.py $(call size,,--requests 200)
	$(BENCH)/limits.py $(call size,,'all but')
	$(BENCH)/server.py $(call size,,--schemas 200)
	$(BENCH)/check_speed.py $(call size,,--runs 1)
	$(BENCH)/editor_speed.py $(call size,,--edits 1)
	$(BENCH)/sampling_speed.py $(call size,,top-p masks)
	$(BENCH)/generate_speed.py $(call size,,--rounds 1)
	$(BENCH)/extraction_quality.py $(call size,,--texts 1 --no-example)
	$(BENCH)/slot_values.py $(SLOT_DATA) $(call size,,--limit 1 --examples 0 5)
	$(BENCH)/slot_values.py $(SLOT_DATA) --examples 5 --outlines --limit $(call size,8,1)
	$(BENCH)/span_weights.py $(SLOT_DATA) $(call size,,--limit 1 --examples 0 5)
	$(BENCH)/derived_values.py $(call size,,--limit 1)
	$(BENCH)/long_document.py $(call size,,--characters 5000)
	$(if $(CALLS),$(BENCH)/tool_calls.py $(CALLS) $(call size,,--rows 2))
	$(if $(GGUF),$(PIP) gguf llama-cpp-python && $(BENCH)/gguf_model.py $(SLOT_DATA) $(call size,,--limit 1))
	$(if $(GGUF),$(BENCH)/gbnf_export.py $(DATA) $(call size,,--limit 2))
	$(if $(VLLM),$(BENCH)/vllm_serve.py $(DATA) $(call size,,--limit 8))

# Rebuilds the playground's copy of CodeMirror, which is committed. Only this needs Node.
codemirror:
	cd editors/codemirror && npm ci --ignore-scripts && node build.js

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
	PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[hf,rwkv,editor,dev]'
	$(PIP) --no-deps --requirement tests/requirements.txt
	touch $@

$(VENV)/.bench: $(VENV)/.dev | $(VENV)/.built
	PATH="$(BIN):$$PATH" $(PIP) --no-build-isolation --editable '.[bench]'
	touch $@

clean:
	rm -rf $(VENV) build
