#!/bin/sh
# Usage: pair-mbedtls.sh BUILD MBEDTLS4_BUILD
# Checks that the second build really runs on mbedTLS 4, and that each build's client works with the other's agent.
set -eu

old=$1/bin new=$2/bin
fail() { echo "$*" >&2; exit 1; }

for program in "$new/vmagent" "$new/vmclient" "$2/tests/unit/common/test_tls"; do
    ldd "$program" | grep -q libtfpsacrypto || fail "$program does not load mbedTLS 4"
    if ldd "$program" | grep libmbed | grep -v /mbedtls4/; then fail "$program also loads another mbedTLS"; fi
done

scratch=$(mktemp -d) daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$scratch"' EXIT

# Both rounds share the keys, so each version also reads those that the other made.
pair() {
    agent=$1/vmagent client=$2/vmclient
    export VMSNAP_HOME="$scratch/client"
    "$agent" allow "$("$client" key)" --name dev --state "$scratch/agent" >/dev/null 2>&1
    : >"$scratch/log"
    "$agent" --listen 127.0.0.1:0 --state "$scratch/agent" 2>"$scratch/log" &
    daemon=$!
    until address=$(sed -n 's/.*listening on //p' "$scratch/log") && [ -n "$address" ]; do
        kill -0 "$daemon" || fail "$(cat "$scratch/log")"
        sleep 0.05
    done
    "$client" agents add lab "$address" --fingerprint "$("$agent" key --state "$scratch/agent")" >/dev/null
    "$client" --agent lab --json take --by-pid $$ | grep -q '"regions"' || fail "$client got no snapshot from $agent"
    kill "$daemon"
    wait "$daemon"
    daemon=
    echo "$client took a snapshot from $agent"
}

pair "$old" "$new"
pair "$new" "$old"
