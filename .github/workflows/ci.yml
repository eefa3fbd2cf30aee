# Every check, on each pull request and on main.
name: ci
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  all:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: rust:bookworm
      # Real programs run in namespaces of their own, which only a privileged container may make.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          apt-get update -qq && apt-get install -y -qq python3-venv
          rustup component add clippy rustfmt
          git config --global --add safe.directory '*'
      - run: .ci/run
