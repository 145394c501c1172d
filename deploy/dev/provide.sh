#!/bin/bash
# Provides what a make target needs on Debian or Ubuntu, and says what it adds.
#
# Libraries and command-line tools are installed with apt. Servers are only unpacked, into
# $WEIR_TOOLS (default .build/tools), so that no service appears on the machine.
#
# usage: provide.sh build|influxdb|test|load|package|full|senders|kubernetes...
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

# extract FOLDER PACKAGE: unpacks the package into the folder, with the dependencies that the machine lacks.
extract() {
    local root=$1 package=$2 archive needed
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
}

# unpack PACKAGE PROGRAM...: extracts the package, and puts a launcher for each program in $tools/bin.
unpack() {
    local package=$1 root=$tools/debian/$1 program path
    shift
    [ ! -x "$tools/bin/${*: -1}" ] || return 0
    extract "$root" "$package"
    for program in "$@"; do
        path=$(find "$root/usr" -type f -name "$program" -path '*bin/*' -print -quit)
        [ -n "$path" ] || die "$package has no program named $program"
        printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
            "$root/usr/lib:$root/usr/lib/$(uname -m)-linux-gnu" "$path" >"$tools/bin/$program"
        chmod +x "$tools/bin/$program"
    done
}

# Debian's Alertmanager does not start unless its templates are in their installed place.
alertmanager() {
    local templates=/usr/share/prometheus/alertmanager
    unpack prometheus-alertmanager prometheus-alertmanager
    [ ! -f "$templates/default.tmpl" ] || return 0
    say "copying Alertmanager's templates to $templates"
    as_root install -D -m 644 -t "$templates" "$tools/debian/prometheus-alertmanager$templates"/*.tmpl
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

# conda_forge NAME "PACKAGE..." PROGRAM...: installs the packages into $tools/NAME, and links each program.
conda_forge() {
    local prefix=$tools/$1 packages=$2 program
    shift 2
    [ ! -x "$tools/bin/${*: -1}" ] || return 0
    command -v micromamba >/dev/null || die "install micromamba, which fetches $* from conda-forge"
    say "installing $* from conda-forge into $prefix"
    # shellcheck disable=SC2086 # One word for each package.
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge $packages
    for program in "$@"; do
        ln -sf "$prefix/bin/$program" "$tools/bin/$program"
    done
}

# Debian's InfluxDB packages leave influx_inspect out, so it is built from Debian's source package.
influx_inspect() {
    local work=$tools/influx_inspect module=github.com/influxdata/influxdb go apt
    [ ! -x "$tools/bin/influx_inspect" ] || return 0
    extract "$work/libraries" golang-github-influxdb-influxdb-dev
    extract "$work/go" golang-go
    say "building influx_inspect"
    # The list of source packages is kept here, so that the machine's own lists stay as they are.
    mkdir -p "$work/lists/partial"
    apt-cache madison influxdb | awk '{ sub("/", " ", $6); print "deb-src", $5, $6; exit }' >"$work/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
    (cd "$work" && "${apt[@]}" update && "${apt[@]}" source --tar-only influxdb)
    tar -xf "$work"/influxdb_*.orig.tar.* -C "$work/libraries/usr/share/gocode/src/$module" \
        --strip-components 1 --wildcards '*/cmd/influx_inspect'
    go=$(command -v go || find "$work/go/usr/lib" -type f -path '*/bin/go' -print -quit)
    CGO_ENABLED=0 GO111MODULE=off GOCACHE=$work/cache GOPATH=$work/libraries/usr/share/gocode:/usr/share/gocode \
        "$go" build -o "$tools/bin/influx_inspect" "$module/cmd/influx_inspect"
    rm -rf "$work"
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
            libcctz-dev libsystemd-dev libyajl-dev tzdata zlib1g-dev
        ;;
    influxdb)
        unpack influxdb influxd
        ;;
    test)
        install_packages curl git groff-base openssl shellcheck strace
        unpack influxdb influxd
        unpack influxdb-client influx
        unpack prometheus prometheus promtool
        alertmanager
        unpack victoria-metrics vmagent victoria-metrics
        python_packages requirements.txt
        ;;
    load)
        install_packages wrk
        unpack haproxy haproxy
        unpack nginx nginx
        unpack victoria-metrics vmagent victoria-metrics
        ;;
    package)
        install_packages binutils dpkg-dev
        ;;
    full)
        install_packages binutils chromium dpkg-dev fish man-db systemd zsh
        python_packages requirements-full.txt
        ;;
    senders)
        conda_forge k6 k6 k6
        influx_inspect
        ;;
    kubernetes)
        conda_forge kubernetes "kubernetes-server kubernetes-client etcd" etcd kube-apiserver kubectl
        ;;
    *)
        die "unknown group '$group'; see the top of $0"
        ;;
    esac
done
