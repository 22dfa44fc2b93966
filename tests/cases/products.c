/* Rows for products. */
#include "support/cases.h"

RUN(matmul, tn_matmul(s, in[0], in[1]))
RUN(tensordot, tn_tensordot(s, in[0], in[1], TN_AXES(2, 0), TN_AXES(0, -1)))
RUN(vecdot, tn_vecdot(s, in[0], in[1], -2))

CASES(products) = {
    ROW(matmul, matmul, INPUT(3, 4), INPUT(4, 5)),
    ROW(matmul, matmul, INPUT(4), INPUT(4)),
    ROW(matmul, matmul, INPUT(4), INPUT(2, 4, 3)),
    ROW(matmul, matmul, INPUT(2, 3, 4), INPUT(4)),
    ROW(matmul, matmul, INPUT(2, 3, 4), INPUT(4, 2)),
    ROW(matmul, matmul, INPUT(3, 4), INPUT(2, 4, 2)),
    ROW(matmul, matmul, INPUT(2, 1, 2, 3, 2), INPUT(3, 2, 2, 4)),
    ROW(tensordot, tensordot, INPUT(2, 3, 4), INPUT(4, 5, 2)),
    ROW(vecdot, vecdot, INPUT(2, 3, 4), INPUT(3, 1)),
    {0},
};
