#!/bin/sh
# Installs the daemon on each host over SSH, admits this client there, and adds the host to this client's agents.
# The hosts must have this machine's system and CPU, and sudo. One that fails does not stop the rest.
# Usage: add-hosts.sh [--from BUILD] [--name WHO] [--read-only | --contents] [--port PORT] [--tunnel] [NAME=]SSHHOST...
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=deploy/daemon-common.sh
. "$here/daemon-common.sh"

who=$(id -un) right='' port=7464 tunnel=''
while [ $# -gt 0 ]; do
    case $1 in
    --from | --name | --port) [ $# -gt 1 ] || usage "$1 needs a value" ;;
    esac
    case $1 in
    --from) build=$2 && shift ;;
    --name) who=$2 && shift ;;
    --port) port=$2 && shift ;;
    --read-only | --contents) right=$1 ;;
    --tunnel) tunnel=yes ;;
    -*) usage "unknown option $1" ;;
    *) break ;;
    esac
    shift
done
[ $# -gt 0 ] || usage 'no host is given'
# Both become part of a command on the hosts.
case $who in '' | *[!A-Za-z0-9_.-]*) usage "\"$who\" is no name for a client" ;; esac
case $port in '' | *[!0-9]*) usage "\"$port\" is no port" ;; esac
require_build
vmclient=$build/bin/vmclient
[ -x "$vmclient" ] || vmclient=vmclient
client_key=$("$vmclient" key)

parcel=$(mktemp -d)
trap 'rm -rf "$parcel"' EXIT
mkdir "$parcel/bin" "$parcel/lib"
cp "$build/bin/vmagent" "$parcel/bin"
cp -R "$build/lib/vmsnap" "$parcel/lib"
cp -R "$here" "$parcel/deploy"
# sudo may ask for a password.
[ -t 0 ] && terminal=-t || terminal=-n

# Usage: require_release SSHHOST     Homebrew's libraries, which are linked in, are built for this Mac's release.
require_release() {
    ours=$(sw_vers -productVersion)
    theirs=$(ssh -n -- "$1" sw_vers -productVersion) || fail "$1 does not say which macOS it has" 'see the message above'
    [ "${theirs%%.*}" -ge "${ours%%.*}" ] 2>/dev/null ||
        fail "$1 has an older macOS than the $ours that this daemon was built on" \
            'run make static and this script on the Mac with the oldest release'
}

# Usage: install_on SSHHOST LISTEN     sets agent_key
install_on() {
    theirs=$(ssh -n -- "$1" uname -sm) || fail "cannot log in to $1" "check that 'ssh $1' works"
    [ "$theirs" = "$(uname -sm)" ] ||
        fail "$1 is not a $(uname -sm) machine" 'run this script on a machine of its kind'
    [ "$(uname -s)" != Darwin ] || require_release "$1"
    # shellcheck disable=SC2016 # the host expands these
    folder=$(tar -cf - -C "$parcel" . | ssh -- "$1" 'sh -c '\''f=$(mktemp -d) && tar -xof - -C "$f" && echo "$f"'\') ||
        fail "cannot copy the daemon to $1" 'see the message above'
    case $folder in '' | [!/]* | *[!A-Za-z0-9_./+-]*) fail "$1 named no usable folder" 'keep its login scripts silent' ;; esac
    installed=yes
    ssh "$terminal" -- "$1" "sh $folder/deploy/pair-daemon.sh $2 $client_key --name $who $right" || installed=
    agent_key=$(ssh -n -- "$1" "cat $folder/deploy/key 2>/dev/null; rm -rf $folder")
    [ -n "$installed" ] || fail "the daemon was not installed on $1" 'see the message above'
}

add_host() (
    host=${1#*=}
    case $1 in *=*) name=${1%%=*} ;; *) name=${host##*[@/]} && name=${name%%:*} ;; esac
    if [ -n "$tunnel" ]; then
        install_on "$host" "127.0.0.1:$port"
        set -- "127.0.0.1:$port" --via "$host"
    else
        install_on "$host" ":$port"
        address=$(ssh -G -- "$host" | sed -n 's/^hostname //p')
        case $address in *:*) address="[$address]" ;; esac
        set -- "$address:$port"
    fi
    "$vmclient" agents add "$name" "$@" --fingerprint "$agent_key" >/dev/null || exit 1
    # The service manager returns before the daemon listens.
    for _ in 1 2 3 4 5; do
        if "$vmclient" --agent "$name" watches >/dev/null 2>&1; then break; fi
        sleep 1
    done
    "$vmclient" --agent "$name" watches >/dev/null || exit 1
    echo "$name: installed and paired"
)

failed=''
for each in "$@"; do
    add_host "$each" || failed="$failed $each"
done
[ -z "$failed" ] || fail "these were not added:$failed" 'mend what is reported above, and run it again for those'
