#!/bin/sh
# Usage: fetch-libc.sh RELEASE FOLDER
# Unpacks the C library of a release of Debian into FOLDER, with an apt of its own. Nothing is installed.
set -eu

release=$1
mirror=$("$(dirname "$0")/mirror.sh")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ "$(id -u)" -ne 0 ] || chown _apt "$work" # apt downloads as that user
mkdir -p "$work/lists/partial" "$work/cache" "$work/none"
# Testing's index expires after a week, and a mirror may be a cache or a snapshot. Signatures are still checked.
echo "deb [check-valid-until=no signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$work/sources.list"

own_apt() {
    (cd "$work" && apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/none" \
        -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work/cache" \
        -o Acquire::Languages=none "$@")
}
own_apt update --error-on=any
# Valgrind does not start without the loader's symbols.
own_apt download libc6 libc6-dbg

rm -rf "$2"
mkdir -p "$2"
for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$2"; done
echo "libc6 $(dpkg-deb --field "$work"/libc6_*.deb Version) of Debian $release is in $2"
