/* Normalisation. The composite is worked out in f64, where no square of an f32 is out of range. */
#include "nn/norms.h"

#include "backend/layers.h"
#include "ops/reduce.h"

#include <math.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/layers.h>
#include <tenon/view.h>

/* The operands of a record are x, then the weight if there is one, then the bias if there is one. */
typedef struct {
    double epsilon;
    axis_set axes;
    int rank;      /* of those axes, if they are the last and the weight is one row; otherwise 0 */
    int64_t width; /* the elements that are normalised together */
    bool centres, has_weight, has_bias;
} norm;

/*
 * The normalised x is ((x - pivot) / unit - mean) * scale, with one of each for a row, or NULL where it would
 * change nothing. Only f64 needs the first two, which bring its rows into [-1, 1] and have no gradient. A row
 * that is wider than the largest float is halved before that, and its unit is then of the halves.
 */
typedef struct {
    tn_tensor *x, *half, *pivot, *unit, *mean, *variance, *scale;
} statistics;

static term wide(fusion *f, tn_tensor *t) {
    return term_cast(f, term_of(f, t), TN_F64);
}

static term combined(fusion *f, operation op, term x, tn_tensor *with) {
    return with ? term_binary(f, op, x, wide(f, with)) : x;
}

static term normalised(fusion *f, const statistics *t) {
    term moved = combined(f, OP_subtract, combined(f, OP_multiply, wide(f, t->x), t->half), t->pivot);
    term centred = combined(f, OP_subtract, combined(f, OP_divide, moved, t->unit), t->mean);
    return combined(f, OP_multiply, centred, t->scale);
}

static tn_tensor *row_mean(fusion *f, term x, const norm *n) {
    return tn_divide(f->s, fusion_reduce(f, x, REDUCE_SUM, n->axes), tn_int(f->s, n->width));
}

/* Chooses the pivot and the unit, and returns epsilon in that unit. */
static tn_tensor *bring_into_range(tn_scope *s, statistics *t, const norm *n) {
    tn_tensor *x = tn_detach(s, t->x), *floor = tn_float(s, sqrt(n->epsilon)), *one = tn_int(s, 1), *extent;
    tn_tensor *low = reduce_fold(s, x, TN_F64, REDUCE_MIN, n->axes);
    tn_tensor *high = reduce_fold(s, x, TN_F64, REDUCE_MAX, n->axes);
    if (n->centres) {
        t->half = tn_where(s, tn_isinf(s, tn_subtract(s, high, low)), tn_float(s, 0.5), one);
        t->pivot = tn_multiply(s, low, t->half);
        extent = tn_subtract(s, tn_multiply(s, high, t->half), t->pivot);
    } else {
        extent = tn_maximum(s, high, tn_negative(s, low));
    }
    extent = tn_maximum(s, extent, floor);
    t->unit = tn_where(s, tn_isinf(s, extent), one, extent);
    /* Beside a row that was halved, epsilon is nothing either way. */
    return tn_square(s, tn_divide(s, floor, t->unit));
}

static statistics statistics_of(tn_scope *s, tn_tensor *x, const norm *n) {
    statistics t = {.x = x};
    tn_tensor *epsilon = x->dtype == TN_F64 ? bring_into_range(s, &t, n) : tn_float(s, n->epsilon);
    fusion f;
    fusion_begin(&f, s);
    if (n->centres) t.mean = row_mean(&f, normalised(&f, &t), n);
    fusion_begin(&f, s);
    t.variance = row_mean(&f, term_unary(&f, OP_square, normalised(&f, &t)), n);
    t.scale = tn_reciprocal(s, tn_sqrt(s, tn_add(s, t.variance, epsilon)));
    return t;
}

static norm_moments moments_of(tn_scope *s, const statistics *t) {
    if (!t->unit) return (norm_moments){t->mean, t->variance};
    tn_tensor *mean = tn_add(s, t->pivot, tn_multiply(s, t->mean, t->unit));
    tn_tensor *deviation = tn_multiply(s, tn_sqrt(s, t->variance), t->unit);
    return (norm_moments){tn_divide(s, mean, t->half), tn_square(s, tn_divide(s, deviation, t->half))};
}

static tn_tensor *normalise(tn_scope *s, const norm *n, tn_dtype dtype, tn_tensor *x, tn_tensor *weight,
                            tn_tensor *bias, norm_moments *moments) {
    if (!scope_ok(s)) return NULL;
    statistics t = statistics_of(s, x, n);
    if (moments) *moments = moments_of(s, &t);
    fusion f;
    fusion_begin(&f, s);
    term y = combined(&f, OP_add, combined(&f, OP_multiply, normalised(&f, &t), weight), bias);
    return fusion_map(&f, term_cast(&f, y, dtype));
}

