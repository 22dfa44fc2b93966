/* Rounding to a number of decimal places. */
#include "ops/fusion.h"

#include <math.h>
#include <tenon/complex.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* In f64, which holds a narrower float's product with the power of ten far more exactly than its own dtype.
 */
static term round_float(fusion *f, term x, int decimals) {
    double power = pow(10, fabs((double)decimals));
    term wide = term_cast(f, x, TN_F64);
    term scaled = term_binary(f, decimals > 0 ? OP_multiply : OP_divide, wide, term_float(power));
    term rounded = term_binary(f, decimals > 0 ? OP_divide : OP_multiply, term_unary(f, OP_round, scaled),
                               term_float(isinf(power) ? 1 : power));
    /* A number with no digit in that place stays, where scaling would overflow or disturb it. */
    term has_digits = term_binary(f, OP_less, term_unary(f, OP_abs, scaled), term_float(0x1p52));
    return term_where(f, has_digits, rounded, wide);
}

static term round_integer(fusion *f, term x, int decimals) {
    bool is_unsigned = tn_dtype_kind(x.dtype) == TN_KIND_UNSIGNED;
    if (decimals < -18 - is_unsigned) return term_binary(f, OP_multiply, x, term_int(0));
    uint64_t power = 1;
    for (int i = 0; i > decimals; i--)
        power *= 10;
    term wide = term_cast(f, x, is_unsigned ? TN_U64 : TN_I64);
    term unit = term_weak((scalar){wide.dtype, .natural = power});
    term units = term_binary(f, OP_floor_divide, wide, unit);
    /* One more for an odd number of units takes a half to the even neighbour. */
    term rest = term_binary(f, OP_add, term_binary(f, OP_remainder, wide, unit),
                            term_binary(f, OP_bitwise_and, units, term_int(1)));
    term up = term_binary(f, OP_greater, rest, term_int((int64_t)(power / 2)));
    return term_binary(f, OP_multiply, term_binary(f, OP_add, units, term_cast(f, up, wide.dtype)), unit);
}

tn_tensor *tn_round_to(tn_scope *s, tn_tensor *x, int decimals) {
    op_call call;
    if (!op_begin_complex(&call, s, "round", OPERANDS(x))) return NULL;
    bool is_whole = dtype_is_integer(x->dtype);
    if (decimals == 0 || x->dtype == TN_BOOL || (is_whole && decimals > 0))
        return op_end(&call, tn_round(s, x));
    if (dtype_is_complex(x->dtype)) {
        tn_tensor *real = tn_round_to(s, tn_real(s, x), decimals);
        return op_end(&call, tn_complex(s, real, tn_round_to(s, tn_imag(s, x), decimals)));
    }
    fusion f;
    fusion_begin(&f, s);
    term rounded =
        (is_whole ? round_integer : round_float)(&f, term_of(&f, tn_detach(s, op_strong(s, x))), decimals);
    tn_tensor *out = fusion_map(&f, term_cast(&f, rounded, x->dtype));
    return op_end(&call, record_constant(s, out, &x, 1));
}
