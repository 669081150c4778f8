#!/usr/bin/env bash
# Compares the library's exported symbols and the headers' types with baseline.abi.
#   check.sh LIBRARY [update]
# After an addition, update the baseline. Any other difference breaks programs that are already built.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
library=$(realpath "$1")
command -v abidw >/dev/null || { echo "skipped: libabigail is not installed"; exit 77; }
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$here/../../include" .

# The library's own debug information has its private types, and lacks a kernel's frame. So libabigail reads a
# stand-in that sees what a program does, with a pointer to each exported function and to each public type.
describe() {
    {
        echo '#include <sluice/sluice.h>'
        nm -D --defined-only "$library" | awk '$2 != "A" {
            split($3, symbol, "@"); gsub(/[@.]+/, "_", $3); print "__typeof__(" symbol[1] ") *" $3 ";" }'
        grep -hoP '^typedef \K(struct|union|enum) sluice_\w+(?= \{)' include/sluice/{,detail/}*.h |
            awk '{ print $0 " *type_" $2 ";" }'
        echo 'sluice_view_f64 *type_of_each_view;'
    } >interface.c
    gcc -g -shared -fPIC -Iinclude interface.c -o interface.so
    abidw --no-corpus-path --no-comp-dir-path --no-architecture --no-elf-needed --no-show-locs --type-id-style hash \
        interface.so
}

describe >now.abi
if [ "${2:-}" = update ]; then
    cp now.abi "$here/baseline.abi"
fi
abidiff --harmless "$here/baseline.abi" now.abi

echo "A planted field is found."
sed -i 's/^    uint64_t token;/    int planted;\n&/' include/sluice/pool.h
describe >planted.abi
if abidiff "$here/baseline.abi" planted.abi >report; then exit 1; fi
grep -q planted report
