#!/bin/sh
# Turns what `make install` staged into a Debian package. DEBFULLNAME and DEBEMAIL name its maintainer.
# Usage: pack.sh STAGED_ROOT VERSION OUTPUT
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$1" && pwd) version=$2 output=$3

# The symbol tables stay: `vmagent doctor` looks for a function's name.
strip --strip-debug "$root"/usr/bin/* "$root"/usr/lib/vmsnap/*
chmod 644 "$root"/usr/lib/vmsnap/*.so
gzip -9n "$root"/usr/share/man/man1/*.1
mkdir -p "$root/lib/systemd/system" "$root/DEBIAN"
sed 's|/opt/vmsnap/|/usr/|' "$here/../systemd/vmagent.service" >"$root/lib/systemd/system/vmagent.service"
install -m 755 "$here/postinst" "$here/prerm" "$root/DEBIAN"

# dpkg-shlibdeps insists on a source package's control file.
mkdir "$root/debian"
: >"$root/debian/control"
depends=$(cd "$root" && dpkg-shlibdeps -O "$root"/usr/bin/* "$root"/usr/lib/vmsnap/*)
rm -r "$root/debian"

cat >"$root/DEBIAN/control" <<TEXT
Package: vmsnap
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-local build} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Section: devel
Priority: optional
Description: shows where a running process's memory went, from another machine
 vmagent streams snapshots of a process's memory to vmclient, which stores,
 compares and explains them. The daemon is installed but not started.
TEXT
(cd "$root" && find usr lib -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output" >/dev/null
echo "Wrote $output"
