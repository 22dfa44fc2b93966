/* Copies of a tensor with its elements repeated or rolled. */
#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

static int64_t repeated_size(tn_scope *s, int64_t size, int64_t times) {
    int64_t total = 0;
    if (times < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "cannot repeat %" PRId64 " times", times);
    else if (__builtin_mul_overflow(size, times, &total))
        tn_fail(s, TN_ERR_LIMIT, "%" PRId64 " repeated %" PRId64 " times overflows 64 bits", size, times);
    return total;
}

/* A copy of `x` in which each run of `run` slices along `axis` comes `times` times. The run is 1 or all. */
static tn_tensor *stretched(tn_scope *s, tn_tensor *x, int axis, int64_t run, int64_t times) {
    if (!scope_ok(s)) return NULL;
    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[axis] = repeated_size(s, x->shape[axis], times);
    if (shape_check(s, shape_ints(&shape), dtype_size(x->dtype)) < 0) return NULL;
    int64_t inner = run * shape_product(tn_shape(x), axis + 1, x->rank), outer = inner ? x->count / inner : 0;
    tn_tensor *runs = tn_reshape(s, x, TN_SHAPE(outer, 1, inner));
    return tn_reshape(s, tn_copy(s, tn_broadcast_to(s, runs, TN_SHAPE(outer, times, inner))),
                      shape_ints(&shape));
}

/* Each i, counts[i] times over. The counts set a shape, so they have to come to the host anyway. */
static tn_tensor *repeated_places(tn_scope *s, tn_tensor *repeats) {
    const int64_t *counts = tn_data(s, tn_to_device(s, op_contiguous(s, repeats, TN_I64), TN_CPU), TN_I64);
    int64_t total = 0;
    for (int64_t i = 0; i < repeats->count && scope_ok(s); i++)
        if (__builtin_add_overflow(total, repeated_size(s, 1, counts[i]), &total))
            tn_fail(s, TN_ERR_LIMIT, "the sum of the repeats overflows 64 bits");
    int64_t *places = scope_scratch(s, total, sizeof *places);
    for (int64_t i = 0, next = 0; places && i < repeats->count; i++)
        for (int64_t k = 0; k < counts[i]; k++)
            places[next++] = i;
    return tn_from_data(s, TN_I64, TN_SHAPE(total), places, (size_t)total * sizeof *places);
}

tn_tensor *tn_repeat(tn_scope *s, tn_tensor *x, tn_tensor *repeats, int axis) {
    op_call call;
    if (!op_begin_complex(&call, s, "repeat", OPERANDS(x, repeats))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    if (!dtype_is_integer(repeats->dtype))
        tn_fail(s, TN_ERR_DTYPE, "repeats must be integers, got %s", LABEL(repeats));
    if (!op_require_rank(s, repeats, "repeats", 0, 1)) return op_end(&call, NULL);
    if (repeats->count == 1) return op_end(&call, stretched(s, x, axis, 1, tn_item_int(s, repeats)));
    if (repeats->count != x->shape[axis])
        tn_fail(s, TN_ERR_SHAPE, "repeats %s do not match axis %d of %s", LABEL(repeats), axis, LABEL(x));
    return op_end(&call, tn_take(s, x, repeated_places(s, repeats), axis));
}

tn_tensor *tn_tile(tn_scope *s, tn_tensor *x, tn_ints repeats) {
    op_call call;
    if (!op_begin_complex(&call, s, "tile", OPERANDS(x))) return NULL;
    if (!ints_check(s, repeats, "repeats")) return op_end(&call, NULL);
    shape_buffer own = {(int)larger(x->rank, (int64_t)repeats.count), {0}}, times = own, whole = own;
    for (int axis = 0; axis < own.rank; axis++) {
        int from_end = own.rank - axis;
        own.values[axis] = from_end <= x->rank ? x->shape[x->rank - from_end] : 1;
        times.values[axis] =
            from_end <= (int)repeats.count ? repeats.values[repeats.count - (size_t)from_end] : 1;
        whole.values[axis] = repeated_size(s, own.values[axis], times.values[axis]);
    }
    if (shape_check(s, shape_ints(&whole), dtype_size(x->dtype)) <= 0) {
        tn_tensor *nothing =
            tn_slice(s, tn_reshape(s, x, TN_SHAPE(x->count)), 0, 0, 0, 1); /* keeps the record */
        return op_end(&call, tn_copy(s, tn_reshape(s, nothing, shape_ints(&whole))));
    }
    tn_tensor *start = tn_reshape(s, x, shape_ints(&own)), *out = start;
    for (int axis = own.rank - 1; axis >= 0; axis--)
        if (times.values[axis] > 1) out = stretched(s, out, axis, own.values[axis], times.values[axis]);
    return op_end(&call, out == start ? tn_copy(s, out) : out);
}

static tn_tensor *rolled(tn_scope *s, tn_tensor *x, int64_t shift, int64_t axis) {
    int along = scope_ok(s) ? axis_resolve(s, axis, x->rank) : -1;
    if (along < 0) return NULL;
    int64_t seam = -(shift % larger(x->shape[along], 1));
    return tn_concat(s, TN_TENSORS(tn_slice(s, x, along, seam, TN_END, 1), tn_slice(s, x, along, 0, seam, 1)),
                     along);
}

tn_tensor *tn_roll(tn_scope *s, tn_tensor *x, tn_ints shifts, tn_ints axes) {
    op_call call;
    if (!op_begin_complex(&call, s, "roll", OPERANDS(x))) return NULL;
    bool flat = axes.count == SIZE_MAX;
    if (flat) axes = (tn_ints){NULL, 1};
    if (ints_check(s, shifts, "shifts") && (flat || ints_check(s, axes, "axes")) && shifts.count != 1 &&
        shifts.count != axes.count)
        tn_fail(s, TN_ERR_SHAPE, "shifts %s must have one entry, or one for each named axis",
                SHAPE_LABEL(shifts));
    if (!scope_ok(s)) return op_end(&call, NULL);
    if (flat) {
        tn_tensor *line = rolled(s, tn_reshape(s, x, TN_SHAPE(x->count)), shifts.values[0], 0);
        return op_end(&call, tn_reshape(s, line, tn_shape(x)));
    }
    tn_tensor *out = axes.count ? x : tn_copy(s, x);
    for (size_t i = 0; i < axes.count; i++)
        out = rolled(s, out, shifts.values[shifts.count == 1 ? 0 : i], axes.values[i]);
    return op_end(&call, out);
}
