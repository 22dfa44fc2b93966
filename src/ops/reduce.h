/* What reductions share: op_begin and op_end, with the axes and the result's shape seen to. */
#ifndef TENON_OPS_REDUCE_H
#define TENON_OPS_REDUCE_H

#include "ops/fusion.h"

typedef struct {
    op_call call;
    tn_tensor *x;
    axis_set axes;
    int64_t count;      /* of the elements behind each result */
    shape_buffer shape; /* of the result that the caller asked for */
} reduce_call;

/* If it returns false there is nothing to end. */
bool reduce_begin(reduce_call *r, tn_scope *s, const char *name, tn_tensor *x, tn_ints axes,
                  tn_axes_mode mode);

/* The same for a reduction that takes complex numbers. */
bool reduce_begin_complex(reduce_call *r, tn_scope *s, const char *name, tn_tensor *x, tn_ints axes,
                          tn_axes_mode mode);

/* `result` still has the reduced axes, with size 1. It is given its final shape and `dtype`. */
tn_tensor *reduce_end(reduce_call *r, tn_tensor *result, tn_dtype dtype);

/* fusion_reduce of one tensor, cast to `as` on the way. */
tn_tensor *reduce_fold(tn_scope *s, tn_tensor *x, tn_dtype as, reduction kind, axis_set axes);

/* fusion_reduce for a sum or a mean that overflows only if the answer does. Integers have a mean in f64. */
tn_tensor *reduce_sum(fusion *f, term x, axis_set axes);
tn_tensor *reduce_mean(fusion *f, term x, axis_set axes);

/*
 * Sums of f64 that may have overflowed on the way are taken again of the terms times REDUCE_SHRINK. A GPU is
 * not waited for, so there they always may have. reduce_fix_overflow replaces each element of `out` that is
 * not finite by that of `shrunk`, grown back and divided by `divisor`. `sums` and `out` are contiguous.
 */
#define REDUCE_SHRINK 0x1p-64
bool reduce_may_have_overflowed(const tn_tensor *sums);
void reduce_fix_overflow(tn_scope *s, tn_tensor *out, tn_tensor *shrunk, double divisor);

/*
 * The gradients of reductions over any groups of the elements of `x`. `dy` and `result` are those of each
 * element's group, and so is what `fold` gives; all three broadcast to `x`.
 */
typedef tn_tensor *group_folder(tn_scope *s, const void *groups, tn_tensor *x, reduction kind);
group_folder reduce_fold_axes; /* `groups` points to an axis_set */
tn_tensor *reduce_product_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *dy);
tn_tensor *reduce_extreme_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *result, tn_tensor *dy);

#endif
