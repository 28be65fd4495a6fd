name: Release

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
          - { target: x86_64-unknown-linux-musl, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, os: macos-latest }
          - { target: aarch64-apple-darwin, os: macos-latest }
          - { target: x86_64-pc-windows-msvc, os: windows-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --target "$TARGET"
          rustup default 1.95
      - name: Check the tag against the crate's version
        run: |
          id=$(cargo pkgid --package unwedge)
          version=${id##*[#@]}
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::the tag is $GITHUB_REF_NAME, but the crate's version is $version"
            exit 1
          fi
      - name: Install musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: cargo build --release --locked --package unwedge --bins --target "$TARGET"
      - name: Pack
        run: |
          name=unwedge-${GITHUB_REF_NAME#v}-$TARGET
          mkdir "$name" dist
          cp -R LICENSE README.md completions man "$name"
          if [[ $RUNNER_OS == Windows ]]; then
            cp "target/$TARGET/release/"{unwedge,kubectl-unwedge}.exe "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp "target/$TARGET/release/"{unwedge,kubectl-unwedge} "$name"
            COPYFILE_DISABLE=1 tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Write the krew manifest and the checksums
        run: |
          base_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          scripts/krew-manifest "${GITHUB_REF_NAME#v}" "$base_url" dist > dist/unwedge.yaml
          cd dist
          sha256sum unwedge-* unwedge.yaml > SHA256SUMS
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes --prerelease="$PRERELEASE"
