/* Signatures and batchers. */
#include "support/cases.h"

CASES(lists) = {
    NO_GRADIENT(signature_zeros, "it makes constants"),
    {0},
};
