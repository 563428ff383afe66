#!/bin/sh
# Usage: system.sh CPU FOLDER
# Makes Debian 13 for arm64 or amd64 from $MIRROR, or else the Debian source that apt uses here. Packages are only
# unpacked, so nothing is emulated. FOLDER gets `root` to build against, its image `root.img`, `kernel` and `initrd`.
set -eu
fail() { echo "$*" >&2; exit 1; }
PATH=$PATH:/usr/sbin:/sbin

cpu=$1
system=$2
here=$(cd "$(dirname "$0")" && pwd)
case $cpu in
arm64) kernel=linux-image-arm64-16k ;;
amd64) kernel=linux-image-cloud-amd64 ;;
*) fail "\"$cpu\" is neither arm64 nor amd64" ;;
esac

mkdir -p "$system"
exec 9>"$system/lock"
flock 9
recipe=$(cat "$0" "$here/init.sh" | cksum)
[ "$recipe" != "$(cat "$system/recipe" 2>/dev/null)" ] || exit 0

packages="$kernel busybox-static base-files dash bash coreutils findutils grep sed mawk diffutils util-linux mount procps
    libc-bin libc6-dev libstdc++6 libprotobuf-c-dev libnng-dev libmbedtls-dev libzstd-dev libsqlite3-dev libjansson-dev
    zlib1g-dev libdw-dev libelf-dev libiberty-dev libncurses-dev check libjemalloc2 libmimalloc-dev python3 redis-tools
    binutils make strace"
# shellcheck disable=SC2016 # apt expands it
mirror=${MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)}
[ -n "$mirror" ] || fail 'apt has no Debian source here: run apt-get update, or set MIRROR to one'

echo "Making Debian 13 for $cpu in $system"
cd "$system"
rm -rf recipe root root.img start
mmdebstrap --quiet --variant=extract --architectures="$cpu" --include="$packages" trixie root.tar "deb $mirror trixie main"
mkdir root start
tar -xf root.tar -C root --exclude='./dev/*' --exclude=./usr/share/doc --exclude=./usr/share/locale
rm root.tar

# What the packages' scripts would have done.
ln -s mawk root/usr/bin/awk
(cd root && mkdir -p home/tester root mnt dev proc sys run tmp var/tmp)
chmod 1777 root/tmp root/var/tmp
printf '%s\n' root:x:0:0::/root:/bin/sh tester:x:1000:1000::/home/tester:/bin/sh nobody:x:65534:65534::/:/bin/false \
    >root/etc/passwd
printf '%s\n' root:x:0: tester:x:1000: nogroup:x:65534: >root/etc/group
printf '%s\n' '127.0.0.1 localhost' '::1 localhost' >root/etc/hosts

version=$(ls root/usr/lib/modules)
depmod -b root "$version"
modprobe -d root -S "$version" --show-depends --all virtio_pci virtio_blk ext4 | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
        number=$((${number:-10} + 1))
        xz -dc "$module" >"start/$number.ko"
    done
cp root/usr/bin/busybox start
cp "$here/init.sh" start/init
(cd start && find . | cpio --quiet -o -H newc) >initrd
mv "root/boot/vmlinuz-$version" kernel
rm -rf start root/usr/lib/modules root/usr/lib/linux-image-*
mke2fs -q -t ext4 -O ^has_journal -d root root.img 8G >/dev/null
echo "$recipe" >recipe
