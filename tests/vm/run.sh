#!/bin/sh
# Usage: run.sh CPU SYSTEM BUILD COMMAND...
# Runs a command in a virtual machine that has no network but its loopback. SYSTEM is from system.sh. The machine gets a
# copy of the checkout and of BUILD, which lies in it, at the same path, and keeps nothing.
#   AS=root       rather than an ordinary user
#   YAMA=1        Yama's scope, rather than 0
#   CK_*          are passed on to Check
set -eu
PATH=$PATH:/usr/sbin:/sbin

cpu=$1 system=$2 build=$3
shift 3
cd "$(dirname "$0")/../.."
case $cpu in
# The processor's own algorithm for pointer authentication is several times as slow to emulate.
arm64) machine='qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off' console=ttyAMA0 ;;
amd64) machine='qemu-system-x86_64 -machine q35 -cpu max' console=ttyS0 ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir -p "$work/disk/checkout"
{
    tar -c --exclude=./build --exclude=./.git --exclude=node_modules .
    tar -c --exclude="$build/obj" "$build"
} | tar -x --ignore-zeros -C "$work/disk/checkout"

quote() { printf "'%s' " "$(printf %s "$1" | sed "s/'/'\\\\''/g")"; }
{
    echo "checkout=$(quote "$(pwd -P)") user=$(quote "${AS:-tester}") yama=$(quote "${YAMA:-0}")"
    printf 'set -- '
    for word in CK_TIMEOUT_MULTIPLIER=3 $(env | grep '^CK_') "$@"; do quote "$word"; done
} >"$work/disk/job"
mke2fs -q -t ext4 -O ^has_journal -d "$work/disk" "$work/disk.img" 8G >/dev/null
rm -rf "$work/disk"
truncate -s 64K "$work/status"

# shellcheck disable=SC2086 # a list of words
$machine -accel tcg -smp 2 -m 4G -nodefaults -nic none -display none -serial stdio -no-reboot \
    -kernel "$system/kernel" -initrd "$system/initrd" -append "console=$console quiet loglevel=2 panic=-1 mitigations=off" \
    -drive "file=$system/root.img,format=raw,if=virtio,snapshot=on" \
    -drive "file=$work/disk.img,format=raw,if=virtio,cache=unsafe" \
    -drive "file=$work/status,format=raw,if=virtio" </dev/null
status=$(tr -d '\0' <"$work/status")
[ -n "$status" ] || { echo 'The machine stopped before the command had ended.' >&2; exit 1; }
exit "$status"
