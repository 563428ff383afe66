# Sourced by each benchmark, which then runs in a scratch folder with a store of its own.
# shellcheck shell=bash
set -euo pipefail
export LC_ALL=C

BENCH=$(cd "$(dirname "$0")" && pwd)
BUILD=${BUILD:-$BENCH/../../build}
PATH=$BUILD/bin:$BUILD/tests/bench/workloads:$BUILD/tests/bench/tools:$PATH
SCRATCH=$(mktemp -d)
export VMSNAP_HOME=$SCRATCH/home
unset VMSNAP_AGENT
cd "$SCRATCH"

started=
# end_at_exit PID
end_at_exit() { started="$started $1"; }
clean_up() {
    for pid in $started; do kill "$pid" 2>/dev/null || true; done
    wait 2>/dev/null
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

# calc EXPRESSION
calc() { awk "BEGIN { printf \"%.4f\", $1 }"; }

# measure COMMAND...    sets wall and cpu (seconds, with the children that it waited for) and peak_kib
measure() {
    /usr/bin/time -o "$SCRATCH/times" -f '%e %U %S %M' "$@" >"$SCRATCH/output" 2>"$SCRATCH/errors" ||
        { cat "$SCRATCH/errors" >&2; return 1; }
    local user system
    # shellcheck disable=SC2034 # for the caller
    read -r wall user system peak_kib <"$SCRATCH/times"
    # shellcheck disable=SC2034
    cpu=$(calc "$user + $system")
}

# wait_for FILE TEXT
wait_for() {
    for _ in $(seq 3000); do
        if grep -q "$2" "$1" 2>/dev/null; then return; fi
        sleep 0.1
    done
    echo "$1 never said \"$2\"" >&2
    return 1
}

# start_agent NAME [OPTION...]    on loopback, paired with this client; sets agent_pid
start_agent() {
    local name=$1 state=$SCRATCH/agent-$1
    shift
    vmagent allow --state "$state" "$(vmclient key)" --name bench >/dev/null 2>&1
    vmagent --state "$state" --listen 127.0.0.1:0 "$@" 2>"$state.log" &
    agent_pid=$!
    end_at_exit "$agent_pid"
    wait_for "$state.log" 'listening on'
    vmclient agents add "$name" "$(sed -n 's/.*listening on //p' "$state.log")" \
        --fingerprint "$(vmagent key --state "$state")" >/dev/null 2>&1
}

# heading TEXT
heading() { printf '\n%s\n' "$1"; }

# row LABEL VALUE '<='|'>=' TARGET [DETAIL]
row() {
    awk -v label="$1" -v value="$2" -v relation="$3" -v target="$4" -v detail="${5:-}" 'BEGIN {
        met = relation == "<=" ? value + 0 <= target + 0 : value + 0 >= target + 0
        printf "  %-62s %9.2f  %s %-7s %-6s %s\n", label, value, relation, target, met ? "ok" : "MISSED", detail
    }'
}

# start_target COMMAND...    waits until it prints "ready" to target.log, and sets target to its pid
start_target() {
    rm -f target.input target.log
    mkfifo target.input
    "$@" <>target.input >target.log &
    target=$!
    end_at_exit "$target"
    wait_for target.log ready
}

# nudge_target    sends it the byte that workloads wait for
nudge_target() { printf g >target.input; }

# finish_target
finish_target() {
    nudge_target
    wait "$target"
    started=${started/ $target/}
}
