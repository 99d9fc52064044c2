name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: node:20-bookworm
      # The tests make namespaces, containers and virtual machines of their own.
      options: --privileged --init
      # Not the image's overlay, on which podman's cannot be stacked.
      volumes: [/var/tmp, /var/lib/containers]
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - name: Install micromamba, which fetches zig, actionlint and the tested toolchains
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    env:
      CORDON_BIN: ${{ github.workspace }}/build/bin
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: brew install cmake ninja nlohmann-json tomlplusplus googletest
      - run: python -m pip install pytest
      - run: make library
      - run: build/bin/cordon doctor --verify
      - name: Unit tests
        if: ${{ !cancelled() }}
        run: |
          for suite in seatbelt hosts sessions; do
            cmake --build build --target "test-$suite"
            "build/bin/test-$suite" --gtest_brief=1
          done
      - name: End-to-end tests
        if: ${{ !cancelled() }}
        run: python -m pytest -q -rs tests/portable

  windows:
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: msys2/setup-msys2@v2
        with:
          msystem: MINGW64
          pacboy: gcc:p cmake:p ninja:p nlohmann-json:p tomlplusplus:p sqlite3:p
      - name: Build
        shell: msys2 {0}
        run: |
          cmake -S . -B build-windows -G Ninja -DCMAKE_CXX_FLAGS=-Os -DCORDON_TESTS=OFF
          cmake --build build-windows --target cordon_program cordon_launch_program helper-actor
      - run: python -m pip install pytest
      - run: build-windows/bin/cordon.exe doctor --verify
      - name: End-to-end tests
        if: ${{ !cancelled() }}
        run: python -m pytest -q -rs tests/windows
