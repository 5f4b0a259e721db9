name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu, addon: libauditline_node.so }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, addon: libauditline_node.so }
          - { os: macos-latest, target: aarch64-apple-darwin, addon: libauditline_node.dylib }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, addon: auditline_node.dll }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v7
        with:
          node-version: "20"
      # On Linux this builds against an old C library, so the archive takes the wheel's binary.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --manifest-path crates/auditline-cli/Cargo.toml --out wheels
      - name: Test the binary, and pack it
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python -m pip install --target installed wheels/*.whl
          mkdir dist "auditline-$TARGET"
          cp installed/bin/auditline* README.md LICENSE-* "auditline-$TARGET"
          "auditline-$TARGET/auditline" conformance --timeout 120
          "auditline-$TARGET/auditline" check --strict crates/auditline-check/tests/fixtures/command-line
          tar -czf "dist/auditline-$TARGET.tar.gz" "auditline-$TARGET"
          cp wheels/*.whl dist
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --manifest-path bindings/writer-python/Cargo.toml --out writer-wheels
      - name: Build the Node addon
        env:
          TARGET: ${{ matrix.target }}
          ADDON: ${{ matrix.addon }}
        run: |
          options=(--release --locked --package auditline-node --target-dir addon)
          if [[ $RUNNER_OS == Linux ]]; then
            # Node 20 needs glibc 2.28, so the addon must need no later one.
            python -m pip install cargo-zigbuild
            cargo zigbuild "${options[@]}" --target "$TARGET.2.28"
          else
            cargo build "${options[@]}" --target "$TARGET"
          fi
          node bindings/writer-node/stage.cjs "addon/$TARGET/release/$ADDON"
      - name: Test the Python and Node packages
        env:
          AUDITLINE: auditline-${{ matrix.target }}/auditline
        run: |
          python -m pip install writer-wheels/*.whl
          npm install --prefix project "./$(npm pack ./bindings/writer-node)"
          cp bindings/writer-node/tests/adapter.mjs project
          for writer in "python bindings/writer-python/tests/adapter.py" "node project/adapter.mjs"; do
            "$AUDITLINE" conformance --timeout 120 --require clock,security,snapshot,threads --writer "$writer"
          done
          cp writer-wheels/*.whl dist
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist
      - uses: actions/upload-artifact@v7
        with:
          name: addon-${{ matrix.target }}
          path: bindings/writer-node/native

  npm:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: addon-*
          merge-multiple: true
          path: bindings/writer-node/native
      - name: Pack the addons of all platforms into one tarball
        run: |
          node bindings/writer-node/stage.cjs
          npm pack ./bindings/writer-node
      - uses: actions/upload-artifact@v7
        with:
          name: dist-npm
          path: auditline-*.tgz

  draft:
    if: github.ref_type == 'tag'
    needs: [build, npm]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum auditline* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." auditline* SHA256SUMS
