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
    local status=$?
    if [ -e "$SCRATCH/failed" ]; then status=1; fi
    for pid in $started; do kill "$pid" 2>/dev/null || true; done
    wait 2>/dev/null
    rm -rf "$SCRATCH"
    exit $status
}
trap clean_up EXIT

# fail MESSAGE    makes the benchmark end with status 1, also from a subshell, and lets it measure the rest
fail() {
    echo "$1" >&2
    : >"$SCRATCH/failed"
}

NUMBER='([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?'

# calc EXPRESSION    prints nothing if an operand is missing or is a word, which awk would take for 0
calc() {
    local operand="\\(*-?$NUMBER\\)*"
    local whole="^$operand(( [-+*/^<>?:] |\\^)$operand)*\$"
    if ! [[ $1 =~ $whole ]] || ! awk "BEGIN { printf \"%.4f\", ($1) }"; then fail "cannot calculate \"$1\""; fi
}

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

# row LABEL VALUE '<='|'>=' TARGET [DETAIL]    fails the benchmark if the value misses the target, or is no number
row() {
    local label=$1 value=$2 relation=$3 target=$4 figure='?' verdict=ERROR number="^-?$NUMBER\$"
    if [[ $value =~ $number && $target =~ $number && $relation == [\<\>]= ]]; then
        figure=$(printf %.2f "$value") verdict=MISSED
        if awk "BEGIN { exit !($value $relation $target) }"; then verdict=ok; fi
    fi
    printf '  %-62s %9s  %s %-7s %-6s %s\n' "$label" "$figure" "$relation" "$target" "$verdict" "${5:-}"
    case $verdict in
    MISSED) : >"$SCRATCH/failed" ;;
    ERROR) fail "$label: cannot compare \"$value\" $relation \"$target\"" ;;
    esac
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
