/* Where a diagonal lies in a matrix. */
#ifndef TENON_OPS_DIAGONAL_H
#define TENON_OPS_DIAGONAL_H

#include "base/arithmetic.h"

/* Its first element, and its length. One that lies outside the matrix has no length. */
typedef struct {
    int64_t row, column, length;
} diagonal_run;

static inline diagonal_run diagonal_run_of(int64_t rows, int64_t columns, int64_t offset) {
    offset = smaller(larger(offset, -rows), columns);
    int64_t row = larger(-offset, 0), column = larger(offset, 0);
    return (diagonal_run){row, column, smaller(rows - row, columns - column)};
}

#endif
