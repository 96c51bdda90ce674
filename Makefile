PYTHON ?= python3
UV ?= uv
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --constraint constraints.txt
PINS := pyproject.toml constraints.txt
LAYOUT := build/layout
CHECKED ?= sherlock_infer training benchmarks sherlock_mllama

.PHONY: demo install test check lint types imports layout pins

## Show a correction, round by round. This example was chosen because the model misreads it.
demo: .venv/runtime-installed
	$(BIN)/sherlock-infer ask app/playground/examples/invoice.png "What is the invoice number?"

## Install the package and everything that its tests need into .venv.
install: .venv/tests-installed

## Install, then run every check.
test: install
	$(MAKE) check
	$(BIN)/pytest $(PYTEST_FLAGS)

check: lint imports types

lint:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/shellcheck .ci/run tests/mllama/run $(wildcard docker/*.sh training/*.sh benchmarks/*.sh)

types: layout
	cd $(LAYOUT) && ../../$(BIN)/mypy --config-file ../../pyproject.toml \
		$(CHECKED)

imports: layout
	cd $(LAYOUT) && ../../$(BIN)/lint-imports --no-logo ../../pyproject.toml --no-cache

# Static checkers go by folder names, so they are shown app/ where it is installed.
layout:
	@rm -rf $(LAYOUT)/sherlock_infer && mkdir -p $(LAYOUT)/sherlock_infer
	@cd $(LAYOUT)/sherlock_infer && ln -s ../../../sherlock_infer/* ../../../app .
	@cd $(LAYOUT) && ln -sfn ../../training ../../benchmarks ../../docker/vllm-plugin/sherlock_mllama .

## Bring constraints.txt up to date with pyproject.toml. It needs uv; UV_FLAGS=--upgrade moves on.
pins:
	$(UV) pip compile pyproject.toml --extra test --python-version 3.11 --quiet --no-annotate \
		--custom-compile-command "make pins" --output-file constraints.txt $(UV_FLAGS)
# Each build of torch pins its own GPU libraries.
	sed -i.old -E '/^(nvidia-|cuda-|triton=)/d' constraints.txt && rm constraints.txt.old

# Not bin/python, which a venv that failed half way has too.
.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/runtime-installed: $(PINS) | .venv/bin/pip
	$(PIP) --editable .
	touch $@

.venv/tests-installed: $(PINS) | .venv/bin/pip
	$(PIP) --editable ".[test]"
	touch $@ .venv/runtime-installed
