name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch: # it builds and tries the installers, and drafts no release

env:
  # The bundle carries the portable engine, so the environment takes that one and compiles no other.
  INGLENOOK_PORTABLE: vulkan
  INGLENOOK_BUILD: build
  UV_PYTHON: "3.12" # or uv would fetch the newest, which the tests have not met
  UPDATE_ADDRESS: ${{ github.server_url }}/${{ github.repository }}/releases/latest/download/manifest.signed
  UPDATE_PUBLIC_KEY: ${{ vars.UPDATE_PUBLIC_KEY }}

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12 # the oldest system that the packages are for
    steps:
      - name: Install the tools
        run: |
          apt-get update
          apt-get install -y build-essential ca-certificates curl git bzip2 xz-utils python3-dev python3-venv \
            libvulkan-dev libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 \
            libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 libpulse0 libva2 libva-drm2
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: vulkan
          create-args: libvulkan-headers spirv-headers shaderc=2025.3
          micromamba-root-path: /opt/micromamba
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: build/engines
          key: engine-linux-${{ hashFiles('bridge/**', 'packaging/*engine*.py') }}
      - run: ./run --package
        env:
          INGLENOOK_VULKAN_PREFIX: /opt/micromamba/envs/vulkan
      - name: Install it and try it
        run: apt-get install -y ./dist/*.deb && python3 packaging/smoke.py inglenook
      - uses: actions/upload-artifact@v4
        with: { name: linux, path: dist }

  windows:
    runs-on: windows-2022
    env:
      INGLENOOK_BUILD: C:\b # MSBuild fails on paths of over 260 characters, and the shaders' lie deep
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: jakoch/install-vulkan-sdk-action@v1
        with:
          vulkan_version: 1.4.357.0 # as in the release workflow of the pinned llama.cpp
          install_runtime: true
          cache: true
      - uses: actions/cache@v4
        with:
          path: C:\b\engines
          key: engine-windows-${{ hashFiles('bridge/**', 'packaging/*engine*.py') }}
      - name: Run the tests
        run: uv run pytest --numprocesses auto --maxprocesses 4 --dist worksteal
      - name: Build, and sign if there is a command for that
        env:
          WINDOWS_SIGN_COMMAND: ${{ secrets.WINDOWS_SIGN_COMMAND }}
        run: uv run --exact --no-dev --group packaging python packaging/package.py
      - name: Install it and try it
        run: |
          Start-Process (Get-Item dist\*.exe) -ArgumentList /S -Wait
          python packaging/smoke.py "$env:LOCALAPPDATA\Programs\Inglenook\inglenook.exe"
      - uses: actions/upload-artifact@v4
        with: { name: windows, path: dist }

  macos:
    runs-on: macos-15
    env:
      INGLENOOK_PORTABLE: metal
      GGML_METAL_DEVICES: "0" # the runner's paravirtual GPU lacks much of Metal, so the tests keep to the CPU
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: actions/cache@v4
        with:
          path: build/engines
          key: engine-macos-${{ hashFiles('bridge/**', 'packaging/*engine*.py') }}
      - name: Run the tests
        run: ./check
      - name: Build, and sign if there is a certificate
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE_BASE64 }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
          MACOS_SIGNING_IDENTITY: ${{ secrets.MACOS_SIGNING_IDENTITY }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_PASSWORD }}
        run: |
          if [ -n "$CERTIFICATE" ]; then
            echo "$CERTIFICATE" | base64 --decode > "$RUNNER_TEMP/certificate.p12"
            security create-keychain -p "$PASSWORD" signing.keychain
            security set-keychain-settings signing.keychain
            security list-keychains -d user -s signing.keychain login.keychain
            security unlock-keychain -p "$PASSWORD" signing.keychain
            security import "$RUNNER_TEMP/certificate.p12" -k signing.keychain -P "$PASSWORD" -T /usr/bin/codesign
            security set-key-partition-list -S apple-tool:,apple: -s -k "$PASSWORD" signing.keychain
          fi
          ./run --package
      - name: Mount it and try it
        run: |
          hdiutil attach dist/*.dmg -mountpoint "$RUNNER_TEMP/image"
          python3 packaging/smoke.py "$RUNNER_TEMP/image/Inglenook.app/Contents/MacOS/inglenook"
      - uses: actions/upload-artifact@v4
        with: { name: macos, path: dist }

  publish:
    if: github.ref_type == 'tag'
    needs: [linux, windows, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - name: Sign the manifest for updates
        env:
          PYTHONPATH: desktop:resources
          UPDATE_PRIVATE_KEY: ${{ secrets.UPDATE_PRIVATE_KEY }}
        run: >
          uv run --no-project --python 3.12 --with cryptography --with msgspec packaging/release_manifest.py
          release dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
