#!/bin/sh
# Usage: check-install.sh DEB TARBALL
# Installs vmsnap from the package and from a clone of the last commit, each into a scratch folder, and runs the main job
# with each. All of that is done outside the checkout and as an ordinary user: root becomes nobody.
set -eu
fail() { echo "$*" >&2; exit 1; }

if [ "$1" != --in-scratch ]; then
    apt-get install --simulate "$(realpath "$1")" >/dev/null || fail "apt cannot satisfy the dependencies of $1"
    scratch=$(mktemp -d /tmp/vmsnap-install-XXXXXX)
    trap 'rm -rf "$scratch"' EXIT
    cp "$1" "$scratch/vmsnap.deb"
    cp "$2" "$scratch/vmsnap.tar.gz"
    cp "$0" "$scratch/check.sh"
    git clone -q --bare --depth 1 "file://$PWD" "$scratch/vmsnap.git"
    set --
    if [ "$(id -u)" -eq 0 ]; then
        chown -R nobody:nogroup "$scratch"
        set -- setpriv --reuid nobody --regid nogroup --clear-groups
    fi
    cd "$scratch"
    "$@" env -i HOME="$scratch" PATH=/usr/bin:/bin:/usr/sbin:/sbin sh check.sh --in-scratch
    exit
fi

daemon=
trap '[ -z "$daemon" ] || kill "$daemon"' EXIT

# Usage: main_job PREFIX     pairs with a daemon over TLS, and finds the leak in leaky.c
main_job() {
    agent=$1/bin/vmagent client=$1/bin/vmclient
    "$agent" allow "$("$client" key)" --name me >/dev/null
    : >log
    "$agent" --listen 127.0.0.1:0 2>log &
    daemon=$!
    until address=$(sed -n 's/.*listening on //p' log) && [ -n "$address" ]; do
        kill -0 "$daemon" || fail "$(cat log)"
        sleep 0.05
    done
    "$client" agents add lab "$address" --default --fingerprint "$("$agent" key)" >/dev/null
    "$agent" run -- ./leaky <requests >replies &
    leaky=$!
    exec 3>requests 4<replies
    echo 20000 >&3
    read -r _ <&4
    "$client" take --by-pid "$leaky" --name leak >/dev/null
    exec 3>&- 4<&-
    wait "$leaky"
    "$client" top lab:leak --limit 1 | grep -q open_session || fail "$client does not find the leak"
    "$agent" doctor --listen "$address" >report || fail "$(cat report)"
    kill "$daemon"
    wait "$daemon"
    daemon=
    rm -r .local/share/vmsnap
    man -M "$1/share/man" vmclient | grep -q 'vmclient take' || fail "$1 has no man page for vmclient"
    echo "$1: as $(id -un), found the leak and passed the doctor"
}

git clone -q "file://$HOME/vmsnap.git" clone
tar -xzf vmsnap.tar.gz
diff -r -x .git clone vmsnap-*/ || fail 'the tarball is not the same as a clone'
cc -O2 -g -o leaky clone/deploy/demo/leaky.c
mkfifo requests replies

# dpkg's database in that folder is empty, so it is apt that has checked the dependencies.
mkdir -p system/var/lib/dpkg
in_system() {
    dpkg --root="$HOME/system" --log=/dev/null --force-not-root,depends,script-chrootless "$@" >report 2>&1 ||
        fail "$(cat report)"
}
in_system --install vmsnap.deb
main_job "$HOME/system/usr"
in_system --purge vmsnap
[ ! -e system/usr ] || fail 'removing the package leaves files'

make -C clone -s -j"$(getconf _NPROCESSORS_ONLN)" install PREFIX="$HOME/prefix" CFLAGS=-O0
rm -r clone/build
main_job "$HOME/prefix"
make -C clone -s uninstall PREFIX="$HOME/prefix"
[ -z "$(find prefix -type f)" ] || fail "make uninstall leaves $(find prefix -type f)"
