#!/bin/sh
# Turns what `make install` staged into a Debian package. DEBFULLNAME and DEBEMAIL name its maintainer.
# Usage: pack.sh STAGED_ROOT VERSION OUTPUT
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
root=$(cd "$1" && pwd) version=$2 output=$3

strip --strip-unneeded --remove-section=.comment "$root"/usr/bin/* "$root"/usr/lib/vmsnap/*
chmod 644 "$root"/usr/lib/vmsnap/*.so
gzip -9n "$root"/usr/share/man/man1/*.1
mkdir -p "$root/usr/lib/systemd/system" "$root/DEBIAN"
sed 's|/opt/vmsnap/|/usr/|' "$here/../systemd/vmagent.service" >"$root/usr/lib/systemd/system/vmagent.service"
install -m 755 "$here/postinst" "$here/prerm" "$here/postrm" "$root/DEBIAN"

maintainer="${DEBFULLNAME:-local build} <${DEBEMAIL:-builder@vmsnap.invalid}>"
install -m 644 "$here/copyright" "$here/../../CHANGELOG.md" "$root/usr/share/doc/vmsnap"
gzip -9n >"$root/usr/share/doc/vmsnap/changelog.gz" <<TEXT
vmsnap ($version) unstable; urgency=medium

  * Built from source. CHANGELOG.md in this folder lists the changes.

 -- $maintainer  $(date -R)
TEXT

# dpkg-shlibdeps insists on a source package's control file.
mkdir "$root/debian"
: >"$root/debian/control"
depends=$(cd "$root" && dpkg-shlibdeps -O "$root"/usr/bin/* "$root"/usr/lib/vmsnap/*)
rm -r "$root/debian"

cat >"$root/DEBIAN/control" <<TEXT
Package: vmsnap
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: ${depends#shlibs:Depends=}, procps
Section: devel
Priority: optional
Description: shows where a running process's memory went, from another machine
 vmagent streams snapshots of a process's memory to vmclient, which stores,
 compares and explains them. The daemon is installed but not started.
TEXT
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output" >/dev/null
echo "Wrote $output"
