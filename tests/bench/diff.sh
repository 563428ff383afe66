#!/usr/bin/env bash
# What `diff` costs beside `top`, and how often `growth` is right.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# snapshot BLOCKS FILE
snapshot() {
    mkfifo input
    vmagent run -- hold "$1" <input >"$2.log" &
    local pid=$!
    exec 3>input
    wait_for "$2.log" ready
    vmclient take "$pid" --no-store -o "$2" >/dev/null
    exec 3>&-
    wait "$pid"
    rm input
}

# repeat ARGUMENT...    a run is too short to time alone
repeat() {
    # shellcheck disable=SC2016 # for the inner shell
    measure sh -ec 'for _ in $(seq 20); do vmclient "$@"; done' sh "$@"
}

heading 'diff of two snapshots of 5 million blocks, from two runs'
snapshot 5000000 first.vmsnap
snapshot 5050000 second.vmsnap
for by in stack size; do
    repeat top ./second.vmsnap --by "$by"
    top_cpu=$cpu
    repeat diff ./first.vmsnap ./second.vmsnap --by "$by"
    row "CPU of diff / top, by $by" "$(calc "$cpu / $top_cpu")" '<=' 2 \
        "$(calc "$cpu / 20") s, $(calc "$top_cpu / 20") s"
done

heading 'growth on 2,000 random programs with leaks and 2,000 without, 30 to 200 points each'
rate() { awk -F '\t' -v label="$1" '$1 == label { print $2 }' rates; }
for ages in ages no-ages; do
    # The suites use seeds from 0, as did the choice of thresholds.
    growth_rates 1000000 2000 30 200 "$ages" >rates
    row "leaks called steady, % ($ages)" "$(rate found)" '>=' 95
    row "series with every leak above all else, % ($ages)" "$(rate first)" '>=' 95
    row "series without a leak in which anything is steady, % ($ages)" "$(rate alarms)" '<=' 1
done

heading 'growth on 500 rows of noise: 9 kinds, 5 to 60 points, 300 series of each'
noise_rates 1000000 300 500 5 6 7 8 9 10 12 15 20 30 60 >rates
for points in 5 6 7 8 9 10 12 15 20 30 60; do
    mean() { awk -F '\t' -v points="$points" -v column="$1" '$2 == points { sum += $column; n++ } END { print sum / n }' rates; }
    row "series in which noise is steady, % ($points points)" "$(mean 3)" '<=' 1 "$(mean 4)% of leaks found"
done
