#!/usr/bin/env bash
# The check of the ABI refuses each kind of break unless the changelog lists it, and allows each kind of growth.
# Each trial edits a copy of the headers.
source "$(dirname "$0")/../project/common.sh"
root=$here/../..

copy() {
    rm -rf include mpi CHANGELOG.md
    mkdir mpi
    cp -R "$root/include" .
    cp -R "$root/mpi/include" mpi
}

# usage: edit HEADER SED_SCRIPT
edit() {
    copy
    sed -zEi "$2" "$1"
    ! cmp -s "$1" "$root/$1" || fail "'$2' changes nothing in $1"
}

# usage: refused WORDS_OF_THE_REPORT [LIBRARY]
refused() {
    ! "$root/scripts/abi" check "${@:2}" >report 2>&1 || fail "the break of $1 was allowed"
    { grep -q "This breaks" report && grep -qF -- "$1" report; } || fail "no word of $1 in: $(cat report)"
}

breaks() {
    edit "$2" "$3"
    refused "$1"
}

grows() {
    edit "$1" "$2"
    "$root/scripts/abi" check >report 2>&1 || fail "'$2' was refused: $(cat report)"
}

# usage: changelog NAME...
# Only the names before the colon count, so the others here must excuse nothing.
changelog() {
    {
        printf '%s\n' "## Next" "### Breaks"
        printf -- "- \`tn_other\`,\n  \`%s\`: use \`tn_relu\`.\n" "$@"
        printf '%s\n' "### Fixes" "- \`tn_relu\`: better." "## Last" "### Breaks" "- \`tn_relu\`: changed."
    } >CHANGELOG.md
}

# usage: listed NAMES HEADER SED_SCRIPT
listed() {
    local names
    read -ra names <<<"$1"
    edit "$2" "$3"
    changelog "${names[@]}"
    "$root/scripts/abi" check >report 2>&1 || fail "the listed break of $1 was refused: $(cat report)"
}

# A record of today's headers, so that the trials hold whatever has been added since the last release.
mkdir -p tests/compatibility
copy
"$root/scripts/abi" record
h=include/tenon

breaks tn_relu $h/elementwise.h 's/TN_API tn_tensor \*tn_relu[^;]*;//'
breaks tn_mpi_all_gather mpi/$h/mpi.h 's/tn_mpi_all_gather/tn_mpi_gather/'
breaks tn_select $h/view.h 's/int axis, int64_t index/int axis, int index/'
breaks tn_sparse_take $h/sparse.h 's/(tn_sparse_take\(tn_scope \*s, )tn_sparse/\1tn_tensor/'
breaks tn_mpi_broadcast mpi/$h/mpi.h 's/int root, //'
breaks tn_list_find $h/list.h 's/int64_t tn_list_find/size_t tn_list_find/'
breaks TN_ERR_IO $h/scope.h 's/TN_ERR_IO = 9/TN_ERR_IO = 99/'
breaks TN_INDEX_BY $h/index.h 's/TN_INDEX_BY = 5/TN_INDEX_BY = 6/'
breaks TN_LEFT $h/sort.h 's/TN_LEFT/TN_BEFORE/'
breaks tn_side $h/sort.h 's/tn_side/tn_hand/g'
breaks height $h/image.h 's/int64_t height, width/int64_t width, height/'
breaks beta1 $h/train.h 's/double beta1/double first_beta/'
breaks beta1 $h/train.h 's/double beta1/float beta1/'
breaks beta2 $h/train.h 's/double beta2/double extra; &/'
breaks beta2 $h/train.h 's/double beta1/double beta2/; s/double beta2/double beta1/2; s/\} tn_adam_options/double extra; &/'
breaks tn_entry $h/list.h 's/\} tn_entry/void *extra; &/'
breaks tn_allocator $h/scope.h 's/\} tn_allocator/void *extra; &/'
breaks restart $h/batch.h 's/\(\*restart\)\(tn_scope \*s, /(*restart)(/'
breaks TN_MAX_RANK $h/core.h 's/TN_MAX_RANK 32/TN_MAX_RANK 64/'

grows $h/elementwise.h 's/#endif/TN_API tn_tensor *tn_extra(tn_scope *s, tn_tensor *x);\n&/'
grows $h/train.h 's/\} tn_adam_options/double extra; bool more; uint8_t spare[7]; &/'
grows $h/grad.h 's/uint8_t reserved\[[0-9]+\]/bool extra; uint8_t reserved[14]/'
grows $h/dtype.h 's/TN_BOOL = 1,/& TN_EXTRA = 99,/'
grows $h/core.h 's/#define TN_MAX_RANK/#define TN_EXTRA 1\n&/'

listed tn_select $h/view.h 's/int axis, int64_t index/int axis, int index/'
listed tn_mpi_all_gather mpi/$h/mpi.h 's/tn_mpi_all_gather/tn_mpi_gather/'
listed TN_LEFT $h/sort.h 's/TN_LEFT/TN_BEFORE/'
listed tn_side $h/sort.h 's/TN_RIGHT = 1/TN_RIGHT = 2/'
listed tn_entry $h/list.h 's/\} tn_entry/void *extra; &/'
listed TN_MAX_RANK $h/core.h 's/TN_MAX_RANK 32/TN_MAX_RANK 64/'
listed tn_adam_options.beta1 $h/train.h 's/double beta1/double first_beta/'
# What is listed excuses no more than itself.
sed -i 's/double beta2/float beta2/' $h/train.h
refused beta2
listed tn_sigmoid $h/elementwise.h 's/TN_API tn_tensor \*tn_sigmoid[^;]*;//'
sed -zEi 's/TN_API tn_tensor \*tn_relu[^;]*;//' $h/elementwise.h
refused tn_relu

# usage: library SONAME SED_SCRIPT: makes a libtenon-mpi.so of the recorded symbols, but for what the script does.
library() {
    sed -nE "s/<elf-symbol name='(\w+)'.*/void \1(void) {}/p" tests/compatibility/libtenon-mpi.abi | sed "$2" |
        gcc -shared -fPIC -Wl,-soname,"$1" -x c - -o libtenon-mpi.so
}

copy
library libtenon-mpi.so.0 ''
"$root/scripts/abi" check libtenon-mpi.so || fail "a library with the recorded soname and symbols was refused"
library libtenon-mpi.so.0 /tn_mpi_broadcast/d
refused tn_mpi_broadcast libtenon-mpi.so
library libtenon-mpi.so.1 ''
refused libtenon-mpi.so.1 libtenon-mpi.so
library libtenon-mpi.so.1 /tn_mpi_broadcast/d
changelog tn_mpi_broadcast libtenon-mpi.so.0
"$root/scripts/abi" check libtenon-mpi.so || fail "a library with a listed soname and symbol was refused"
