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

serve 100
show vmclient take --by-pid "$leaky" --name leaky
for _ in 1 2 3 4 5 6 7; do
    serve 400
    echo "\$ vmclient take --by-pid $leaky --name leaky"
    vmclient take --by-pid "$leaky" --name leaky >/dev/null
done
show vmclient diff leaky@0 leaky@-1 --by function
printf '\n# The cache grew most. But which of them will not stop?\n'
show vmclient growth leaky --depth 3
printf '\n# The cache filled up and stayed so. The first row grows with every rejected request: that is the leak.\n'

exec 3>&-
wait "$leaky"
