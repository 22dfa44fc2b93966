/* Arithmetic on wide numbers. */
#include "ops/wide.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>

wide wide_scaled(tn_scope *s, tn_tensor *x, tn_tensor *exponent) {
    x = tn_astype(s, tn_detach(s, x), TN_F64);
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *own = fusion_map(&f, term_unary(&f, OP_exponent, term_of(&f, x)));
    return (wide){wide_value(s, (wide){x, tn_negative(s, own)}), tn_add(s, own, exponent)};
}

wide wide_of(tn_scope *s, tn_tensor *x) {
    return wide_scaled(s, x, tn_int(s, 0));
}

wide wide_times(tn_scope *s, wide a, wide b) {
    return wide_scaled(s, tn_multiply(s, a.fraction, b.fraction), tn_add(s, a.exponent, b.exponent));
}

wide wide_over(tn_scope *s, wide a, wide b) {
    return wide_scaled(s, tn_divide(s, a.fraction, b.fraction), tn_subtract(s, a.exponent, b.exponent));
}

/* The exponent of a zero is -inf, so it never sets the scale. */
wide wide_plus(tn_scope *s, wide a, wide b) {
    tn_tensor *top = tn_maximum(s, a.exponent, b.exponent);
    tn_tensor *first = wide_value(s, (wide){a.fraction, tn_subtract(s, a.exponent, top)});
    tn_tensor *second = wide_value(s, (wide){b.fraction, tn_subtract(s, b.exponent, top)});
    return wide_scaled(s, tn_add(s, first, second), top);
}

tn_tensor *wide_value(tn_scope *s, wide x) {
    fusion f;
    fusion_begin(&f, s);
    term fraction = term_of(&f, x.fraction);
    return fusion_map(&f, term_binary(&f, OP_ldexp, fraction, term_of(&f, x.exponent)));
}

tn_tensor *wide_log_fraction(tn_scope *s, wide x) {
    fusion f;
    fusion_begin(&f, s);
    term logarithm = term_unary(&f, OP_log2, term_unary(&f, OP_abs, term_of(&f, x.fraction)));
    return fusion_map(&f, term_where(&f, term_unary(&f, OP_isfinite, logarithm), logarithm, term_int(0)));
}
