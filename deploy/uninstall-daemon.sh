#!/bin/sh
# Stops and removes what install-daemon.sh installed, in DESTDIR if that is set. Keys and snapshots stay.
# Usage: uninstall-daemon.sh
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/daemon-common.sh
. "$here/daemon-common.sh"

[ $# -eq 0 ] || usage "unknown argument $1"
require_root_and_manager
stop_daemon
rm -f "$service_file"
rm -rf "$home"
if [ -n "$manager" ] && [ "$system" != Darwin ]; then
    "$manager" daemon-reload
fi
echo "The daemon is removed. Its key and snapshots are still in $state"
