/* Rotary position embedding: the composite that defines it, and the way to a back end's kernel. */
#include "backend/layers.h"
#include "ops/fusion.h"

#include <math.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/layers.h>
#include <tenon/view.h>

/* In f64: at position 100,000, f32 angles are 0.008 apart. */
static tn_tensor *angles_of(tn_scope *s, tn_tensor *positions, int64_t pairs, const tn_rope_options *o) {
    tn_tensor *frequencies = o->frequencies;
    if (!frequencies) {
        tn_tensor *exponents = tn_divide(s, tn_arange(s, TN_F64, 0, -pairs, -1), tn_int(s, pairs));
        frequencies = tn_pow(s, tn_float(s, o->base), exponents);
    }
    return tn_multiply(s, tn_expand_dims(s, tn_astype(s, positions, TN_F64), TN_AXES(-1)),
                       tn_astype(s, frequencies, TN_F64));
}

/* With each pair (a, b) along an axis of its own, (a, b) * cos + (b, a) * (-sin, sin). */
static tn_tensor *rotate(tn_scope *s, tn_tensor *x, tn_tensor *positions, const tn_rope_options *o) {
    int64_t pairs = x->shape[x->rank - 1] / 2, pair_axis = o->interleaved ? -1 : -2;
    tn_dtype working = dtype_working(x->dtype);
    tn_tensor *angles = tn_expand_dims(s, angles_of(s, positions, pairs, o), TN_AXES(pair_axis));
    tn_tensor *signs =
        tn_reshape(s, tn_arange(s, working, -1, 2, 2), o->interleaved ? TN_SHAPE(2) : TN_SHAPE(2, 1));
    tn_tensor *cosines = tn_astype(s, tn_cos(s, angles), working);
    tn_tensor *sines = tn_multiply(s, tn_astype(s, tn_sin(s, angles), working), signs);

    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[shape.rank - 1] = o->interleaved ? pairs : 2;
    shape.values[shape.rank++] = o->interleaved ? 2 : pairs;
    /* The two parts of a 16-bit gradient are added before they are rounded. */
    tn_tensor *paired = tn_reshape(s, x->node ? tn_astype(s, x, working) : x, shape_ints(&shape));
    fusion f;
    fusion_begin(&f, s);
    term along = term_binary(&f, OP_multiply, term_of(&f, paired), term_of(&f, cosines));
    term across =
        term_binary(&f, OP_multiply, term_of(&f, tn_flip(s, paired, TN_AXES(pair_axis))), term_of(&f, sines));
    return tn_reshape(s, fusion_map(&f, term_cast(&f, term_binary(&f, OP_add, along, across), x->dtype)),
                      tn_shape(x));
}

/* The record's inputs are x, the positions, and the frequencies if they were given. */
typedef struct {
    double base;
    bool interleaved, inverse;
} rotation;

static tn_tensor *packed_numbers(tn_scope *s, tn_tensor *t) {
    bool exact = dtype_is_float(t->dtype) ? !dtype_is_half(t->dtype) && !tensor_is_weak(t) : true;
    return exact && t->contiguous ? t : op_contiguous(s, t, TN_F64);
}

static grad_backward rope_backward;

/* `x` takes the place of the first of `inputs`. */
static tn_tensor *rotate_by_kernel(tn_scope *s, tn_tensor *x, tn_tensor *const *inputs, size_t count,
                                   const rotation *r) {
    rope_operands operands = {.x = x->strides[x->rank - 1] == 1 ? x : tn_copy(s, x),
                              .positions = packed_numbers(s, inputs[1]),
                              .frequencies = count > 2 ? packed_numbers(s, inputs[2]) : NULL,
                              .base = r->base,
                              .interleaved = r->interleaved,
                              .inverse = r->inverse};
    tn_tensor *out = op_allocate(s, x->dtype, tn_shape(x));
    if (out) backend_of(s)->layers->rope(s, out, &operands);
    grad_rule rule = {rope_backward, READS_INPUT(1) | READS_INPUT(2), r, sizeof *r, NULL};
    return record_result(s, out, (tn_tensor *[]){x, inputs[1], inputs[count - 1]}, count, &rule);
}

static void rope_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    rotation back = *(const rotation *)node->settings;
    back.inverse = !back.inverse;
    grads[0] = rotate_by_kernel(s, dy, node->inputs, node->input_count, &back);
}

/* The kernel has no gradient by the angles. */
static bool suits_kernel(tn_scope *s, op_operands operands) {
    const tn_tensor *x = operands.tensors[0];
    const backend *device = backend_of(s);
    return device && device->layers && x->dtype != TN_F64 &&
           !record_needed(s, operands.tensors + 1, operands.count - 1);
}

static bool check(tn_scope *s, const tn_tensor *x, const tn_tensor *positions, const tn_rope_options *o) {
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK - 1)) return false;
    int64_t size = x->shape[x->rank - 1];
    if (!dtype_is_float(x->dtype)) tn_fail(s, TN_ERR_DTYPE, "x must be of floats, got %s", LABEL(x));
    if (positions->dtype == TN_BOOL)
        tn_fail(s, TN_ERR_DTYPE, "the positions must be of integers or floats, got %s", LABEL(positions));
    if (size % 2) tn_fail(s, TN_ERR_SHAPE, "the last axis of %s must have an even size", LABEL(x));
    if (!shape_broadcasts_to(tn_shape(positions), (tn_ints){x->shape, (size_t)x->rank - 1}))
        tn_fail(s, TN_ERR_SHAPE, "the positions %s do not broadcast to the axes of %s before its last",
                LABEL(positions), LABEL(x));
    if (o->frequencies && !shape_equal(tn_shape(o->frequencies), TN_SHAPE(size / 2)))
        tn_fail(s, TN_ERR_SHAPE, "%s needs %" PRId64 " frequencies, got %s", LABEL(x), size / 2,
                LABEL(o->frequencies));
    if (!(o->base > 0 && o->base < INFINITY))
        tn_fail(s, TN_ERR_ARGUMENT, "base is %g, but must be finite and above 0", o->base);
    return scope_ok(s);
}

tn_tensor *tn_rope(tn_scope *s, tn_tensor *x, tn_tensor *positions, const tn_rope_options *options) {
    op_call call;
    tn_rope_options o = {0};
    if (!op_read_options(s, "rope", &o, offsetof(tn_rope_options, reserved), options) ||
        !op_begin(&call, s, "rope",
                  o.frequencies ? OPERANDS(x, positions, o.frequencies) : OPERANDS(x, positions)))
        return NULL;
    if (o.base == 0) o.base = 10000;
    if (!check(s, x, positions, &o)) return op_end(&call, NULL);
    if (!x->count)
        return op_end(&call, record_constant(s, op_allocate(s, x->dtype, tn_shape(x)), call.operands.tensors,
                                             call.operands.count));
    if (!suits_kernel(s, call.operands)) return op_end(&call, rotate(s, x, positions, &o));
    rotation r = {o.base, o.interleaved, false};
    return op_end(&call, rotate_by_kernel(s, x, call.operands.tensors, call.operands.count, &r));
}
