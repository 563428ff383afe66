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
        runner: [macos-15, macos-15-intel, macos-26]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Build
        id: build
        run: deploy/install-deps.sh test && make -j3 && mkdir results
      - name: Doctor, as an ordinary user
        run: |
          build/bin/vmagent doctor --listen 127.0.0.1:0 --save results/user
          tests/check-doctor.sh results/user 'regions: vmmap' 'heap: recorder' 'heap: heap' 'heap: malloc_history' \
            leaks 'leaks: leaks' 'samples: sample' 'protected program' 'shared memory'
      # These Macs have SIP off, so only an ordinary user is refused a task port and takes the path that Safari needs.
      - name: A snapshot of one of Apple's programs, as an ordinary user
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: |
          sleep 300 &
          build/bin/vmclient --json take --by-pid $! --find-leaks -o results/user.vmsnap | tee results/user.json
          kill $!
          jq -e '.regions.source == "vmmap" and (.heap.source | test("heap|leaks")) and .heap.bytes > 0' results/user.json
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
        run: |
          sudo /opt/vmsnap/bin/vmagent doctor --listen 127.0.0.1:7464 --save results/root
          tests/check-doctor.sh results/root contents 'regions: task port' 'heap: malloc zones' 'heap: recorder' leaks \
            'protected program' 'shared memory' port
      - name: A snapshot of one of Apple's programs, through the daemon
        if: ${{ !cancelled() && steps.daemon.outcome == 'success' }}
        run: |
          sudo /opt/vmsnap/bin/vmagent allow "$(build/bin/vmclient key)" --name ci
          build/bin/vmclient agents add daemon 127.0.0.1 --default --fingerprint "$(sudo /opt/vmsnap/bin/vmagent key)"
          sleep 300 &
          build/bin/vmclient --json take --by-pid $! -o results/daemon.vmsnap | tee results/daemon.json
          kill $!
          jq -e '.regions.source == "task port" and .heap.source == "malloc zones" and .heap.bytes > 0' results/daemon.json
      - name: Uninstall
        if: ${{ !cancelled() && steps.daemon.outcome == 'success' }}
        run: |
          sudo cat /var/log/vmagent.log | tee results/vmagent.log
          sudo deploy/uninstall-daemon.sh
      - name: Keep the results and the raw output of Apple's tools
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: doctor-${{ matrix.runner }}
          path: results
