#!/busybox sh
# shellcheck shell=sh
# The machine's first process. It mounts the system and the disk that run.sh made, and goes on with guest.sh from there.
set -e
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mkdir -p /dev /new
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /new
/busybox mount -t ext4 /dev/vdb /new/mnt
/busybox mount --move /dev /new/dev
exec /busybox switch_root /new /bin/sh /mnt/checkout/tests/vm/guest.sh
