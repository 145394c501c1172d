#!/bin/bash
# Installs the binary, its man page and shell completions, the systemd units and, unless there is
# one already, a configuration.
#
# usage: install.sh BINARY PREFIX [DESTDIR]
set -euo pipefail
here=$(dirname "$0") binary=$(realpath -m "$1") prefix=${2%/} destination=${3:-}

[ -x "$binary" ] || { echo "$binary is missing; run make first" >&2; exit 1; }
[ -n "$destination" ] || [ "$(id -u)" = 0 ] || { echo "run this as root, or set DESTDIR" >&2; exit 1; }

umask 022
install -D "$binary" "$destination$prefix/bin/weir"

# generate PATH ARGUMENT...: installs the output of `weir ARGUMENT...` as PATH.
generate() {
    local file=$destination$1
    shift
    install -d "${file%/*}"
    "$binary" "$@" >"$file"
}

# zsh and fish search different folders for a package's files than for a local installation's.
if [ "$prefix" = /usr ]; then
    zsh=/usr/share/zsh/vendor-completions fish=/usr/share/fish/vendor_completions.d
else
    zsh=$prefix/share/zsh/site-functions fish=/etc/fish/completions
fi
generate "$prefix/share/man/man1/weir.1" man
generate "$prefix/share/bash-completion/completions/weir" completions bash
generate "$zsh/_weir" completions zsh
generate "$fish/weir.fish" completions fish

unit=$(<"$here/weir.service")
install -d "$destination$prefix/lib/systemd/system"
echo "${unit//\/usr\/bin\/weir/"$prefix/bin/weir"}" >"$destination$prefix/lib/systemd/system/weir.service"
install -m 644 "$here/weir.socket" "$destination$prefix/lib/systemd/system"

config=$destination/etc/weir/weir.toml
[ -e "$config" ] || install -D -m 644 "$here/weir.toml" "$config"

[ -n "$destination" ] || "$here/postinst.sh" configure
