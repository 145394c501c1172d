#!/bin/sh
# Adds the user that the service runs as, and a first secret. Safe to run again.
set -eu
[ "$1" = configure ] || exit 0
root=${DPKG_ROOT:-}

grep -q '^weir:' "$root/etc/passwd" ||
    useradd ${root:+--prefix "$root"} --system --user-group --no-create-home \
        --home-dir /var/lib/weir --shell /usr/sbin/nologin weir

# The folder's mode guards every secret that is put in it.
chown "0:$(awk -F : '$1 == "weir" { print $3 }' "$root/etc/group")" "$root/etc/weir"
chmod 2750 "$root/etc/weir"

if [ -z "${2:-}" ] && [ ! -e "$root/etc/weir/app.secret" ]; then
    (umask 027 && od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$root/etc/weir/app.secret")
    echo "weir: the first token's secret is in /etc/weir/app.secret."
    echo "weir: name your InfluxDB in /etc/weir/weir.toml, then: systemctl enable --now weir"
fi

if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart weir.service
fi
