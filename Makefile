# Needs only Rust, Python 3.14 or later, and make. Everything else goes into .venv.
# The tests also need a C and a C++ compiler, and valgrind. The targets for other platforms need
# micromamba. They and the fuzzer keep their tools in .tools.
PYTHON ?= python3
VENV ?= .venv
BENCH_VENV ?= .venv-bench
FUZZ_SECONDS ?= 300
TOOLS ?= $(CURDIR)/.tools
FREE_THREADED_PYTHON ?= $(TOOLS)/free-threaded/bin/python

BIN := $(VENV)/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(wildcard rust/*/Cargo.toml) \
	$(shell find rust/core/src rust/bindings/src -name '*.rs')
PORTABLE := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)
WATCHED := --config "target.'cfg(unix)'.runner=['$(abspath $(BIN)/python)', \
	'$(CURDIR)/.ci/with_timeout.py']"

ARM := aarch64-unknown-linux-gnu
ARM_PYTHON_VERSION := 3.14
OTHER_TARGETS := $(ARM) aarch64-apple-darwin x86_64-apple-darwin x86_64-pc-windows-msvc
FITS := tests/support/seeded_fits.py
CONDA_CREATE := micromamba create --yes --quiet --override-channels --channel conda-forge --prefix
# A folder that was half made must not pass for a tool.
DISCARD = { rm -rf $@; false; }
# The sysroot has glibc, and Arm's Python brings libgcc.
QEMU := $(TOOLS)/qemu/bin/qemu-execve-aarch64 -L $(TOOLS)/qemu/aarch64-conda-linux-gnu/sysroot \
	-E LD_LIBRARY_PATH=$(TOOLS)/arm-python/lib
ARM_PYTHON := PYTHONPATH=$(TOOLS)/arm-packages $(QEMU) $(TOOLS)/arm-python/bin/python
CROSS := PATH="$(TOOLS)/rust/bin:$$PATH" CARGO_TARGET_DIR=$(TOOLS)/target \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-conda-linux-gnu-gcc \
	CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="$(QEMU)"

export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo build test test-quick lint docs pages stored \
	bench dist check-install fuzz test-arm check-targets test-free-threaded
.NOTPARALLEL:

demo: build $(VENV)/.group-demo
	mkdir -p demo
	$(BIN)/python examples/credit.py demo/credit.csv
	$(BIN)/forestrs fit demo/credit.csv --target Status -o demo/credit.forest

build: $(VENV)/.built

# pytest also runs both Rust examples, the README's examples and scikit-learn's own tree tests.
test: build $(VENV)/.group-test
	cargo test --locked -p forestrs-core $(WATCHED)
	FORESTRS_SIMD=off cargo test --locked -p forestrs-core --test predict $(WATCHED)
	cargo test --locked -p forestrs-c $(WATCHED)
	$(BIN)/pytest

test-quick: build $(VENV)/.group-test
	$(BIN)/pytest -m 'not slow' --numprocesses auto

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

# The peers are large, so they get an environment of their own.
bench: build $(BENCH_VENV)/.installed
	$(BENCH_VENV)/bin/python benchmarks/run.py $(ARGS)

dist: $(VENV)/.group-dist
	rm -rf dist
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked $(PORTABLE) --out dist
	$(BIN)/maturin sdist --out dist

# The git URL installs the last commit, and not the working tree.
check-install: dist
	$(PYTHON) .ci/check_install.py dist/*.whl dist/*.tar.gz "git+file://$(CURDIR)"

# Runs on x86-64 Linux. Arm's seeded fits must print what this CPU's do, with NEON and without.
test-arm: build $(VENV)/.group-platform $(addprefix $(TOOLS)/,rust qemu arm-python)
	$(CROSS) cargo test --release --locked --target $(ARM) -p forestrs-core --lib
	$(CROSS) FORESTRS_SIMD=off cargo test --release --locked --target $(ARM) -p forestrs-core \
		--lib kernels
	rm -rf dist/arm $(TOOLS)/arm-packages
	$(CROSS) $(BIN)/maturin build --release --locked --target $(ARM) \
		--compatibility manylinux2014 --out dist/arm
	$(BIN)/python -m pip install --quiet --target $(TOOLS)/arm-packages --only-binary :all: \
		--platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --no-compile \
		--python-version $(ARM_PYTHON_VERSION) --no-warn-conflicts --group platform dist/arm/*.whl
	$(ARM_PYTHON) -m pytest --quiet tests/stored/test_stored_models.py
	$(BIN)/python $(FITS) > $(TOOLS)/fits.txt
	FORESTRS_SIMD=off $(BIN)/python $(FITS) | diff $(TOOLS)/fits.txt -
	$(ARM_PYTHON) $(FITS) | diff $(TOOLS)/fits.txt -
	FORESTRS_SIMD=off $(ARM_PYTHON) $(FITS) | diff $(TOOLS)/fits.txt -
	@echo $$(wc -l < $(TOOLS)/fits.txt) fits have the same bits here and on Arm, with SIMD and without.

# Type-checks the workspace for each platform that gets a wheel. Nothing is linked or run.
check-targets: $(TOOLS)/rust | $(BIN)/python
	$(CROSS) cargo clippy --locked --workspace --all-targets \
		$(addprefix --target ,$(OTHER_TARGETS)) -- -D warnings

# The stable ABI does not cover this Python, so it gets a wheel of its own.
test-free-threaded: $(VENV)/.group-dist $(filter $(TOOLS)/%,$(FREE_THREADED_PYTHON))
	$(FREE_THREADED_PYTHON) -c 'import sys; assert not sys._is_gil_enabled()'
	rm -rf dist/free-threaded .venv-free-threaded
	$(FREE_THREADED_PYTHON) -m venv .venv-free-threaded
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked $(PORTABLE) \
		--interpreter .venv-free-threaded/bin/python --out dist/free-threaded
	$(BIN)/python -m pip --python .venv-free-threaded install --quiet --group platform \
		dist/free-threaded/*.whl
	.venv-free-threaded/bin/pytest tests/serving/test_threads.py tests/serving/test_process.py \
		tests/stored/test_stored_models.py

# The stored models seed the corpus. RUSTC_BOOTSTRAP lets stable Rust take the sanitizer's flags.
fuzz: $(TOOLS)/bin/cargo-fuzz
	mkdir -p rust/core/fuzz/corpus/load
	for file in tests/stored/*/*.forest; do \
		cp $$file rust/core/fuzz/corpus/load/$$(echo $$file | tr / -) || exit; \
	done
	cd rust/core && RUSTC_BOOTSTRAP=1 $< run --debug-assertions load -- \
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

# It only starts the compiler, so it need not be optimized.
$(TOOLS)/bin/cargo-fuzz:
	cargo install --quiet --locked --debug --root $(TOOLS) cargo-fuzz

# A compiler must match its standard libraries, so this one comes with them. Its linker for Arm has
# the glibc of manylinux2014.
$(TOOLS)/rust:
	$(CONDA_CREATE) $@ 'rust>=1.100' $(addprefix rust-std-,$(OTHER_TARGETS)) gcc_impl_linux-aarch64 \
		sysroot_linux-aarch64=2.17 || $(DISCARD)

# numpy's wheels need a later glibc than that to run.
$(TOOLS)/qemu:
	$(CONDA_CREATE) $@ qemu-execve-aarch64 'sysroot_linux-aarch64>=2.28' || $(DISCARD)

$(TOOLS)/arm-python:
	$(CONDA_CREATE) $@ --platform linux-aarch64 python=$(ARM_PYTHON_VERSION) || $(DISCARD)

$(TOOLS)/free-threaded/bin/python:
	$(CONDA_CREATE) $(TOOLS)/free-threaded python-freethreading=3.14
