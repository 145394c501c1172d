#!/bin/bash
# Makes a Debian package of a built binary, and prints its path.
#
# usage: deb.sh BINARY FOLDER
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) binary=$(realpath "$1") folder=$2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/weir
umask 022

"$here/install.sh" "$binary" /usr "$root"
strip --strip-debug "$root/usr/bin/weir" # Symbols stay, for backtraces and perf.
gzip -9n "$root/usr/share/man/man1/weir.1"
install -d "$root/DEBIAN" "$root/usr/share/doc/weir"
cp -r --no-preserve=mode "$here/../../docs/." "$root/usr/share/doc/weir"
for script in postinst prerm postrm; do
    install "$here/$script.sh" "$root/DEBIAN/$script"
done
echo /etc/weir/weir.toml >"$root/DEBIAN/conffiles"

touch "$work/debian/control" # dpkg-shlibdeps insists on one.
libraries=$(cd "$work" && dpkg-shlibdeps -O --warnings=0 "$root/usr/bin/weir")
version=$("$binary" --version | awk '{ print $NF }')
architecture=$(dpkg --print-architecture)

cat >"$root/DEBIAN/control" <<CONTROL
Package: weir
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-weir} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$root" | cut -f 1)
Depends: ${libraries#shlibs:Depends=}, passwd, tzdata
Recommends: ca-certificates
Section: net
Priority: optional
Description: metrics ingestion gateway for InfluxDB
 weir takes InfluxDB line protocol, checks and limits it, puts it on disk,
 rolls it up, and delivers it to one or more InfluxDBs.
CONTROL

package=$folder/weir_${version}_$architecture.deb
mkdir -p "$folder"
dpkg-deb -Zgzip -z6 --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
