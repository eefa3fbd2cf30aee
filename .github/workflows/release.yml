# When a version is tagged, this attaches a wheel for each system, and a static binary for Linux, to a draft release.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Try the wheel
        run: |
          pip install dist/*.whl
          accelc build examples/tpu.accel
          python -c 'import accelc; accelc.plan("examples/tpu.accel")'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist
  # musl makes one file that also runs on a login node with an old C library.
  static:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      CC: musl-gcc
    steps:
      - uses: actions/checkout@v4
      - run: sudo apt-get update && sudo apt-get install -y musl-tools && rustup target add "$TARGET"
      - run: cargo build --release --locked --target "$TARGET"
      - name: Try the binary
        run: |
          file "target/$TARGET/release/accelc" | grep static
          "target/$TARGET/release/accelc" build examples/tpu.accel
          tar -czf "accelc-$TARGET.tar.gz" LICENSE -C "target/$TARGET/release" accelc
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"
  draft:
    needs: [wheel, static]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft ./*.whl ./*.tar.gz
        env:
          GH_TOKEN: ${{ github.token }}
