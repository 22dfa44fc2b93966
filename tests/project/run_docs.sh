#!/usr/bin/env bash
# usage: run_docs.sh c COMPILER FLAG... | run_docs.sh python INTERPRETER
# Runs each block of that language in the README and docs/. A text block straight after one is its exact output.
# The blocks of a page run in order in one folder, so one may read a file that an earlier one wrote.
source "$(dirname "$0")/common.sh"
language=$1 tool=$2
shift 2
root=$here/../..

# Each block becomes PAGE/LINE.code, and its output PAGE/LINE.expected.
awk -v language="$language" '
FNR == 1 { inside = follows = 0; page = FILENAME; sub(/.*\//, "", page) }
inside && /^```$/ { inside = 0; if (file) close(file); next }
inside { if (file) print >file; next }
/^```/ {
    inside = 1
    file = ($0 == "```text" && follows) ? block ".expected" : ""
    follows = $0 == "```" language
    if (follows) {
        system("mkdir -p " page)
        block = sprintf("%s/%04d", page, FNR)
        file = block ".code"
    }
    if (file) printf "" >file
    next
}
NF { follows = 0 }' "$root"/README.md "$root"/docs/*.md

# usage: run LINE FLAG...
run() {
    if [ "$language" = c ]; then
        "$tool" -std=c11 -Wall -Wextra -Wpedantic -Werror -o program -x c "$1.code" -x none "${@:2}" && ./program
    else
        "$tool" "$1.code"
    fi >output && { [ ! -e "$1.expected" ] || diff -u "$1.expected" output; }
}

passed=0 failed=0
for page in *; do
    ln -s "$root/examples" "$page/examples" # a block may read the data that ships there
    for block in "$page"/*.code; do
        line=$(basename "$block" .code)
        if (cd "$page" && run "$line" "$@"); then
            passed=$((passed + 1))
        else
            echo "FAILED: the block at $page:$((10#$line))"
            failed=$((failed + 1))
        fi
    done
done
echo "docs: $passed passed, $failed failed"
[ $passed -gt 0 ] && [ $failed = 0 ]
