# `make` sets up, compiles the constraints and runs the blobs experiment. `make test` runs the tests.
PYTHON ?= python3
D4_BASE_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin

# What test-all, lint and the benchmarks add to the base install.
FRAMEWORKS := torch jax lightning onnx onnxruntime onnxscript "triton; sys_platform == 'linux'"

.PHONY: all artifacts train test test-all lint bench gpu clean

all: train

artifacts: $(VENV)/.base
	$(BIN)/semc compile constraints -o artifacts/

train: artifacts
	$(BIN)/semc train

# Tests of torch, JAX and Triton are skipped unless those are installed; test-all installs them.
test: $(VENV)/.base
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-all: $(VENV)/.frameworks test

lint: $(VENV)/.frameworks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench [SUITES="evaluation ..."] [DATA=folder] [SEED=n] [AGAINST=revision] [DOCS=1]
BENCH = D4_PYTHON=$(abspath $(VENV))/d4/bin/python $(BIN)/python -m benchmarks \
	$(if $(DATA),--data $(DATA)) $(if $(SEED),--seed $(SEED)) $(if $(AGAINST),--against $(AGAINST)) $(if $(DOCS),--docs)

bench: $(VENV)/.peers
	$(BENCH) $(SUITES)

gpu: $(VENV)/.peers
	$(BIN)/pytest -q tests/test_gpu.py tests/test_gpu_training.py
	$(BENCH) gpu

clean:
	rm -rf $(VENV) artifacts/*.semc

$(VENV)/.base: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e ".[test]"
	touch $@

$(VENV)/.frameworks: $(VENV)/.base
	$(BIN)/pip install -q $(FRAMEWORKS) -e ".[lint]"
	touch $@

# d4 has no wheel past Python 3.13. It runs in a process of its own, and so can have its own environment.
$(VENV)/.peers: $(VENV)/.frameworks
	$(BIN)/pip install -q -e ".[bench]"
	$(D4_BASE_PYTHON) -m venv $(VENV)/d4
	$(VENV)/d4/bin/pip install -q d4Solver==1.0.0
	touch $@