/* With u the normalised x and g = dy * weight: (g - mean(g) - u * mean(g * u)) / deviation. */
static tn_tensor *input_gradient(tn_scope *s, const norm *n, const statistics *t, tn_tensor *weight,
                                 tn_tensor *dy) {
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *drift = n->centres ? row_mean(&f, combined(&f, OP_multiply, wide(&f, dy), weight), n) : NULL;
    fusion_begin(&f, s);
    term g = combined(&f, OP_subtract, combined(&f, OP_multiply, wide(&f, dy), weight), drift);
    tn_tensor *slope = row_mean(&f, term_binary(&f, OP_multiply, g, normalised(&f, t)), n);
    fusion_begin(&f, s);
    g = combined(&f, OP_subtract, combined(&f, OP_multiply, wide(&f, dy), weight), drift);
    term rest = term_binary(&f, OP_subtract, g, combined(&f, OP_multiply, normalised(&f, t), slope));
    rest = combined(&f, OP_multiply, combined(&f, OP_multiply, rest, t->half), t->scale);
    return fusion_map(&f, term_cast(&f, combined(&f, OP_divide, rest, t->unit), t->x->dtype));
}

/* The back end's kernels, if it has some for a result of `dtype`. */
static const struct layer_entries *kernels_for(tn_scope *s, const norm *n, const tn_tensor *x,
                                               tn_dtype dtype) {
    const backend *device = backend_of(s);
    return device && n->rank && dtype_is_float(x->dtype) && dtype != TN_F64 ? device->layers : NULL;
}

/* Copies only if the rows do not each lie in one run, and then only one of them if they are all the same. */
static row_operand rows_of(tn_scope *s, const norm *n, tn_tensor *t) {
    int64_t stride = n->width;
    if (!t->contiguous) {
        t = tn_reshape(s, t, TN_SHAPE(-1, n->width));
        if (t && t->strides[0] == 0) t = tn_slice(s, t, 0, 0, 1, 1);
        if (t && t->strides[1] != 1) t = tn_copy(s, t);
        stride = t && t->shape[0] > 1 ? t->strides[0] : 0;
    }
    return t ? (row_operand){t->data, stride * dtype_size(t->dtype), t->dtype} : (row_operand){0};
}

static tn_ints row_shape(const norm *n, const tn_tensor *x) {
    return (tn_ints){x->shape + x->rank - n->rank, (size_t)n->rank};
}

/* A weight or a bias as one contiguous row of floats. */
static tn_tensor *as_row(tn_scope *s, const norm *n, const tn_tensor *x, tn_tensor *t) {
    if (!t) return NULL;
    t = op_contiguous(s, t, dtype_is_half(t->dtype) ? t->dtype : TN_F32);
    return tn_count(t) == n->width ? t : tn_copy(s, tn_broadcast_to(s, t, row_shape(n, x)));
}

static norm_operands operands_for(tn_scope *s, const norm *n, tn_tensor *x, tn_tensor *weight,
                                  tn_tensor *bias) {
    return (norm_operands){.x = rows_of(s, n, x),
                           .weight = as_row(s, n, x, weight),
                           .bias = as_row(s, n, x, bias),
                           .rows = x->count / n->width,
                           .width = n->width,
                           .epsilon = n->epsilon,
                           .centres = n->centres};
}

static void backward_by_kernel(tn_scope *s, const struct layer_entries *kernels, const grad_node *node,
                               tn_tensor *dy, tn_tensor *grads[]) {
    const norm *n = node->settings;
    tn_tensor *x = node->inputs[0];
    for (size_t i = 0; i < node->input_count; i++)
        if (grad_wanted(node, i))
            grads[i] = op_allocate(s, i ? TN_F64 : x->dtype, i ? row_shape(n, x) : tn_shape(x));
    norm_operands operands = operands_for(s, n, x, n->has_weight ? node->inputs[1] : NULL, NULL);
    row_operand slopes = rows_of(s, n, dy);
    if (scope_ok(s))
        kernels->norm_gradients(s, grads[0], n->has_weight ? grads[1] : NULL,
                                n->has_bias ? grads[node->input_count - 1] : NULL, &operands, slopes);
}

/* One rule for the whole, since its parts would each be rounded to the dtype of x before they cancel. */
static void norm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const norm *n = node->settings;
    if (!dy->count) return;
    const struct layer_entries *kernels = kernels_for(s, n, node->inputs[0], dy->dtype);
    if (kernels) {
        backward_by_kernel(s, kernels, node, dy, grads);
        return;
    }
    tn_tensor *weight = n->has_weight ? node->inputs[1] : NULL;
    bool by_x = grad_wanted(node, 0), by_weight = weight && grad_wanted(node, 1);
    if (n->has_bias) grads[node->input_count - 1] = dy;
    if (!by_x && !by_weight) return;
    statistics t = statistics_of(s, node->inputs[0], n);
    if (by_x) grads[0] = input_gradient(s, n, &t, weight, dy);
    if (!by_weight) return;
    fusion f;
    fusion_begin(&f, s);
    grads[1] = fusion_sum_to(&f, combined(&f, OP_multiply, normalised(&f, &t), dy), weight);
}

