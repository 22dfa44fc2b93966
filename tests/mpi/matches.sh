#!/bin/sh
# usage: matches.sh CLASSIFIER CLASSIFIER_MPI   (as each rank of MPICH's mpirun)
# In each of five epochs, the ranks' loss is one process's but for the last digit printed.
set -eu
together=$("$2")
[ "$PMI_RANK" = 0 ] || exit 0
alone=$("$1")
printf '%s\n' "$alone" "$together" | LC_ALL=C awk '
    { print }
    NR <= 5 { loss[NR] = $6 }
    NR > 5 && ($6 - loss[NR - 5]) ^ 2 > 0.00015 ^ 2 { failed = 1 }
    END { exit failed || NR != 10 }'
