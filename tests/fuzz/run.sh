#!/bin/sh
# Usage: run.sh BUILD JOBS LIBFUZZER_OPTIONS TARGET...
# Fuzzes each target from fresh seeds in BUILD/tests/fuzz/work/TARGET, where its log and any finding stay.
set -eu

build=$(cd "$1" && pwd) jobs=$2 options=$3
shift 3
here=$(cd "$(dirname "$0")" && pwd)
fixtures=$here/../fixtures
work=$build/tests/fuzz/work
# What a fuzzer reaches does not count as tested.
export LLVM_PROFILE_FILE=/dev/null

make_seeds() {
    mkdir frames vmsnap reports lackey texts macho table heap
    cp "$fixtures"/compat/v1/exchanges/*.records frames
    cp "$fixtures"/compat/v1/*.vmsnap "$fixtures/compat/v1/agent/store/snapshots/3.vmsnap" vmsnap
    cp "$here/seeds/lackey.log" lackey
    (cd vmsnap && "$build/tests/fuzz/fuzz" --target=lackey ../lackey/lackey.log 2>../lackey.log) || { cat lackey.log; exit 1; }
    cp "$fixtures"/apple/* reports
    "$build/bin/vmclient" export vmsnap/series.vmsnap --format massif -o reports/massif.out >/dev/null 2>&1
    cp "$fixtures"/compat/v1/agent/allowed-clients "$fixtures"/compat/v1/client/known_agents.json "$here"/seeds/*.conf texts
    head -n 60 /proc/self/smaps >texts/smaps
    for name in fat arm64-4.stripped arm64-5.o; do cp "$build/tests/macho/$name" macho; done
    cp "$build"/tests/macho/*.dSYM/Contents/Resources/DWARF/* macho
    python3 "$here/seeds.py"
    # These two take a list of changes to sound memory.
    head -c 88 /dev/zero | tee table/zeros >heap/zeros
}

rm -rf "$work/seeds"
mkdir -p "$work/seeds"
(cd "$work/seeds" && make_seeds)
for target in "$@"; do
    [ -d "$work/seeds/$target" ] || { echo "no fuzz target is called $target" >&2; exit 2; }
    rm -rf "${work:?}/$target"
    mkdir "$work/$target"
    cp -R "$work/seeds/$target" "$work/$target/corpus"
    cp -R "$fixtures/compat/v1/agent" "$work/$target"
done

# shellcheck disable=SC2016 # the inner shell expands these
printf '%s\n' "$@" | (cd "$work" && xargs -P "$jobs" -I {} sh -c 'cd "$1"
    ../../fuzz --target="$1" -close_fd_mask=3 -timeout=60 -malloc_limit_mb=512 -print_final_stats=1 $2 corpus >log 2>&1
    echo "status $?" >>log
    times >cpu' sh {} "$options")

status=0
for target in "$@"; do
    log=$work/$target/log
    printf '%-8s %9s runs, %5s edges, CPU %s\n' "$target" "$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")" \
        "$(sed -n 's/.* cov: \([0-9]*\).*/\1/p' "$log" | tail -n 1)" \
        "$(awk -F '[ms] *' 'NR == 2 { printf "%.1f s", 60 * ($1 + $3) + $2 + $4 }' "$work/$target/cpu")"
    [ "$(tail -n 1 "$log")" != 'status 0' ] || continue
    grep -v '^#[0-9]' "$log" | tail -n 80
    echo "To repeat it: cd $work/$target && ../../fuzz --target=$target FILE"
    status=1
done
exit "$status"
