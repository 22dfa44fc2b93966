/* Zeroing elements at random. */
#include "ops/fusion.h"

#include <tenon/elementwise.h>
#include <tenon/layers.h>

tn_tensor *tn_dropout(tn_scope *s, tn_generator *generator, tn_tensor *x, double probability) {
    op_call call;
    if (!op_begin(&call, s, "dropout", OPERANDS(x))) return NULL;
    scope_require(s, generator, "generator");
    if (!dtype_is_float(x->dtype)) tn_fail(s, TN_ERR_DTYPE, "x must be of floats, got %s", LABEL(x));
    if (!(probability >= 0 && probability <= 1))
        tn_fail(s, TN_ERR_ARGUMENT, "the probability is %g, but must be from 0 to 1", probability);
    if (probability == 0) return op_end(&call, op_strong(s, x));

    /* The gradient keeps the mask, which is a quarter of the size of the draws. */
    tn_tensor *draws = tn_random_uniform(s, generator, TN_F32, tn_shape(x), 0, 1);
    tn_tensor *kept = tn_greater_equal(s, draws, tn_float(s, probability));
    fusion f;
    fusion_begin(&f, s);
    term wide = term_cast(&f, term_of(&f, x), dtype_working(x->dtype));
    term scaled = term_binary(&f, OP_multiply, wide, term_float(probability < 1 ? 1 / (1 - probability) : 0));
    term y = term_where(&f, term_of(&f, kept), scaled, term_int(0));
    return op_end(&call, fusion_map(&f, term_cast(&f, y, x->dtype)));
}
