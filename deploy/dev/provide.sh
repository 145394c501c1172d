#!/bin/bash
# Provides what a make target needs on Debian or Ubuntu, and says what it adds.
#
# Libraries and command-line tools are installed with apt. Servers are only unpacked, into
# $WEIR_TOOLS (default .build/tools), so that no service appears on the machine.
#
# usage: provide.sh build|influxdb|test|load|package|full|kubernetes...
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=${WEIR_TOOLS:-$here/../../.build/tools}
mkdir -p "$tools/bin"
tools=$(cd "$tools" && pwd)

say() { echo "weir: $*" >&2; }
die() { say "$@"; exit 1; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "sudo is missing; run this as root, then try again: $*"
    fi
}

lists_are_fresh=false
refresh_lists() {
    command -v apt-get >/dev/null || die "this needs apt; docs/development.md lists what to install by hand"
    if ! $lists_are_fresh; then
        as_root apt-get update -qq || say "could not refresh apt's lists; using the old ones"
        lists_are_fresh=true
    fi
}

install_packages() {
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing with apt: ${missing[*]}"
    refresh_lists
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack PACKAGE PROGRAM...: unpacks the package with the dependencies that the machine lacks,
# and puts a launcher for each program in $tools/bin.
unpack() {
    local package=$1 root=$tools/debian/$1 program path archive needed
    shift
    [ ! -x "$tools/bin/${*: -1}" ] || return 0
    say "unpacking $package into $root"
    refresh_lists
    # An upgrade shows its old version in brackets, and is left to the machine.
    needed=$(apt-get install --simulate --no-install-recommends "$package" |
        awk -v self="$package" '$1 == "Inst" && $2 != self && $3 !~ /^\[/ && $2 !~ /^(libjs|fonts|node)-/ { print $2 }')
    rm -rf "$root"
    mkdir -p "$root"
    # shellcheck disable=SC2086 # One word for each package.
    (cd "$root" && apt-get download -qq "$package" $needed 2>download.log) ||
        die "could not download $package: $(cat "$root/download.log")"
    for archive in "$root"/*.deb; do
        dpkg -x "$archive" "$root"
        rm "$archive"
    done
    for program in "$@"; do
        path=$(find "$root/usr" -type f -name "$program" -path '*bin/*' -print -quit)
        [ -n "$path" ] || die "$package has no program named $program"
        printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
            "$root/usr/lib:$root/usr/lib/$(uname -m)-linux-gnu" "$path" >"$tools/bin/$program"
        chmod +x "$tools/bin/$program"
    done
}

# python_packages FILE: installs a requirements file into $tools/venv, again whenever it changes.
python_packages() {
    local venv=$tools/venv
    ! cmp -s "$here/$1" "$venv/$1" || return 0
    install_packages python3 python3-venv
    say "installing deploy/dev/$1 into $venv"
    [ -x "$venv/bin/pip" ] || /usr/bin/python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$here/$1"
    cp "$here/$1" "$venv/$1"
}

kubernetes() {
    local prefix=$tools/kubernetes program
    [ ! -x "$tools/bin/kubectl" ] || return 0
    command -v micromamba >/dev/null || die "install micromamba, which fetches kube-apiserver from conda-forge"
    say "installing kube-apiserver, etcd and kubectl from conda-forge into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
        kubernetes-server kubernetes-client etcd
    for program in etcd kube-apiserver kubectl; do
        ln -sf "$prefix/bin/$program" "$tools/bin/$program"
    done
}

# Checkouts may share one tools folder.
exec 9>"$tools/lock"
flock 9

for group in "$@"; do
    case $group in
    build)
        command -v swift >/dev/null || die "Swift is missing; see https://www.swift.org/install/linux/"
        install_packages g++ python3 libcurl4-openssl-dev libdeflate-dev libisal-dev libmaxminddb-dev \
            libsnappy-dev libsqlite3-dev libssl-dev libtomlplusplus-dev libuv1-dev libxxhash-dev \
            libyajl-dev zlib1g-dev
        ;;
    influxdb)
        unpack influxdb influxd
        ;;
    test)
        install_packages curl git groff-base openssl shellcheck strace
        unpack influxdb influxd
        unpack influxdb-client influx
        unpack prometheus prometheus promtool
        unpack victoria-metrics vmagent victoria-metrics
        python_packages requirements.txt
        ;;
    load)
        install_packages wrk
        unpack nginx nginx
        unpack victoria-metrics vmagent victoria-metrics
        ;;
    package)
        install_packages binutils dpkg-dev
        ;;
    full)
        install_packages binutils chromium dpkg-dev fish man-db systemd zsh
        unpack haproxy haproxy
        python_packages requirements-full.txt
        ;;
    kubernetes)
        kubernetes
        ;;
    *)
        die "unknown group '$group'; see the top of $0"
        ;;
    esac
done
