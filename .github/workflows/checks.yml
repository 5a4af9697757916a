# Runs every step of .ci/run, on each push and pull request.
name: Checks

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        steps:
          - headers lint types manual workflow windows
          # The last two read the reports of those before them.
          - embedded thorough pocl pocl7 oclgrind rusticl skips coverage
          - sanitizers newest_python oldest_python git_url
          - small_gpus gpu_compilers arm free_threaded
    runs-on: ubuntu-latest
    # Debian, with Python and git. A container's commands run as root.
    container: python:3.11-bookworm
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # git_url clones this checkout
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      # The checkout belongs to the runner's user.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run ${{ matrix.steps }}
