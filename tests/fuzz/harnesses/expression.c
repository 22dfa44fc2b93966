/* The input is a formula. It must give the same bits however it is run, and have a gradient. */
#include "fuzz/fuzz.h"

static tn_list *make_variables(bool recorded) {
    tn_tensor *a = tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(-2.5, -0.0, 0.5, 3e38, NAN, 7));
    tn_tensor *b = laid_out(VECTOR(TN_F64, 1, -INFINITY, 0.25), REVERSED);
    tn_tensor *h = tensor_of(TN_F16, TN_SHAPE(2, 1), VALUES(65504, -1));
    return TN_LIST(s, {"a", recorded ? tn_variable(s, a) : a}, {"b", recorded ? tn_variable(s, b) : b},
                   {"h", recorded ? tn_variable(s, h) : h}, {"i", VECTOR(TN_I64, INT64_MIN, -1, 64)},
                   {"j", VECTOR(TN_I8, -128, 0, 3)}, {"u", VECTOR(TN_U64, UINT64_MAX, 0, 2)},
                   {"c", VECTOR(TN_BOOL, 1, 0, 1)}, {"w", tn_int(s, 300)}, {"x", tn_astype(s, b, TN_C128)},
                   {"y", tn_astype(s, a, TN_C64)}, {"f", tn_astype(s, a, TN_F8_E4M3)},
                   {"g", tn_astype(s, b, TN_F8_E5M2)}, {"z", tn_zeros(s, TN_BF16, TN_SHAPE(0, 1, 1))});
}

/* Every other element of a longer row. */
static tn_tensor *stepped_like(tn_tensor *t) {
    tn_tensor *row = tn_zeros(s, tn_dtype_of(t), TN_SHAPE(2 * tn_count(t)));
    return tn_reshape(s, tn_slice(s, row, 0, 0, 2 * tn_count(t), 2), tn_shape(t));
}

static void check_recorded(tn_expression *compiled, tn_tensor *expected) {
    tn_list *variables = make_variables(true);
    tn_tensor *result = tn_expression_run(s, compiled, variables), *a = tn_list_get(s, variables, "a");
    assert_alike(result, expected, 0);
    tn_tensor *loss = tn_add(s, tn_sum(s, comparable(result), TN_ALL_AXES, TN_DROP_AXES),
                             tn_sum(s, a, TN_ALL_AXES, TN_DROP_AXES));
    tn_list *wanted =
        TN_LIST(s, {"a", a}, {"b", tn_list_get(s, variables, "b")}, {"h", tn_list_get(s, variables, "h")});
    tn_signature_check(s, tn_list_signature(s, wanted), tn_grad(s, loss, wanted, NULL));
}

void fuzz(tn_scope *capped, bytes input) {
    const char *text = as_text(input);
    tn_expression *compiled = tn_expression_compile(capped, text);
    if (refused(capped, "expression_compile: ")) return;
    tn_list *variables = make_variables(false);
    tn_tensor *result = tn_eval(capped, text, variables);
    if (refused(capped, "eval: ")) return;

    tn_tensor *out = stepped_like(result);
    tn_expression_run_into(s, compiled, variables, out);
    assert_alike(out, result, 0);
    check_recorded(compiled, result);
}

void make_seeds(void) {
    add_seed(BYTES("where(a > 0, a*b + h, 0.01*a)"));
    add_seed(BYTES("a if c and not 0 <= j < 3 or True else -b ** 2"));
    add_seed(BYTES("(i // j % 0b11 << 0o7 | ~j ^ w & 0xff) >> 1_0"));
    add_seed(BYTES("u * (2**63 + -1) - (1 << 62) / 2.5e-3"));
    add_seed(BYTES("sum(clip(f16(a), -pi, inf) * bf16(h), axis=(0, -1), keepdims=True)"));
    add_seed(BYTES("max(atan2(exp(a), log1p(abs(b))) + logaddexp(tanh(h), sigmoid(e)), axis=1)"));
    add_seed(BYTES("prod(pow(u8(j), 2) + floor(sqrt(hypot(a, nan))) + z)"));
    add_seed(BYTES("count_nonzero(isnan(a) != signbit(copysign(maximum(b, 1), sign(h))))"));
    add_seed(BYTES("abs(exp(x) * conj(y)) + real(sum(c64(a) / x)) - imag(c128(h))"));
    add_seed(BYTES("f32(f) * f64(g)"));
    add_seed(BYTES("sum(z,axis=(2,0,1))"));
    add_seed(BYTES("a*1+b*2+h*3+a*4+b*5+h*6+a*7+b*8+h*9+(a*10+b*11+h*12+(a*13+b*14+h*15+a*16))/(i+j+c+w)"));
}
