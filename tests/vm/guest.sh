#!/bin/sh
# Runs run.sh's job as process 1 of the machine, and leaves its status on the third disk. If this ends, the machine does.
set -eu
export PATH=/usr/sbin:/usr/bin
checkout='' user='' yama=''
# shellcheck disable=SC1091 # run.sh writes it: those three, and the command as the arguments
. /mnt/job

mkdir -p /dev/pts /dev/shm "$checkout"
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount --bind /mnt/checkout "$checkout"
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
busybox ip link set lo up
busybox hostname localhost
ldconfig
stty -onlcr
echo "$yama" >/proc/sys/kernel/yama/ptrace_scope
chown -R "$user:$user" "$checkout" "/home/tester"
chmod a+x /root

cd "$checkout"
echo "Linux $(uname -rm), pages of $(getconf PAGESIZE) bytes, Yama's scope $yama, as $user"
{
    status=0
    setpriv --reuid "$user" --regid "$user" --init-groups --reset-env \
        env LANG=C.UTF-8 VMSNAP_DISPOSABLE_MACHINE=1 "$@" </dev/null 2>&1 || status=$?
    echo "$status" >/dev/vdc
} | cat
sync /dev/vdc
echo 0 >/proc/sys/kernel/printk
busybox poweroff -f
