/* A selection: elements of a tensor that arrays of indices pick. Every operation that indexes makes one. */
#ifndef TENON_OPS_SELECTION_H
#define TENON_OPS_SELECTION_H

#include "ops/call.h"

enum { NO_AXIS = -1 };

typedef struct {
    shape_buffer shape;        /* of what is picked */
    int8_t walks[TN_MAX_RANK]; /* for each of those axes, the tensor's axis that it steps along, or NO_AXIS */
    int count;                 /* of the arrays of indices; at least one */
    int8_t axes[TN_MAX_RANK];  /* the tensor's axis that each indexes */
    tn_tensor *indices[TN_MAX_RANK]; /* each broadcasts to `shape` */
    bool in_range; /* the indices are known to be, and not to be negative, so nothing checks them */
} selection;

/* Adds an axis to what is picked. Fails past the limit on rank. */
void selection_add_axis(tn_scope *s, selection *picked, int64_t size, int walks);

/* Adds indices into `axis`. They line up with what is picked, less its last `axes_after` axes. */
void selection_add_indices(tn_scope *s, selection *picked, tn_tensor *indices, int axis, int axes_after);

/* The picked elements as a new tensor, recorded if `x` is. */
tn_tensor *selection_read(tn_scope *s, tn_tensor *x, const selection *picked);

/* tn_take, with a say in `in_range`. */
tn_tensor *selection_take(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis, bool in_range);

/* Stores `values`, as tn_assign would, in a target that has passed op_begin_write. */
void selection_write(tn_scope *s, tn_tensor *target, const selection *picked, tn_tensor *values);

/* A new tensor of `dtype`: `x` with `values` added at the picked elements. Recorded if either is. */
tn_tensor *selection_add(tn_scope *s, tn_tensor *x, const selection *picked, tn_tensor *values,
                         tn_dtype dtype);

#endif
