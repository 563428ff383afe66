# What Linux cannot test. .ci/run has the rest.
name: macOS

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Build
        id: build
        run: deploy/install-deps.sh test && make -j3
      - name: Doctor, as an ordinary user
        run: build/bin/vmagent doctor --listen 127.0.0.1:0
      - name: Tests
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: make test
      - name: Tests as root, who gets task ports
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: sudo make run-tests BREW_PREFIX="$(brew --prefix)"
      - name: Static build, signed and installed as the daemon
        id: daemon
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          make static
          deploy/sign.sh -
          sudo deploy/install-daemon.sh --listen 127.0.0.1:7464
          for _ in $(seq 30); do sudo grep -qs 'listening on' /var/log/vmagent.log && break; sleep 1; done
      - name: Doctor, as root
        if: ${{ !cancelled() && steps.daemon.outcome == 'success' }}
        run: sudo /opt/vmsnap/bin/vmagent doctor --listen 127.0.0.1:7464
      - name: A snapshot of one of Apple's programs, through the daemon
        if: ${{ !cancelled() && steps.daemon.outcome == 'success' }}
        run: |
          sudo /opt/vmsnap/bin/vmagent allow "$(build/bin/vmclient key)" --name ci
          build/bin/vmclient agents add daemon 127.0.0.1 --default --fingerprint "$(sudo /opt/vmsnap/bin/vmagent key)"
          sleep 300 &
          build/bin/vmclient take --by-pid $! --name apple
          kill $!
          build/bin/vmclient regions apple
      - name: Uninstall
        if: ${{ !cancelled() && steps.daemon.outcome == 'success' }}
        run: |
          sudo cat /var/log/vmagent.log
          sudo deploy/uninstall-daemon.sh
