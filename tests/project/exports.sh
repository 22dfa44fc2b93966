#!/usr/bin/env bash
# usage: exports.sh INCLUDE_FOLDER LIBRARY...
# Each library defines exactly the functions that the public headers declare, all named tn_.
source "$(dirname "$0")/common.sh"
include=$1
shift

cat "$include"/tenon/*.h | grep -v '^#' | tr '\n' ' ' | grep -oE 'TN_API [^(;]*\(' |
    grep -oE 'tn_[a-z0-9_]+\($' | tr -d '(' | sort >declared
for library in "$@"; do
    nm -gP "$library" | awk '$2 ~ /^[A-TV-Z]$/ { sub(/^_tn_/, "tn_", $1); print $1 }' | sort >defined
    diff declared defined || fail "$library differs from the headers: < is missing, and > should be hidden"
done
