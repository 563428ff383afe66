#!/usr/bin/env bash
# The CPU that recording adds to a program, beside what heaptrack adds. Each figure is the least of several runs, and
# the runs of the two sides alternate.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

ROUNDS=${ROUNDS:-7}
HEAPTRACK_ROUNDS=${HEAPTRACK_ROUNDS:-2}
export PYTHONMALLOC=malloc

# try NAME COMMAND...    adds a run to NAME.runs
try() {
    local name=$1
    shift
    tree_cpu "$@" >>"$name.runs" 2>errors || { cat errors >&2; return 1; }
}

# least NAME [COLUMN]    CPU seconds, or with column 1 wall seconds
least() { cut -d' ' -f"${2:-2}" "$1.runs" | sort -n | sed -n 1p; }

# compare LABEL TARGET COMMAND...    sets share, and leaves its runs
compare() {
    local label=$1 target=$2 round bare
    shift 2
    rm -f ./*.runs
    for round in $(seq "$ROUNDS"); do
        try bare "$@"
        try exact vmagent run -- "$@"
        try sampled vmagent run --sample 512K -- "$@"
        if [ "$round" -le "$HEAPTRACK_ROUNDS" ]; then try heaptrack heaptrack -o trace "$@"; fi
    done
    bare=$(least bare)
    share=$(calc "($(least exact) - $bare) / ($(least heaptrack) - $bare)")
    row "$label" "$share" '<=' "$target" "bare $bare s, recorded $(least exact) s, heaptrack $(least heaptrack) s"
}

shares=1 programs=0
# compare_program LABEL COMMAND...
compare_program() {
    local label=$1
    shift
    compare "$label" 0.333 "$@"
    shares="$shares * ($share < 0.01 ? 0.01 : $share)"
    programs=$((programs + 1))
    if [ "$1" != hold ]; then
        row "$label" "$(calc "$(least sampled) / $(least bare)")" '<=' 1.05 "sampled $(least sampled) s" >>sampling
    fi
}

heading "CPU added by exact recording, over the CPU that heaptrack adds"
compare 'churn, 2 million pairs on 1 thread' 0.2 churn 2000000 1
compare 'churn, the same on 2 threads' 0.2 churn 1000000 2
compare_program 'hold, 5 million blocks' hold 5000000
compare_program 'sqlite3 bulk.sql' sqlite3 :memory: ".read $BENCH/workloads/bulk.sql"
compare_program 'python3 dicts.py' "$(PATH=/usr/bin:$PATH command -v python3)" "$BENCH/workloads/dicts.py"
compare_program 'jq, grouping 100,000 objects' \
    jq -n '[range(100000) | {id: ., name: "n\(.)", group: (. % 100)}] | group_by(.group) | map(length) | add'
# shellcheck disable=SC2016 # Perl's own variables
compare_program 'perl, a hash of 300,000 arrays' \
    perl -e 'my %h; push @{$h{"key$_"}}, $_, "v$_" for 1 .. 300000; print join ",", sort keys %h'
row "geometric mean of the last $programs" "$(calc "($shares) ^ (1 / $programs)")" '<=' 0.25

heading "CPU with --sample 512K, over the bare CPU"
cat sampling

heading "Recorded churn: wall time on 1 thread, over that of the same work on 2"
for _ in $(seq "$ROUNDS"); do
    try one vmagent run churn 4000000 1
    try two vmagent run churn 2000000 2
done
row '4 million pairs' "$(calc "$(least one 1) / $(least two 1)")" '>=' 1.5 \
    "$(least one 1) s and $(least two 1) s; CPU $(least one) s and $(least two) s"
