/* The length of a list of gradients, and holding it down. Nothing is read back from the device. */
#include "ops/fusion.h"

#include <tenon/elementwise.h>
#include <tenon/train.h>
#include <tenon/view.h>

/* In f64, where no square of an f32 overflows. */
static tn_tensor *sum_of_squares(tn_scope *s, tn_tensor *gradient) {
    op_call call;
    if (!op_begin(&call, s, "gradient_norm", OPERANDS(gradient))) return NULL;
    if (!dtype_is_float(gradient->dtype))
        tn_fail(s, TN_ERR_DTYPE, "gradients must be of floats, got %s", LABEL(gradient));
    fusion f;
    fusion_begin(&f, s);
    term square = term_unary(&f, OP_square, term_cast(&f, term_of(&f, gradient), TN_F64));
    return op_end(&call, tn_reshape(s, fusion_reduce(&f, square, REDUCE_SUM, ~(axis_set)0), TN_SCALAR));
}

tn_tensor *tn_gradient_norm(tn_scope *s, tn_list *gradients) {
    op_call call;
    if (!op_begin(&call, s, "gradient_norm", NO_OPERANDS)) return NULL;
    scope_require(s, gradients, "gradients");
    tn_tensor *total = tn_int(s, 0);
    for (size_t i = 0; i < tn_list_count(gradients); i++)
        total = tn_add(s, total, sum_of_squares(s, tn_list_at(s, gradients, i)));
    return op_end(&call, tn_sqrt(s, tn_astype(s, total, TN_F64)));
}

static tn_tensor *scaled(tn_scope *s, tn_tensor *gradient, tn_tensor *factor) {
    op_call call;
    if (!op_begin(&call, s, "clip_gradients", OPERANDS(gradient, factor))) return NULL;
    fusion f;
    fusion_begin(&f, s);
    term by = term_of(&f, tn_astype(s, factor, dtype_working(gradient->dtype)));
    term product = term_binary(&f, OP_multiply, term_of(&f, gradient), by);
    return op_end(&call, fusion_map(&f, term_cast(&f, product, gradient->dtype)));
}

tn_list *tn_clip_gradients(tn_scope *s, tn_list *gradients, double max_norm) {
    op_call call;
    if (!op_begin(&call, s, "clip_gradients", NO_OPERANDS)) return NULL;
    if (!(max_norm > 0)) tn_fail(s, TN_ERR_ARGUMENT, "max_norm is %g, but must be above 0", max_norm);
    tn_tensor *excess = tn_divide(s, tn_gradient_norm(s, gradients), tn_float(s, max_norm));
    tn_tensor *factor = tn_reciprocal(s, tn_maximum(s, excess, tn_int(s, 1)));
    tn_list *clipped = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(gradients); i++)
        tn_list_append(s, clipped, tn_list_name(gradients, i),
                       scaled(s, tn_list_at(s, gradients, i), factor));
    return op_end(&call, clipped);
}
