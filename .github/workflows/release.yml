name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {platform: linux-amd64, runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, static: true}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, static: true}
          - {platform: darwin-amd64, runner: macos-15-intel, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
          - {platform: windows-amd64, runner: windows-2022, target: x86_64-pc-windows-msvc, suffix: .exe}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTFLAGS: ${{ matrix.static && '-C target-feature=+crt-static' || '' }}
      PLUGIN: target/${{ matrix.target }}/release/kubectl-lifecycle${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
      - run: cargo +stable build --release --locked --target "$TARGET"
      - name: Check that it starts, and that its version is the tag's
        run: |
          test "$("$PLUGIN" --version)" = "kubectl-lifecycle ${GITHUB_REF_NAME#v}"
          "$PLUGIN" plan -f examples/postgresql
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: ${{ env.PLUGIN }}
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Pack the archives and the krew manifest
        run: |
          home=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          for binary in built/*/*; do
            platform=$(basename "$(dirname "$binary")")
            krew/package --binary "$binary" --platform "${platform/-//}" --out dist \
              --homepage "$home" --url "$home/releases/download/$GITHUB_REF_NAME"
          done
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
