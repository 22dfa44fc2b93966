/* Making tensors that follow a pattern: constants, ranges, diagonals and triangles. */
#include "backend/indexing.h"
#include "ops/diagonal.h"
#include "ops/fusion.h"

#include <math.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

static tn_tensor *like(tn_scope *s, const char *name, tn_tensor *x,
                       tn_tensor *(*make)(tn_scope *, tn_dtype, tn_ints)) {
    op_call call;
    if (!op_begin_any(&call, s, name, OPERANDS(x))) return NULL;
    return op_end(&call, make(s, x->dtype, tn_shape(x)));
}

tn_tensor *tn_empty_like(tn_scope *s, tn_tensor *x) {
    return like(s, "empty_like", x, tn_empty);
}

tn_tensor *tn_zeros_like(tn_scope *s, tn_tensor *x) {
    return like(s, "zeros_like", x, tn_zeros);
}

tn_tensor *tn_ones_like(tn_scope *s, tn_tensor *x) {
    return like(s, "ones_like", x, tn_ones);
}

tn_tensor *tn_full_like(tn_scope *s, tn_tensor *x, tn_tensor *value) {
    op_call call;
    if (!op_begin_any(&call, s, "full_like", OPERANDS(x, value))) return NULL;
    return op_end(&call, tn_full(s, x->dtype, tn_shape(x), value));
}

static tn_tensor *iota(tn_scope *s, tn_dtype dtype, int64_t count, element start, element step) {
    const struct index_entries *device = backend_indexing(s);
    tn_tensor *out = op_allocate(s, dtype, TN_SHAPE(count));
    if (out && count) device->iota(s, out, start, step);
    return out;
}

tn_tensor *tn_arange(tn_scope *s, tn_dtype dtype, int64_t start, int64_t stop, int64_t step) {
    op_call call;
    if (!op_begin(&call, s, "arange", NO_OPERANDS)) return NULL;
    if (step == 0) tn_fail(s, TN_ERR_ARGUMENT, "the step is 0");
    /* The distance may need all 64 bits. */
    uint64_t first = (uint64_t)start, stride = (uint64_t)step, count = 0;
    if (step > 0 && start < stop) count = ((uint64_t)stop - first - 1) / stride + 1;
    if (step < 0 && start > stop) count = (first - (uint64_t)stop - 1) / (0 - stride) + 1;
    if (count > INT64_MAX) tn_fail(s, TN_ERR_LIMIT, "the size of the range overflows 64 bits");
    if (dtype_check(s, dtype) && count) {
        scalar_to_element(s, (scalar){TN_I64, .integer = start}, dtype);
        scalar_to_element(s, (scalar){TN_I64, .natural = first + (count - 1) * stride}, dtype);
    }
    tn_tensor *range = iota(s, TN_I64, (int64_t)count, (element){.u64 = first}, (element){.u64 = stride});
    return op_end(&call, tn_astype(s, range, dtype));
}

tn_tensor *tn_arange_float(tn_scope *s, tn_dtype dtype, double start, double stop, double step) {
    op_call call;
    if (!op_begin(&call, s, "arange_float", NO_OPERANDS)) return NULL;
    if (step == 0) tn_fail(s, TN_ERR_ARGUMENT, "the step is 0");
    if (!isfinite(start) || !isfinite(stop) || !isfinite(step))
        tn_fail(s, TN_ERR_ARGUMENT, "start, stop and step must be finite");
    /* The quotient can underflow to 0, though `start` is still in the range. */
    double count = (step > 0 ? start < stop : start > stop) ? fmax(ceil((stop - start) / step), 1) : 0;
    if (count >= 0x1p63) tn_fail(s, TN_ERR_LIMIT, "the size of the range overflows 64 bits");
    if (!scope_ok(s)) return op_end(&call, NULL);
    tn_tensor *range = iota(s, TN_F64, (int64_t)count, (element){.f64 = start}, (element){.f64 = step});
    return op_end(&call, tn_astype(s, range, dtype));
}

tn_tensor *tn_linspace(tn_scope *s, tn_dtype dtype, double start, double stop, int64_t count, bool endpoint) {
    op_call call;
    if (!op_begin(&call, s, "linspace", NO_OPERANDS)) return NULL;
    if (count < 0) tn_fail(s, TN_ERR_ARGUMENT, "the count %" PRId64 " is negative", count);
    /* Where the distance overflows, half of it does not. */
    double scale = isinf(stop - start) ? 2 : 1, gaps = fmax((double)count - endpoint, 1);
    element first = {.f64 = start / scale}, step = {.f64 = (stop / scale - start / scale) / gaps};
    tn_tensor *range = iota(s, TN_F64, count, first, step);
    if (scale != 1) range = tn_multiply(s, range, tn_float(s, scale));
    /* The ends are exact, however the step was rounded. */
    tn_assign(s, tn_slice(s, range, 0, 0, 1, 1), tn_float(s, start));
    if (endpoint && count > 1) tn_assign(s, tn_select(s, range, 0, -1), tn_float(s, stop));
    return op_end(&call, tn_astype(s, range, dtype));
}

