#!/bin/sh
# Usage: with-libc.sh FOLDER COMMAND...
# Runs a command, and all that it starts, on the C library that fetch-libc.sh has put in FOLDER. That must be no older
# than this system's. Its files are mounted over the system's in a namespace of their own, which takes root or sudo.
set -eu

if [ -z "${CALLER:-}" ]; then
    as_root=
    [ "$(id -u)" -eq 0 ] || as_root='sudo --preserve-env'
    exec $as_root env CALLER="$(id -u)" PATH="$PATH" unshare --mount "$0" "$@"
fi

folder=$(realpath "$1")
shift
libraries=/usr/lib/$(cc -print-multiarch)
# One mount replaces the loader and the libraries together, since neither works with another version of the other.
mount -t overlay -o "lowerdir=$folder$libraries:$libraries" libc "$libraries"
[ ! -d /usr/lib/debug ] || mount --bind "$folder/usr/lib/debug" /usr/lib/debug
getconf GNU_LIBC_VERSION
exec setpriv --reuid "$CALLER" --regid "$(id -g "$CALLER")" --init-groups env -u CALLER "$@"
