#!/bin/sh
set -eu
if [ "$1" = remove ] && [ -z "${DPKG_ROOT:-}" ] && [ -d /run/systemd/system ]; then
    systemctl disable --now weir.socket weir.service
fi
