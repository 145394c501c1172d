#!/bin/bash
# Builds libFuzzer targets under the address sanitizer, and runs them one after another.
#
# usage: Tests/Fuzz/run.sh [TARGET...] [SECONDS]    (default: every target, 60 seconds each)
#
# A target is a folder beside this script. It holds Swift sources, `seeds/` with first inputs, and
# `modules`, which names the modules that it needs, each after those that it imports. The corpus grows,
# and any failing input is saved, under .build/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=60
targets=()
for word in "$@"; do
    if [[ $word =~ ^[0-9]+$ ]]; then
        seconds=$word
    elif [[ -f Tests/Fuzz/$word/modules ]]; then
        targets+=("$word")
    else
        echo "$0: there is no target Tests/Fuzz/$word" >&2
        exit 2
    fi
done
if ((${#targets[@]} == 0)); then
    for file in Tests/Fuzz/*/modules; do targets+=("$(basename "$(dirname "$file")")"); done
fi

flags=(-O -g -wmo -parse-as-library -swift-version 6 -warnings-as-errors -enable-testing
    -enable-experimental-feature Lifetimes "-sanitize=fuzzer,address" -module-cache-path .build/fuzz/cache)
for map in Sources/C/*/module.modulemap Sources/C/*/include/module.modulemap; do flags+=(-I "$(dirname "$map")"); done

build() {
    local target=$1 out=$2 module objects=("$2/charconv.o") sources
    g++ -O2 -fPIC -c -I Sources/C/CWeirCharconv/include Sources/C/CWeirCharconv/*.cpp -o "$out/charconv.o"
    while read -r module; do
        mapfile -t sources < <(find "Sources/$module" -name '*.swift')
        swiftc "${flags[@]}" -I "$out" -module-name "Weir$module" -emit-module-path "$out/Weir$module.swiftmodule" \
            -c "${sources[@]}" -o "$out/$module.o"
        objects+=("$out/$module.o")
    done <"Tests/Fuzz/$target/modules"
    swiftc "${flags[@]}" -I "$out" -module-name "Fuzz$target" "Tests/Fuzz/$target"/*.swift "${objects[@]}" \
        -lstdc++ -o "$out/fuzzer"
}

for target in "${targets[@]}"; do
    out=.build/fuzz/$target
    mkdir -p "$out/corpus"
    echo "Building the $target fuzzer, to run for $seconds s"
    build "$target" "$out"
    "$out/fuzzer" -max_total_time="$seconds" -timeout=10 -verbosity=0 -print_final_stats=1 \
        -artifact_prefix="$out/" "$out/corpus" "Tests/Fuzz/$target/seeds"
done