/* Compares each place of a matrix with a diagonal: OP_less holds below it. */
static term against_diagonal(fusion *f, operation comparison, int64_t rows, int64_t columns,
                             int64_t diagonal) {
    diagonal = smaller(larger(diagonal, -rows), columns);
    tn_tensor *on_diagonal = tn_arange(f->s, TN_I64, diagonal, diagonal + rows, 1);
    term column = term_of(f, tn_arange(f->s, TN_I64, 0, columns, 1));
    return term_binary(f, comparison, column, term_of(f, tn_expand_dims(f->s, on_diagonal, TN_AXES(1))));
}

tn_tensor *tn_eye(tn_scope *s, tn_dtype dtype, int64_t rows, int64_t columns, int64_t diagonal) {
    op_call call;
    if (!op_begin(&call, s, "eye", NO_OPERANDS)) return NULL;
    tn_tensor *out = tn_zeros(s, dtype, TN_SHAPE(rows, columns));
    if (!tn_count(out)) return op_end(&call, out);
    diagonal_run run = diagonal_run_of(rows, columns, diagonal);
    tn_tensor *ones =
        tensor_view(s, out, TN_SHAPE(run.length), (int64_t[]){columns + 1}, run.row * columns + run.column);
    tn_assign(s, ones, tn_bool(s, true));
    return op_end(&call, out);
}

static tn_tensor *triangle(tn_scope *s, const char *name, tn_tensor *x, operation kept, int64_t diagonal) {
    op_call call;
    if (!op_begin_complex(&call, s, name, OPERANDS(x))) return NULL;
    if (!op_require_rank(s, x, "x", 2, TN_MAX_RANK) || !x->count) return op_end(&call, tn_copy(s, x));
    fusion f;
    fusion_begin(&f, s);
    term inside = against_diagonal(&f, kept, x->shape[x->rank - 2], x->shape[x->rank - 1], diagonal);
    return op_end(
        &call, fusion_map(&f, term_where(&f, inside, term_of(&f, x), term_cast(&f, term_int(0), x->dtype))));
}

tn_tensor *tn_tril(tn_scope *s, tn_tensor *x, int64_t diagonal) {
    return triangle(s, "tril", x, OP_less_equal, diagonal);
}

tn_tensor *tn_triu(tn_scope *s, tn_tensor *x, int64_t diagonal) {
    return triangle(s, "triu", x, OP_greater_equal, diagonal);
}

tn_tensor *tn_one_hot(tn_scope *s, tn_dtype dtype, tn_tensor *labels, int64_t classes) {
    op_call call;
    if (!op_begin(&call, s, "one_hot", OPERANDS(labels))) return NULL;
    if (!dtype_is_integer(labels->dtype))
        tn_fail(s, TN_ERR_DTYPE, "labels must be integers, got %s", LABEL(labels));
    if (classes < 0) tn_fail(s, TN_ERR_ARGUMENT, "the number of classes, %" PRId64 ", is negative", classes);
    if (labels->count) {
        int64_t lowest = tn_item_int(s, tn_min(s, labels, TN_ALL_AXES, TN_DROP_AXES));
        int64_t highest = tn_item_int(s, tn_max(s, labels, TN_ALL_AXES, TN_DROP_AXES));
        if (lowest < 0 || highest >= classes)
            tn_fail(s, TN_ERR_INDEX, "label %" PRId64 " is out of range for %" PRId64 " classes",
                    lowest < 0 ? lowest : highest, classes);
    }
    fusion f;
    fusion_begin(&f, s);
    term label = term_cast(&f, term_of(&f, tn_expand_dims(s, labels, TN_AXES(-1))), TN_I64);
    tn_tensor *each_class = labels->count ? tn_arange(s, TN_I64, 0, classes, 1) : tn_int(s, 0);
    term hot = term_binary(&f, OP_equal, label, term_of(&f, each_class));
    fusion_cover(&f, TN_SHAPE(classes));
    return op_end(&call, fusion_map(&f, term_cast(&f, hot, dtype)));
}
