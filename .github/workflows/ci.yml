name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: [lints, tests]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      # The tests install their control plane with it.
      - uses: mamba-org/setup-micromamba@v2
      # One test runs in a user namespace.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/unwedge-test
            ~/.cargo/registry
            target
          key: ${{ matrix.part }}-${{ hashFiles('Cargo.lock', '.ci/run', 'testbed/src/programs.rs') }}
      - run: bash .ci/run ${{ matrix.part }}
      - name: The longest tests
        if: matrix.part == 'tests'
        run: scripts/test-slow
      - name: The oldest supported Kubernetes
        if: matrix.part == 'tests'
        run: UNWEDGE_TEST_KUBERNETES=1.25.3 cargo test --locked --test cluster core_
      - name: Advisories
        if: matrix.part == 'lints'
        run: ~/.cache/unwedge-test/linters/bin/cargo-deny --locked check advisories
