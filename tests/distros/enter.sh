#!/bin/sh
# Usage: enter.sh [--root] RELEASE COMMAND...
# Runs a command in another release of Debian, such as trixie or testing, as an ordinary user unless --root is given.
# The checkout is at /src, read-only, and /src/build is build/distros/RELEASE. The first use makes the system with
# debootstrap, in $DISTROS (~/.cache/vmsnap/distros), from $MIRROR or else the Debian source that apt uses here.
set -eu
fail() { echo "$*" >&2; exit 1; }

[ "$(id -u)" -eq 0 ] || exec sudo --preserve-env=DISTROS,MIRROR,VMSNAP_SAMPLES "$0" "$@"
[ -n "${IN_OWN_MOUNTS:-}" ] || exec env IN_OWN_MOUNTS=1 unshare --mount "$0" "$@"

user=tester
[ "$1" != --root ] || { user=root && shift; }
release=$1
shift
checkout=$(cd "$(dirname "$0")/../.." && pwd)
root=${DISTROS:-$HOME/.cache/vmsnap/distros}/$release

if [ ! -d "$root" ]; then
    "$checkout/deploy/install-deps.sh" distros
    mirror=$("$checkout/tests/distros/mirror.sh")
    echo "Making Debian $release in $root"
    rm -rf --one-file-system "$root.new"
    mkdir -p "$root.new"
    debootstrap --variant=minbase --force-check-gpg "$release" "$root.new" "$mirror" >"$root.log" || fail "$(tail "$root.log")"
    # Testing's index expires after a week, and a mirror may be a cache or a snapshot. Signatures are still checked.
    echo "deb [check-valid-until=no] $mirror $release main" >"$root.new/etc/apt/sources.list"
    # No server that a package brings is to start.
    printf '#!/bin/sh\nexit 101\n' >"$root.new/usr/sbin/policy-rc.d"
    chmod 755 "$root.new/usr/sbin/policy-rc.d"
    chroot "$root.new" useradd --create-home tester
    mkdir "$root.new/src" "$root.new/samples"
    mv "$root.new" "$root"
fi

build=$checkout/build/distros/$release
mkdir -p "$build"
chown -R "$(stat -c %u:%g "$root/home/tester")" "$build"
cp /etc/hosts /etc/resolv.conf "$root/etc"
mount --bind "$root" "$root"
for folder in dev proc sys; do mount --rbind "/$folder" "$root/$folder"; done
mount --bind -o ro "$checkout" "$root/src"
mount --bind "$build" "$root/src/build"
[ -z "${VMSNAP_SAMPLES:-}" ] || mount --bind -o ro "$VMSNAP_SAMPLES" "$root/samples"

# Unlike chroot, this leaves the tests free to make user namespaces.
cd "$root"
pivot_root . mnt
umount --lazy /mnt
cd /src
exec /usr/bin/setpriv --reuid "$user" --regid "$user" --init-groups --reset-env \
    env LANG=C.UTF-8 ${VMSNAP_SAMPLES:+VMSNAP_SAMPLES=/samples} "$@"
