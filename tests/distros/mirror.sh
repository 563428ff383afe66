#!/bin/sh
# Prints $MIRROR, or else the Debian source that apt uses here.
set -eu
# shellcheck disable=SC2016 # apt expands it
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
[ -n "$mirror" ] || { echo 'apt has no Debian source here: run apt-get update, or set MIRROR to one' >&2; exit 1; }
echo "$mirror"
