# Needs only Rust, Python 3.11 or later, and make. Everything else goes into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust/core/src rust/bindings/src -name '*.rs') $(wildcard rust/*/Cargo.toml)

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo build test lint

demo: build
	$(BIN)/python examples/credit.py

build: $(VENV)/.built

test: build
	cargo test --locked -p forestrs-core
	$(BIN)/pytest

lint: $(VENV)/.installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --group dev
	touch $@

$(VENV)/.built: $(VENV)/.installed $(RUST_SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV=$(abspath $(VENV)) $(BIN)/maturin develop --release --locked
	touch $@
