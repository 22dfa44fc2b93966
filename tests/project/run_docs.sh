#!/usr/bin/env bash
# usage: run_docs.sh c COMPILER FLAG... | run_docs.sh python INTERPRETER
# Runs each block of that language in the README and docs/. A text block straight after one is its exact output.
source "$(dirname "$0")/common.sh"
language=$1 tool=$2
shift 2
root=$here/../..

# Each block gets a folder named after its page and line, with the code in `code` and any output in `expected`.
shopt -s nullglob
awk -v language="$language" '
FNR == 1 { inside = follows = 0 }
inside && /^```$/ { inside = 0; if (file) close(file); next }
inside { if (file) print >file; next }
/^```/ {
    inside = 1
    file = ($0 == "```text" && follows) ? folder "/expected" : ""
    follows = $0 == "```" language
    if (follows) {
        folder = FILENAME ":" FNR
        sub(/.*\//, "", folder)
        system("mkdir " folder)
        file = folder "/code"
    }
    if (file) printf "" >file
    next
}
NF { follows = 0 }' "$root"/README.m[d] "$root"/docs/*.md

run() {
    if [ "$language" = c ]; then
        "$tool" -std=c11 -Wall -Wextra -Wpedantic -Werror -o program -x c code -x none "$@" && ./program
    else
        "$tool" code
    fi
}

passed=0 failed=0
for block in *; do
    ln -s "$root/examples" "$block/examples" # a block may read the data that ships there
    if (cd "$block" && run "$@" >output && { [ ! -e expected ] || diff -u expected output; }); then
        passed=$((passed + 1))
    else
        echo "FAILED: the block at $block"
        failed=$((failed + 1))
    fi
done
echo "docs: $passed passed, $failed failed"
[ $passed -gt 0 ] && [ $failed = 0 ]
