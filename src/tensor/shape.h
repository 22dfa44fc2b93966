/* Shapes and axes, apart from any tensor. */
#ifndef TENON_TENSOR_SHAPE_H
#define TENON_TENSOR_SHAPE_H

#include <tenon/dtype.h>
#include <tenon/reduce.h>

/* Room for a shape, strides or axes that are being worked out. */
typedef struct {
    int rank;
    int64_t values[TN_MAX_RANK];
} shape_buffer;

static inline tn_ints shape_ints(const shape_buffer *buffer) {
    return (tn_ints){buffer->values, (size_t)buffer->rank};
}

/* For a shape that has been checked. */
shape_buffer shape_copy(tn_ints shape);

/* Checks that integers from the caller are there, and are at most TN_MAX_RANK. `what` names them. */
bool ints_check(tn_scope *s, tn_ints ints, const char *what);

/* Checks a shape from the caller, and that its bytes fit 63 bits. Returns its element count, or -1. */
int64_t shape_check(tn_scope *s, tn_ints shape, int64_t element_size);

bool shape_equal(tn_ints a, tn_ints b);

/* The product of sizes [begin, end) of a checked shape. */
int64_t shape_product(tn_ints shape, int begin, int end);

void shape_row_major(tn_ints shape, int64_t *strides);

/* Widens `shape` to take in `other`. Returns false, raising no error, if the two do not broadcast. */
bool shape_broadcast(shape_buffer *shape, tn_ints other);

/* Whether `from` broadcasts to exactly `to`. */
bool shape_broadcasts_to(tn_ints from, tn_ints to);

/* An axis from the caller, counted from 0. Fails and returns -1 if it is out of range. */
int axis_resolve(tn_scope *s, int64_t axis, int rank);

/* A set of axes: bit `i` stands for axis `i`. */
typedef uint64_t axis_set;

static inline bool axis_in(axis_set set, int axis) {
    return set >> axis & 1;
}

/* Axes from the caller, or TN_ALL_AXES. Fails on one that is out of range or repeated. */
axis_set axes_resolve(tn_scope *s, tn_ints axes, int rank);

/* The shape after a reduction. Fails if `mode` is neither of its values. */
shape_buffer shape_reduced(tn_scope *s, tn_ints shape, axis_set axes, tn_axes_mode mode);

/* Text for a message, such as "f32[2, 3]", or "[2, 3]" with dtype 0. Lives to the end of the statement. */
typedef struct {
    char text[200];
} shape_label;

shape_label shape_describe(tn_dtype dtype, tn_ints shape);
#define SHAPE_LABEL(shape) (shape_describe(0, shape).text)

#endif
