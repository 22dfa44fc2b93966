/* Plain operands skip the fusion, and a few contiguous ones the strided loop. Results and errors are the
 * same. */
#include "backend/operations.h"
#include "support/testing.h"

#define APPLY_1(name) tn_##name(s, a)
#define APPLY_2(name) tn_##name(s, a, b)
#define APPLY(name, operands, takes, gives) \
    case OP_##name: return APPLY_##operands(name);

static tn_tensor *apply(operation op, tn_tensor *a, tn_tensor *b) {
    switch (op) {
        ELEMENTWISE_OPERATIONS(APPLY)
    default: return NULL;
    }
}

TEST(contiguous_and_stepped_operands_agree) {
    for (operation op = 0; op < OP_nextafter_f16; op++)
        for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
            double low = tn_dtype_kind(dtype) == TN_KIND_UNSIGNED ? 0 : -3;
            tn_tensor *a = random_tensor(dtype, TN_SHAPE(3, 7), low, 3),
                      *b = random_tensor(dtype, TN_SHAPE(3, 7), low, 3);
            tn_tensor *expected =
                apply(op, laid_out(a, STEPPED), tn_expand_dims(s, laid_out(b, STEPPED), TN_AXES(0)));
            if (expected) expected = tn_reshape(s, expected, TN_SHAPE(3, 7));
            tn_status status = tn_error(s);
            tn_error_clear(s);
            if (expected)
                assert_same(apply(op, a, b), expected);
            else
                assert_fails(apply(op, a, b), status, "");
        }
}

TEST(equal_counts_are_not_taken_for_equal_shapes) {
    tn_tensor *row = VECTOR(TN_I32, 1, 2);
    assert_tensor(tn_add(s, row, tn_expand_dims(s, row, TN_AXES(1))), TN_I32, TN_SHAPE(2, 2),
                  VALUES(2, 3, 3, 4));
}

RUN_TESTS(CASE(contiguous_and_stepped_operands_agree), CASE(equal_counts_are_not_taken_for_equal_shapes))
