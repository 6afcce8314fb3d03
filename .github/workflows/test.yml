name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet # makes room for torch and the weights
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: weights-${{ hashFiles('helpers/vidlab/catalog.py') }}
      - run: .ci/run # installs FFmpeg and Chromium, then `make test`
