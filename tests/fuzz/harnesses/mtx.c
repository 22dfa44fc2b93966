/* The input is a Matrix Market file. */
#include "fuzz/fuzz.h"

void fuzz(tn_scope *capped, bytes input) {
    check_file(capped, input, (tn_load_options){.format = TN_FILE_MTX});
}

void make_seeds(void) {
    add_seed(
        BYTES("%%MatrixMarket matrix coordinate real general\n% note\n3 4 3\n1 1 1.5\n3 4 -2D3\n1 1 nan\n"));
    add_seed(BYTES("%%MatrixMarket matrix coordinate pattern symmetric\r\n3 3 2\r\n2 1\r\n\r\n3 3 % note"));
    add_seed(BYTES("%%MatrixMarket matrix coordinate integer skew-symmetric\n"
                   "9223372036854775807 9223372036854775807 1\n4294967297 1 -9223372036854775808\n"));
    add_seed(BYTES("%%MatrixMarket matrix coordinate complex hermitian\n1 1 1\n1 1 1 0\n"));
    add_seed(BYTES(
        "\xef\xbb\xbf%%MatrixMarket matrix array double\n2 2\n1e-320\n-inf\n.5\n1.797693134862316e308\n"));
    add_seed(
        BYTES("%%MatrixMarket matrix array unsigned-integer symmetric\n2 2\n1\n2\n18446744073709551615\n"));
    add_seed(BYTES("%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n"));
    add_seed(BYTES("%%MatrixMarket matrix array real general\n0 4000000000\n"));
}
