#!/bin/bash
# Installs the binary, the systemd unit and, unless there is one already, a configuration.
#
# usage: install.sh BINARY PREFIX [DESTDIR]
set -euo pipefail
here=$(dirname "$0") binary=$1 prefix=${2%/} destination=${3:-}

[ -x "$binary" ] || { echo "$binary is missing; run make first" >&2; exit 1; }
[ -n "$destination" ] || [ "$(id -u)" = 0 ] || { echo "run this as root, or set DESTDIR" >&2; exit 1; }

umask 022
install -D "$binary" "$destination$prefix/bin/weir"

unit=$(<"$here/weir.service")
install -d "$destination$prefix/lib/systemd/system"
echo "${unit//\/usr\/bin\/weir/"$prefix/bin/weir"}" >"$destination$prefix/lib/systemd/system/weir.service"

config=$destination/etc/weir/weir.toml
[ -e "$config" ] || install -D -m 644 "$here/weir.toml" "$config"

[ -n "$destination" ] || "$here/postinst.sh" configure
