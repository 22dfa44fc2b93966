#!/bin/sh
# usage: classifier.sh PERCENT COMMAND...
# The classifier ends at that accuracy or above, and holds exactly as much memory after each epoch as after the first.
set -eu
wanted=$1
shift
report=$("$@")
echo "$report"
echo "$report" | LC_ALL=C awk -v wanted="$wanted" '
    NR == 1 { first = $(NF - 1) }
    $(NF - 1) != first { print "memory did not stay flat"; failed = 1 }
    { accuracy = $(NF - 3) + 0 }
    END { exit failed || NR < 2 || accuracy < wanted }'
