/* Rows for views and copies. */
#include "support/cases.h"

RUN(reshape, tn_reshape(s, in[0], TN_SHAPE(4, -1)))
RUN(permute_dims, tn_permute_dims(s, in[0], TN_AXES(2, 0, 1)))
RUN(matrix_transpose, tn_matrix_transpose(s, in[0]))
RUN(moveaxis, tn_moveaxis(s, in[0], TN_AXES(0), TN_AXES(-1)))
RUN(expand_dims, tn_expand_dims(s, in[0], TN_AXES(0, 2)))
RUN(squeeze, tn_squeeze(s, in[0], TN_ALL_AXES))
RUN(flip, tn_flip(s, in[0], TN_AXES(0, 2)))
RUN(slice, tn_slice(s, in[0], 2, -1, TN_END, -2))
RUN(select_one, tn_select(s, in[0], 1, -2))
RUN(broadcast_to, tn_broadcast_to(s, in[0], TN_SHAPE(3, 2, 5, 4)))
RUN(copy, tn_copy(s, in[0]))
RUN(contiguous, tn_contiguous(s, in[0]))
RUN(astype, tn_astype(s, in[0], tn_dtype_of(in[0])))
RUN(to_device, tn_to_device(s, in[0], TN_CPU))
RUN(full, tn_full(s, tn_dtype_of(in[0]), TN_SHAPE(3, 4), in[0]))

CASES(views) = {
    ROW(reshape, reshape, INPUT(2, 3, 4)),
    ROW(permute_dims, permute_dims, INPUT(2, 3, 4)),
    ROW(matrix_transpose, matrix_transpose, INPUT(2, 3, 4)),
    ROW(moveaxis, moveaxis, INPUT(2, 3, 4)),
    ROW(expand_dims, expand_dims, INPUT(2, 3, 4)),
    ROW(squeeze, squeeze, INPUT(2, 1, 4)),
    ROW(flip, flip, INPUT(2, 3, 4)),
    ROW(slice, slice, INPUT(2, 3, 4)),
    ROW(select, select_one, INPUT(2, 3, 4)),
    ROW(broadcast_to, broadcast_to, INPUT(2, 1, 4)),
    ROW(copy, copy, INPUT(2, 3, 4)),
    ROW(contiguous, contiguous, INPUT(2, 3, 4)),
    ROW(astype, astype, INPUT(2, 3, 4)),
    ROW(to_device, to_device, INPUT(2, 3, 4)),
    ROW(full, full, INPUT(4)),
    {0},
};
