# Builds a wheel for each system when a version is tagged, and attaches them to a draft release.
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
  draft:
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
