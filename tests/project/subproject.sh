#!/usr/bin/env bash
# usage: subproject.sh
# Fetched into another project from a git URL, Tenon builds and runs, and imposes no flag, build type, test or installed file.
source "$(dirname "$0")/common.sh"

make_consumer
# Optimising would take most of the time, and other tests run that code. compile_commands.json does not show a launcher.
printf '#!/bin/sh\nexec "$@" -O0\n' >unoptimised
chmod +x unoptimised
cmake -S consumer -B build -G Ninja -DTENON_URL="$(publish_source)" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON \
    -DTENON_WIDEST_ISA=baseline -DCMAKE_C_COMPILER_LAUNCHER="$work/unoptimised" >/dev/null
cmake --build build | tail -n 30
for program in build/{c,cpp}_{tenon,static}; do
    "$program" || fail "$program"
done
labels_the_digits build/label_propagation

grep '"command".*/consumer/consumer\.c' build/compile_commands.json >commands
if grep -E " -(W|D|O|f)| -I\S*/tenon-src/src" commands; then fail "Tenon's flags reach the user's code"; fi
grep '"command".*/tenon-src/src/cpu/' build/compile_commands.json >commands
if grep -v " -O3 " commands; then fail "with no build type, the kernels are not optimised"; fi
ctest --test-dir build --show-only | grep 'Total Tests: 0' || fail "Tenon's tests are among the user's"
cmake --install build --prefix "$work/prefix"
[ ! -e prefix ] || fail "Tenon is installed with the user's project"
