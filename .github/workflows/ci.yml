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
    timeout-minutes: 45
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
      - run: bash .ci/run
      - name: The oldest supported Kubernetes
        run: UNWEDGE_TEST_KUBERNETES=1.25.3 cargo test --locked --test cluster core_
      - name: Advisories
        run: ~/.cache/unwedge-test/cargo-deny-0.19.0/bin/cargo-deny --locked check advisories
