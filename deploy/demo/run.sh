#!/bin/sh
# Finds the leak in leaky.c. It uses a store of its own, and leaves nothing behind.
# Usage: run.sh BUILD_FOLDER
set -eu

build=$(cd "$1" && pwd)
PATH=$build/bin:$PATH
VMSNAP_HOME=$(mktemp -d)
export VMSNAP_HOME VMSNAP_AGENT=local
trap 'rm -rf "$VMSNAP_HOME"' EXIT
trap 'exit 1' INT TERM

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

serve() {
    echo "$1" >&3
    read -r reply <&4
    printf '\n# leaky has %s\n' "$reply"
}

mkfifo "$VMSNAP_HOME/requests" "$VMSNAP_HOME/replies"
echo '$ vmagent run -- leaky &'
vmagent run -- "$build/demo/leaky" <"$VMSNAP_HOME/requests" >"$VMSNAP_HOME/replies" &
leaky=$!
# It exits when its input closes, however this script ends.
exec 3>"$VMSNAP_HOME/requests" 4<"$VMSNAP_HOME/replies"

serve 1000
show vmclient take --by-pid "$leaky" --name before
serve 39000
show vmclient take --by-pid "$leaky" --name after
show vmclient list
show vmclient top after --limit 1
printf '\n# The cache kept its size. The call site above grew with every request that was rejected: that is the leak.\n'

exec 3>&-
wait "$leaky"
