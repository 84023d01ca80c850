name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The tests are written for root on Debian, and they make namespaces, mounts and containers of their own.
    # The image is bare, to show that the README's two commands are all the set-up.
    container:
      image: node:20-bookworm-slim
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: npm start
      - run: npm run test:all

  # Below, `npm start` and `sandporch run` fail unless the sample's task ends in a verified branch.
  macos-container:
    # Of the hosted Macs, only this one can run a virtual machine.
    runs-on: macos-15-intel
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: brew install colima docker
      - run: colima start --cpu 2 --memory 6
      - run: npm start -- doctor --conformance --sandbox container

  macos-seatbelt:
    runs-on: macos-15
    timeout-minutes: 25
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm start
      - run: node dist/cli.cjs doctor --conformance --sandbox seatbelt
      - run: npx vitest run test/sandbox/seatbelt.int test/workspace/clone

  macos-host:
    runs-on: macos-15
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: |
          cp -R media/sample "$RUNNER_TEMP/sample"
          npm start -- run "Make the failing test pass" --sandbox host --check "npm test" \
            --dir "$RUNNER_TEMP/sample/project" --model "scripted/$RUNNER_TEMP/sample/script.json"

  multipass:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: sudo snap install multipass
      # Only root may use the socket at first. The service takes a moment to open it.
      - run: timeout 120 sh -c 'until sudo multipass set local.passphrase=runner; do sleep 2; done'
      - run: multipass authenticate runner
      - run: npm start -- doctor --conformance --sandbox multipass
      - run: npx vitest run test/sandbox/multipass/conformance
      - name: No instance is left
        run: multipass list --format json | jq --exit-status '.list == []'

  wsl:
    runs-on: windows-2025
    timeout-minutes: 30
    defaults:
      run:
        shell: wsl-bash {0}
    steps:
      - uses: actions/checkout@v4
      - uses: Vampire/setup-wsl@v6
        with:
          distribution: Ubuntu-24.04
          wsl-version: 2
          additional-packages: ca-certificates curl git
      - run: curl -fsSL https://deb.nodesource.com/setup_22.x | bash - && apt-get install --yes nodejs
      # The checkout is on the Windows drive, with Windows' line ends.
      - run: git config --global --add safe.directory '*' && git clone . ~/sandporch
      - run: cd ~/sandporch && npm start
      - run: cd ~/sandporch && node dist/cli.cjs doctor --conformance

  # A hosted runner has no Windows ISO, but it can run the helper on the real ConPTY and in both PowerShells.
  windows-helper:
    runs-on: windows-2025
    timeout-minutes: 25
    defaults:
      run:
        # Started under PowerShell 7, Windows PowerShell would load the wrong modules.
        shell: cmd
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: python -m pip install pytest
      - run: npm ci --ignore-scripts
      - run: node scripts/build.mjs guest-windows console-leader hooks
      - run: npx vitest run test/windows-guest

  windows-answer-file:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      # It has a copy of Microsoft's schema.
      - uses: actions/checkout@v4
        with:
          repository: cschneegans/unattend-generator
          ref: 3de37dc6bc9bb1f63aeac7aa137c84c1b30b3b28
          path: .cache/unattend
      - run: sudo apt-get update && sudo apt-get install --yes libxml2-utils
      - run: npm ci --ignore-scripts
      - run: npx vitest run test/sandbox/windows/answer-file
        env:
          UNATTEND_XSD: .cache/unattend/resource/autounattend.xsd

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - run: npm ci
      - run: npm run package
      - run: npm pack
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            *.vsix
            *.tgz
          if-no-files-found: error
