# The end-to-end tests on the current Pulumi CLI and the official plugins, against the emulators.
name: official plugin

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  end-to-end:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: pulumi/actions@v6 # With no command, it only installs the CLI.
      # The image has Chromium. The package prometheus brings promtool.
      - run: sudo apt-get update && sudo apt-get install -y graphviz prometheus
      - run: |
          MOORINGS_SANDBOX_PULUMI="$(command -v pulumi)" scripts/test -s tests -- tests/e2e
        env:
          MOORINGS_SANDBOX_PLUGINS: official
