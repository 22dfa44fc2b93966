/* Reading a node's attributes and inputs, and the shapes that are made of them. */
#include "onnx/operators/family.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool onnx_require(onnx_call *c, bool holds, tn_status status, const char *format, ...) {
    if (holds || !scope_ok(c->s)) return scope_ok(c->s);
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tn_fail(c->s, status, "%s", message);
    return false;
}

const onnx_attribute *onnx_attribute_find(const onnx_call *c, const char *name) {
    for (size_t i = 0; i < c->attribute_count; i++)
        if (!strcmp(c->attributes[i].name, name)) return &c->attributes[i];
    return NULL;
}

const onnx_attribute *onnx_attribute_of(onnx_call *c, const char *name, onnx_attribute_kind kind) {
    const onnx_attribute *found = onnx_attribute_find(c, name);
    if (!found || found->kind == kind) return found;
    tn_fail(c->s, TN_ERR_FORMAT, "attribute '%s' is of the wrong type", name);
    return NULL;
}

int64_t onnx_int(onnx_call *c, const char *name, int64_t otherwise) {
    const onnx_attribute *found = onnx_attribute_of(c, name, ONNX_INT);
    return found ? found->integer : otherwise;
}

double onnx_float(onnx_call *c, const char *name, double otherwise) {
    const onnx_attribute *found = onnx_attribute_of(c, name, ONNX_FLOAT);
    return found ? found->real : otherwise;
}

const char *onnx_string(onnx_call *c, const char *name, const char *otherwise) {
    const onnx_attribute *found = onnx_attribute_of(c, name, ONNX_STRING);
    return found ? found->string : otherwise;
}

/* NULL values mean that a run is left out, so an empty one points here. */
static const int64_t no_ints[1];

tn_ints onnx_ints(onnx_call *c, const char *name) {
    const onnx_attribute *found = onnx_attribute_of(c, name, ONNX_INTS);
    return found ? (tn_ints){found->count ? found->ints : no_ints, found->count} : TN_SCALAR;
}

tn_dtype onnx_type(onnx_call *c, const char *name, tn_dtype otherwise) {
    int64_t number = onnx_int(c, name, 0);
    tn_dtype dtype = number ? onnx_dtype(number) : otherwise;
    return onnx_require(c, dtype, TN_ERR_FORMAT, "attribute '%s' must name a type", name) ? dtype : TN_F32;
}

bool onnx_is(onnx_call *c, const char *name, const char *value) {
    const char *given = onnx_string(c, name, NULL);
    return given && !strcmp(given, value);
}

int64_t onnx_positive(onnx_call *c, const char *name, int64_t otherwise) {
    int64_t value = onnx_int(c, name, otherwise);
    bool fits = value >= 1 && value <= INT32_MAX;
    onnx_require(c, fits, TN_ERR_FORMAT, "attribute '%s' must be from 1 to 2^31 - 1", name);
    return fits ? value : 1;
}

int onnx_axis(onnx_call *c, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    tn_fail(c->s, TN_ERR_SHAPE, "axis %lld is out of range for rank %d", (long long)axis, rank);
    return 0;
}

int onnx_axis_attribute(onnx_call *c, int64_t otherwise) {
    return onnx_axis(c, onnx_int(c, "axis", otherwise), tn_rank(c->inputs[0]));
}

tn_ints onnx_axes(onnx_call *c, tn_ints axes, size_t count) {
    int rank = tn_rank(c->inputs[0]);
    if (axes.values) count = axes.count;
    onnx_require(c, count <= (size_t)rank, TN_ERR_SHAPE, "%zu axes are too many for rank %d", count, rank);
    int64_t *values = scope_scratch(c->s, count, sizeof *values);
    bool seen[TN_MAX_RANK] = {0};
    for (size_t i = 0; values && i < count; i++) {
        int axis = onnx_axis(c, axes.values ? axes.values[i] : (int64_t)i, rank);
        onnx_require(c, !seen[axis], TN_ERR_SHAPE, "axis %d is named twice", axis);
        seen[axis] = true;
        values[i] = axis;
    }
    return scope_ok(c->s) ? (tn_ints){values, count} : TN_SCALAR;
}

