name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: .ci/run

  platforms:
    # Arm runs under qemu here, so that one job can compare its bits with those of x86-64.
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [test-arm, check-targets, test-free-threaded]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v3
      - run: make ${{ matrix.target }}

  arm:
    # The same kernels on real Arm CPUs.
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04-arm, macos-15]
    steps:
      - uses: actions/checkout@v7
      - run: cargo test --release --locked -p forestrs-core --lib
