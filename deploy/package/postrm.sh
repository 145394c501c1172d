#!/bin/sh
# /var/lib/weir stays even after a purge: it may hold points that were never delivered.
set -eu
if [ "$1" = purge ]; then
    rm -f "${DPKG_ROOT:-}/etc/weir/app.secret"
fi
