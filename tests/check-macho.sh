#!/bin/sh
# Usage: check-macho.sh CPU BUILD
# Checks that the programs and libraries of a cross build are for macOS 13 on that CPU, and load only what it ships.
set -eu

cpu=$1 build=$2
fail() { echo "$file: $*" >&2; exit 1; }

for file in "$build/bin/vmagent" "$build/bin/vmclient" "$build/lib/vmsnap/libvmsnap-recorder.dylib"; do
    headers=$(llvm-objdump --macho --private-headers "$file")
    echo "$headers" | grep -qi "^MH_MAGIC_64 *$cpu " || fail "is not a Mach-O file for $cpu"
    echo "$headers" | grep -q '^MH_MAGIC_64.* TWOLEVEL' || fail 'does not say where its symbols come from'
    echo "$headers" | grep -q '^ *minos 13\.0$' || fail 'is not for macOS 13.0'
    libraries=$(echo "$headers" | awk '$1 == "cmd" { loads = $2 ~ /DYLIB$/ && $2 != "LC_ID_DYLIB" } loads && $1 == "name" { print $2 }')
    foreign=$(echo "$libraries" | grep -Evx '/usr/lib/lib(System\.B|sqlite3|z\.1|iconv\.2|ncurses\.5\.4)\.dylib' |
        grep -Fvx /System/Library/Frameworks/CoreFoundation.framework/Versions/A/CoreFoundation || true)
    [ -z "$foreign" ] || fail "loads $foreign"
    undefined=$(llvm-nm -m -u "$file" | grep -Ev '\(from (lib[^ ]*|CoreFoundation)\)$' || true)
    [ -z "$undefined" ] || fail "leaves symbols undefined: $undefined"
    echo "$file: macOS 13.0, $cpu, loads only the system's libraries"
done
