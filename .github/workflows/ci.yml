name: CI

on: [push, pull_request]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.job }}
    strategy:
      fail-fast: false
      matrix:
        # Between them, the jobs run every step of .ci/run. Steps that reuse what another has
        # compiled share its job.
        include:
          - job: lint
            steps: format skipped clippy docs features
          - job: test
            steps: install build test
          - job: outside
            steps: install outside package deny
          - job: targets
            steps: targets
    runs-on: ubuntu-latest
    timeout-minutes: 40
    container:
      image: rust:1.95-bookworm
      # The sandbox's tests create namespaces.
      options: --privileged
    env:
      TOOLYARD_CI_TOOLS: /opt/toolyard-ci-tools
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: rustup component add clippy rustfmt rust-docs
      - name: Cache the outside programs
        if: matrix.job != 'lint'
        uses: actions/cache@v4
        with:
          path: ${{ env.TOOLYARD_CI_TOOLS }}
          key: tools-${{ matrix.job }}-${{ hashFiles('.ci/install*', '.ci/targets') }}
      - name: Cache downloaded and compiled crates
        uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            target
          # The workflow names the compiler's version, and the scripts set its options.
          key: cargo-${{ matrix.job }}-${{ hashFiles('.github/workflows/ci.yml', '.ci/run', '.ci/targets', 'Cargo.lock', '.ci/api/Cargo.lock', 'examples/outside/Cargo.lock') }}
          restore-keys: cargo-${{ matrix.job }}-
      - run: .ci/run ${{ matrix.steps }}
      - name: Check each feature alone, without reusing the workspace's dependencies
        if: matrix.job == 'targets'
        run: .ci/features --unpadded
