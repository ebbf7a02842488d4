name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 3 * * 1"

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      # Torch's CPU build is gigabytes smaller than the one on PyPI.
      PIP_FIND_LINKS: https://download.pytorch.org/whl/cpu/torch/
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: sudo apt-get update -qq && sudo apt-get install -qq --yes espeak-ng
      - run: .ci/run
      - if: github.event_name == 'schedule'
        run: make test-all ARGS="-m slow"
