#!/bin/sh
# What add-hosts.sh runs on each host, from the folder that it unpacked there. It leaves the agent's key in that folder.
# Usage: pair-daemon.sh LISTEN FINGERPRINT [OPTION FOR vmagent allow]...
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/daemon-common.sh
. "$here/daemon-common.sh"
[ $# -ge 2 ] || usage 'an address and a fingerprint are needed'
[ -n "$root" ] || [ "$(id -u)" -eq 0 ] || exec sudo sh "$0" "$@"

listen=$1
shift
"$here/../bin/vmagent" --version >/dev/null 2>&1 || [ "$system" = Darwin ] || "$here/install-deps.sh"
"$here/install-daemon.sh" --from "$here/.." --listen "$listen" >/dev/null
"$home/bin/vmagent" allow --state "$state" "$@" >/dev/null
umask 022
"$home/bin/vmagent" key --state "$state" >"$here/key"
