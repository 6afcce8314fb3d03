# Finds out early when a new release of a library breaks vidlab. It ignores the lock.
name: newest releases
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet # makes room for torch and the weights
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
        env:
          LOCK: ""
