/* A product's epilogue against the same work done afterwards. */
#include "support/testing.h"

static tn_tensor *linear_then(tn_tensor *x, tn_tensor *w, tn_tensor *bias, const char *text, tn_tensor *z) {
    return tn_linear_with(s, x, w,
                          TN_OPTIONS(tn_linear_options, .bias = bias,
                                     .epilogue = tn_expression_compile(s, text),
                                     .operands = z ? TN_LIST(s, {"z", z}) : NULL));
}

/* Their products sum exactly in any order. */
static tn_tensor *whole(tn_dtype dtype, tn_ints shape) {
    return tn_astype(s, random_tensor(TN_I8, shape, -7, 8), dtype);
}

TEST(a_16_bit_result_is_rounded_once_after_the_bias) {
    tn_tensor *x = tensor_of(TN_BF16, TN_SHAPE(1, 2), VALUES(256, 1)),
              *w = tn_ones(s, TN_BF16, TN_SHAPE(1, 2));
    assert_tensor(tn_linear(s, x, w, VECTOR(TN_BF16, -256)), TN_BF16, TN_SHAPE(1, 1), VALUES(1));
    assert_tensor(linear_then(x, w, NULL, "y - 256", NULL), TN_BF16, TN_SHAPE(1, 1), VALUES(1));
    tn_tensor *recorded = linear_then(tn_variable(s, x), w, NULL, "y - 256", NULL);
    assert_tensor(tn_detach(s, recorded), TN_BF16, TN_SHAPE(1, 1), VALUES(1));
}

TEST(every_method_and_cut_finishes_each_result_once) {
    static const int64_t sizes[][3] = {{1, 32, 5},     {3, 32, 3001},  {3001, 32, 3}, {70, 64, 131},
                                       {300, 32, 300}, {9, 544, 1100}, {2, 8320, 3}};
    for (size_t i = 0; i < LENGTH(sizes); i++)
        for (tn_dtype dtype = TN_BF16; dtype <= TN_F32; dtype++) {
            tn_mark mark = tn_scope_mark(s);
            int64_t m = sizes[i][0], k = sizes[i][1], n = sizes[i][2];
            tn_tensor *x = whole(dtype, TN_SHAPE(m, k)), *plain = whole(dtype, TN_SHAPE(n, k));
            tn_tensor *bias = whole(dtype, TN_SHAPE(n)), *z = whole(TN_F32, TN_SHAPE(m, n));
            tn_tensor *weights[] = {plain, tn_pack(s, plain), tn_quantize(s, plain, TN_Q4_0)};
            for (size_t j = 0; j < LENGTH(weights); j++) {
                tn_tensor *y = tn_add(s, tn_linear(s, tn_astype(s, x, TN_F32), weights[j], NULL), bias);
                tn_tensor *expected = tn_eval(s, "maximum(y, 0) * 3 + z", TN_LIST(s, {"y", y}, {"z", z}));
                assert_same(linear_then(x, weights[j], bias, "maximum(y, 0) * 3 + z",
                                        j ? z : laid_out(z, TRANSPOSED)),
                            tn_astype(s, expected, tn_result_type(dtype, tn_dtype_of(weights[j]))));
            }
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
}

TEST(operands_broadcast_over_any_leading_axes) {
    tn_tensor *w = whole(TN_F32, TN_SHAPE(5, 4));
    tn_tensor *operands[] = {tn_float(s, 2), whole(TN_I32, TN_SHAPE(5)), whole(TN_F32, TN_SHAPE(2, 3, 1)),
                             whole(TN_F16, TN_SHAPE(3, 5)), whole(TN_F32, TN_SHAPE(2, 1, 5))};
    for (layout how = CONTIGUOUS; how < LAYOUT_COUNT; how++)
        for (size_t i = 0; i < LENGTH(operands); i++) {
            tn_tensor *x = laid_out(whole(TN_F32, TN_SHAPE(2, 3, 4)), how), *y = tn_linear(s, x, w, NULL);
            assert_same(linear_then(x, w, NULL, "y * z", operands[i]), tn_multiply(s, y, operands[i]));
            assert_same(linear_then(x, w, NULL, "z", operands[i]), tn_full_like(s, y, operands[i]));
        }
}

TEST(an_epilogue_that_is_not_element_wise_on_the_product_is_refused) {
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(2, 3)), *w = tn_ones(s, TN_F32, TN_SHAPE(4, 3));
    assert_fails(linear_then(x, w, NULL, "sum(y)", NULL), TN_ERR_ARGUMENT, "element-wise");
    assert_fails(linear_then(x, w, NULL, "y + r", NULL), TN_ERR_INDEX, "'r'");
    assert_fails(linear_then(x, w, NULL, "y + z", tn_ones(s, TN_F32, TN_SHAPE(3, 1, 1))), TN_ERR_SHAPE,
                 "widen");
    assert_fails(linear_then(x, w, NULL, "y + z", tn_pack(s, w)), TN_ERR_ARGUMENT, "tn_dequantize");
    assert_fails(linear_then(x, w, NULL, "2 ** i32(-y)", NULL), TN_ERR_ARGUMENT, "negative power");
}

RUN_TESTS(CASE(a_16_bit_result_is_rounded_once_after_the_bias),
          CASE(every_method_and_cut_finishes_each_result_once),
          CASE(operands_broadcast_over_any_leading_axes),
          CASE(an_epilogue_that_is_not_element_wise_on_the_product_is_refused))