static tn_tensor *norm_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const norm *n = node->settings;
    return normalise(s, n, TN_F64, tn_astype(s, inputs[0], TN_F64), n->has_weight ? inputs[1] : NULL,
                     n->has_bias ? inputs[node->input_count - 1] : NULL, NULL);
}

/* Finds the axes: the last of `x`, which `weight` must match. */
static bool check_shapes(tn_scope *s, norm *n, const tn_tensor *x, const tn_tensor *weight,
                         const tn_tensor *bias) {
    if (!op_require_rank(s, weight ? weight : x, weight ? "weight" : "x", 1, TN_MAX_RANK)) return false;
    int rank = weight ? weight->rank : 1, first = x->rank - rank;
    tn_ints row = {x->shape + larger(first, 0), (size_t)rank};
    if (weight && (first < 0 || !shape_equal(row, tn_shape(weight))))
        tn_fail(s, TN_ERR_SHAPE, "the weight %s does not match the last axes of %s", LABEL(weight), LABEL(x));
    else if (bias && !shape_broadcasts_to(tn_shape(bias), row))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not broadcast to the normalised axes %s", LABEL(bias),
                SHAPE_LABEL(row));
    if (!scope_ok(s)) return false;
    n->axes = ((axis_set)1 << x->rank) - ((axis_set)1 << first);
    n->rank = rank;
    n->width = shape_product(row, 0, rank);
    return true;
}

static tn_tensor *unrecorded(tn_scope *s, tn_tensor *t) {
    return t && t->node ? tn_detach(s, t) : t;
}

static tn_tensor *norm_forward(tn_scope *s, const norm *n, tn_dtype dtype, tn_tensor *x, tn_tensor *weight,
                               tn_tensor *bias, norm_moments *moments) {
    if (!scope_ok(s) || !x->count) return op_allocate(s, dtype, tn_shape(x));
    const struct layer_entries *kernels = kernels_for(s, n, x, dtype);
    if (!kernels)
        return normalise(s, n, dtype, unrecorded(s, x), unrecorded(s, weight), unrecorded(s, bias), moments);
    norm_operands operands = operands_for(s, n, x, weight, bias);
    tn_tensor *out = op_allocate(s, dtype, tn_shape(x));
    if (out) kernels->norm(s, out, &operands);
    return out;
}

static tn_tensor *recorded_norm(tn_scope *s, norm n, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                                norm_moments *moments) {
    n.has_weight = weight, n.has_bias = bias;
    op_operands operands = {(tn_tensor *[]){x, weight ? weight : bias, bias}, 1U + n.has_weight + n.has_bias,
                            NULL};
    tn_dtype dtype = dtype_real(op_promote(s, operands));
    tn_tensor *out = norm_forward(s, &n, dtype, x, weight, bias, moments);
    grad_rule rule = {norm_backward, READS_INPUT(0) | (weight ? READS_INPUT(1) : 0), &n, sizeof n, NULL};
    return record_composite(s, out, operands.tensors, operands.count, &rule, norm_composite);
}

tn_tensor *norm_over(tn_scope *s, tn_tensor *x, axis_set axes, tn_tensor *weight, tn_tensor *bias,
                     double epsilon, norm_moments *moments) {
    if (!scope_ok(s)) return NULL;
    norm n = {.epsilon = epsilon, .axes = axes, .width = 1, .centres = true};
    for (int axis = 0; axis < x->rank; axis++)
        if (axis_in(axes, axis)) n.width *= x->shape[axis];
    return recorded_norm(s, n, x, weight, bias, moments);
}

void norm_require_epsilon(tn_scope *s, double epsilon) {
    if (!(epsilon >= 0)) tn_fail(s, TN_ERR_ARGUMENT, "epsilon is %g, but must be 0 or more", epsilon);
}

static tn_tensor *norm_of(tn_scope *s, bool centres, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                          double epsilon) {
    op_call call;
    tn_tensor *operands[] = {x, weight ? weight : bias, bias};
    if (!op_begin(&call, s, centres ? "layer_norm" : "rms_norm",
                  (op_operands){operands, 1U + (weight != NULL) + (bias != NULL), "x"}))
        return NULL;
    norm_require_epsilon(s, epsilon);
    norm n = {.epsilon = epsilon, .centres = centres};
    if (!check_shapes(s, &n, x, weight, bias)) return op_end(&call, NULL);
    return op_end(&call, recorded_norm(s, n, x, weight, bias, NULL));
}

tn_tensor *tn_layer_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias, double epsilon) {
    return norm_of(s, true, x, weight, bias, epsilon);
}

tn_tensor *tn_rms_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, double epsilon) {
    return norm_of(s, false, x, weight, NULL, epsilon);
}
