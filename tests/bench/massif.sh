#!/usr/bin/env bash
# Reading massif files, against Valgrind's ms_print.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

# make_profile SNAPSHOTS    each with a tree of 5,461 nodes and C++ names, which takes 0.7 MB
make_profile() {
    awk -v snapshots="$1" '
    function node(depth, indent,    i) {
        id++
        lines[id] = sprintf("%sn%d: %d 0x%X: store::Table<std::string, store::Row%d>::insert(std::string const&, " \
            "unsigned long) (table_%d.cc:%d)", indent, depth < 6 ? 4 : 0, 4096 * 4 ^ (6 - depth), 4194304 + 16 * id,
            id, id % 90, id % 900 + 100)
        for (i = 0; depth < 6 && i < 4; i++) node(depth + 1, indent " ")
    }
    BEGIN {
        node(0, "")
        print "desc: (none)\ncmd: ./store\ntime_unit: i"
        for (s = 0; s < snapshots; s++) {
            printf "#-----------\nsnapshot=%d\n#-----------\ntime=%d\nmem_heap_B=16777216\n", s, s * 1000
            printf "mem_heap_extra_B=%d\nmem_stacks_B=0\nheap_tree=%s\n", s, s == snapshots - 1 ? "peak" : "detailed"
            print "n4: 16777216 (heap allocation functions) malloc/new/new[], --alloc-fns, etc."
            for (i = 2; i <= id; i++) print lines[i]
        }
    }'
}

# show_often TIMES FILE    sets each (CPU seconds) and peak_kib; one run is too short for the clock
show_often() {
    # shellcheck disable=SC2016 # for the inner shell
    measure sh -c 'for _ in $(seq "$1"); do vmclient show "$2" || exit; done' sh "$1" "$2"
    each=$(calc "$cpu / $1")
}

heading 'Massif files'
make_profile 100 >small.out
bytes=$(wc -c <small.out)
show_often 30 ./small.out
small=$each
row "Memory for show of $((bytes / 1000000)) MB, over the file's size" "$(calc "$peak_kib * 1024 / $bytes")" '<=' 1 \
    "$((peak_kib / 1024)) MiB"
measure ms_print small.out
row "CPU of ms_print, over that of show" "$(calc "$cpu / $small")" '>=' 10 "$cpu s and $small s"

make_profile 1000 >large.out
show_often 3 ./large.out
row 'CPU for ten times the file, over that for one' "$(calc "$each / $small")" '<=' 12 \
    "$each s, $((peak_kib / 1024)) MiB"