tn_ints onnx_axis_set(onnx_call *c, tn_ints axes) {
    if (axes.count < 2) return axes;
    int64_t *values = scope_scratch(c->s, TN_MAX_RANK, sizeof *values);
    bool seen[TN_MAX_RANK] = {0};
    size_t count = 0;
    for (size_t i = 0; values && i < axes.count; i++) {
        int axis = onnx_axis(c, axes.values[i], tn_rank(c->inputs[0]));
        if (!seen[axis]) values[count++] = axis;
        seen[axis] = true;
    }
    return (tn_ints){values, count};
}

tn_ints onnx_input_ints(onnx_call *c, size_t index) {
    tn_tensor *input = onnx_input(c, index);
    if (!input || !onnx_require(c, !onnx_is_float(input), TN_ERR_DTYPE, "input %zu must be integers", index))
        return TN_SCALAR;
    size_t count = (size_t)tn_count(input);
    int64_t *values = scope_scratch(c->s, count, sizeof *values);
    if (!values || tn_read(c->s, tn_astype(c->s, input, TN_I64), TN_I64, values, count * sizeof *values))
        return TN_SCALAR;
    return (tn_ints){values, count};
}

tn_ints onnx_ints_or_input(onnx_call *c, const char *name, size_t index) {
    return onnx_input(c, index) ? onnx_input_ints(c, index) : onnx_ints(c, name);
}

bool onnx_require_rank(onnx_call *c, size_t index, int least, int most) {
    tn_tensor *input = onnx_input(c, index);
    int rank = tn_rank(input);
    onnx_require(c, input, TN_ERR_FORMAT, "input %zu is left out", index);
    onnx_require(c, rank >= least, TN_ERR_SHAPE, "input %zu has rank %d, and needs %d", index, rank, least);
    return onnx_require(c, rank <= most, TN_ERR_SHAPE, "input %zu has rank %d, which is above %d", index,
                        rank, most);
}

tn_ints onnx_sizes(const tn_tensor *x, int first, int end) {
    tn_ints shape = tn_shape(x);
    int64_t from = larger(first, 0), to = smaller(end, (int64_t)shape.count);
    return from < to ? (tn_ints){shape.values + from, (size_t)(to - from)} : TN_SCALAR;
}

tn_ints onnx_join(onnx_call *c, const tn_ints *runs, size_t count) {
    size_t total = 0, done = 0;
    for (size_t i = 0; i < count; i++)
        total += runs[i].count;
    int64_t *values = scope_scratch(c->s, total, sizeof *values);
    if (!values) return TN_SCALAR;
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < runs[i].count; k++)
            values[done++] = runs[i].values[k];
    return (tn_ints){values, total};
}

tn_ints onnx_span(onnx_call *c, int first, int end) {
    size_t count = (size_t)larger(end - first, 0);
    int64_t *values = scope_scratch(c->s, count, sizeof *values);
    if (!values) return TN_SCALAR;
    for (size_t i = 0; i < count; i++)
        values[i] = first + (int64_t)i;
    return (tn_ints){values, count};
}

tn_tensor *onnx_along(onnx_call *c, tn_tensor *vector, int axis, int rank) {
    tn_tensor *flat = tn_reshape(c->s, vector, TN_SHAPE(tn_count(vector)));
    return tn_expand_dims(c->s, flat, onnx_span(c, 1, rank - axis));
}

tn_tensor *onnx_vector(onnx_call *c, tn_ints values) {
    return tn_from_data(c->s, TN_I64, TN_SHAPE((int64_t)values.count), values.count ? values.values : no_ints,
                        values.count * sizeof *values.values);
}

tn_tensor *onnx_widen(onnx_call *c, tn_tensor *x) {
    return tn_dtype_of(x) == TN_F16 || tn_dtype_of(x) == TN_BF16 ? tn_astype(c->s, x, TN_F32) : x;
}

tn_tensor *onnx_extreme(onnx_call *c, tn_dtype dtype, tn_extreme which) {
    if (dtype == TN_BOOL) return tn_bool(c->s, which == TN_LARGEST);
    /* A cast to integers saturates. */
    return tn_full(c->s, dtype, TN_SCALAR, tn_float(c->s, which == TN_LARGEST ? INFINITY : -INFINITY));
}

tn_tensor *onnx_matrix(onnx_call *c, tn_tensor *x, int axis) {
    int64_t rows = tn_shape_count(c->s, onnx_sizes(x, 0, axis));
    return tn_reshape(c->s, x, TN_SHAPE(rows, tn_shape_count(c->s, onnx_sizes(x, axis, TN_MAX_RANK))));
}
