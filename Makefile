# Needs only Rust, Python 3.11 or later, and make. Everything else goes into .venv.
PYTHON ?= python3
VENV ?= .venv
BENCH_VENV ?= .venv-bench
FUZZ_SECONDS ?= 300
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.13

BIN := $(VENV)/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(wildcard rust/*/Cargo.toml) \
	$(shell find rust/core/src rust/bindings/src -name '*.rs')
PORTABLE := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)
WATCHED := ['$(abspath $(BIN)/python)', '$(CURDIR)/.ci/with_timeout.py']

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo build test test-quick test-versions test-oldest test-newest lint docs pages stored \
	bench dist check-install fuzz
.NOTPARALLEL:

demo: build $(VENV)/.group-demo
	mkdir -p demo
	$(BIN)/python examples/credit.py demo/credit.csv
	$(BIN)/forestrs fit demo/credit.csv --target Status -o demo/credit.forest

build: $(VENV)/.built

# pytest also runs both Rust examples, the README's examples and scikit-learn's own tree tests.
test: build $(VENV)/.group-test
	cargo test --locked -p forestrs-core --config "target.'cfg(unix)'.runner=$(WATCHED)"
	$(BIN)/pytest

test-quick: build $(VENV)/.group-test
	$(BIN)/pytest -m 'not slow' --numprocesses auto

# Each set of versions gets a new environment, with the wheel in it.
test-versions: test-oldest test-newest
	.venv-newest/bin/mypy

test-oldest: SET_PYTHON = $(OLDEST_PYTHON)
test-newest: SET_PYTHON = $(NEWEST_PYTHON)
test-oldest test-newest: test-%: $(VENV)/.group-build
	rm -rf .venv-$*
	$(SET_PYTHON) -m venv .venv-$*
	$(BIN)/maturin build --release --locked --out .venv-$*
	$(BIN)/python -m pip --python .venv-$* install --quiet --group $* .venv-$*/*.whl
	.venv-$*/bin/pytest

lint: $(VENV)/.group-dev
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps -p forestrs-core
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

# A broken link or docstring fails the build.
docs: build $(VENV)/.group-docs
	rm -rf docs/api site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

# Rewrites the parts of the manual that come from the code.
pages: build $(VENV)/.group-test
	$(BIN)/python tests/manual/test_pages.py
	PYTHONPATH=tests/support $(BIN)/python tests/manual/test_parameters_page.py

# Adds a stored model for each kind that has none.
stored: build $(VENV)/.group-test
	PYTHONPATH=tests:tests/support $(BIN)/python tests/stored/write.py

# The peers pin other versions than the tests do, so they get an environment of their own.
bench: build $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python benchmarks/run.py $(ARGS)

dist: $(VENV)/.group-dist
	rm -rf dist
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked $(PORTABLE) --out dist
	$(BIN)/maturin sdist --out dist

# The git URL installs the last commit, and not the working tree.
check-install: dist
	$(PYTHON) .ci/check_install.py dist/*.whl dist/*.tar.gz "git+file://$(CURDIR)"

# Needs a nightly toolchain and cargo-fuzz. The stored models seed the corpus.
fuzz:
	mkdir -p rust/core/fuzz/corpus/load
	cp tests/stored/*/*.forest rust/core/fuzz/corpus/load
	cd rust/core && cargo +nightly fuzz run --debug-assertions load -- \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=64

$(BIN)/python $(BENCH_VENV)/bin/python: %/bin/python:
	$(PYTHON) -m venv $*
	$@ -m pip install --quiet --upgrade 'pip>=25.1'

$(VENV)/.group-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

$(VENV)/.built: $(VENV)/.group-build $(RUST_SOURCES)
	env -u CONDA_PREFIX VIRTUAL_ENV="$(abspath $(VENV))" $(BIN)/maturin develop --release --locked
	touch $@

$(BENCH_VENV)/.installed: pyproject.toml | $(BENCH_VENV)/bin/python
	$(BENCH_VENV)/bin/python -m pip install --quiet --group bench --editable .
	touch $@
