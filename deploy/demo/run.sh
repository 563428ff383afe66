#!/bin/sh
# Finds the leak in leaky.c. It uses a store of its own, and leaves nothing behind.
# Usage: run.sh BUILD_FOLDER
set -eu

build=$(cd "$1" && pwd)
PATH=$build/bin:$PATH
VMSNAP_HOME=$(mktemp -d)
export VMSNAP_HOME
unset VMSNAP_AGENT
trap 'rm -rf "$VMSNAP_HOME"' EXIT
trap 'exit 1' INT TERM

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

mkfifo "$VMSNAP_HOME/requests"
echo '$ vmagent run -- leaky &'
vmagent run -- "$build/demo/leaky" <"$VMSNAP_HOME/requests" >"$VMSNAP_HOME/replies" &
leaky=$!
# The load ends with this script, however that ends, and the server exits when its input closes.
while kill -0 $$ 2>/dev/null && echo 100; do sleep 0.1; done >"$VMSNAP_HOME/requests" &
load=$!
until [ -s "$VMSNAP_HOME/replies" ]; do
    kill -0 "$leaky"
    sleep 0.1
done

show vmclient why "$leaky" --for 8s
printf '\n# open_session loses a block with every rejected request: that is the leak.\n'

kill "$load"
wait "$leaky"
