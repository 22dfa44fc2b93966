/* Loading files. */
#include "support/cases.h"

CASES(files) = {
    NO_GRADIENT(load, "reads a file"),
    NO_GRADIENT(load_tensor, "reads a file"),
    NO_GRADIENT(sparse_load, "reads a file"),
    NO_GRADIENT(file_read, "reads a file"),
    {0},
};
