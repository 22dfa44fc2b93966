/* The edges of running results, differences and softmax, and what they refuse. */
#include "support/testing.h"

static tn_tensor *gradient_of_sum(tn_tensor *y, tn_tensor *x) {
    tn_tensor *total = tn_sum(s, y, TN_ALL_AXES, TN_DROP_AXES);
    return tn_list_at(s, tn_grad(s, total, TN_LIST(s, {"x", x}), NULL), 0);
}

TEST(an_empty_slice_can_still_start_with_the_identity) {
    tn_tensor *none = tn_zeros(s, TN_F32, TN_SHAPE(2, 0));
    assert_tensor(tn_cumulative_sum(s, none, 1, true), TN_F32, TN_SHAPE(2, 1), VALUES(0, 0));
    assert_tensor(tn_cumulative_prod(s, none, 1, true), TN_F32, TN_SHAPE(2, 1), VALUES(1, 1));
    assert_tensor(tn_cumulative_sum(s, VECTOR(TN_F32, -0.0), 0, true), TN_F32, TN_SHAPE(2), VALUES(0, -0.0));
}

TEST(the_gradient_of_a_running_product_is_right_at_zeros) {
    /* a + ab + abc + abcd */
    tn_tensor *x =
        tn_variable(s, tensor_of(TN_F32, TN_SHAPE(3, 4), VALUES(2, 0, 3, 4, 0, 5, 0, 7, 2, 3, 4, 0)));
    assert_tensor_near(gradient_of_sum(tn_cumulative_prod(s, x, 1, false), x), TN_F32, TN_SHAPE(3, 4),
                       VALUES(1, 32, 0, 0, 6, 0, 0, 0, 16, 10, 6, 24), 1e-7, 0);
}

TEST(diff_repeats_until_the_axis_is_empty) {
    tn_tensor *x = VECTOR(TN_U8, 1, 4, 9, 8);
    assert_same(tn_diff(s, x, 0, 0), x);
    assert_tensor(tn_diff(s, x, 0, 1), TN_U8, TN_SHAPE(3), VALUES(3, 5, 255));
    assert_tensor(tn_diff(s, x, -1, 3), TN_U8, TN_SHAPE(1), VALUES(248));
    assert_tensor(tn_diff(s, x, 0, INT64_MAX), TN_U8, TN_SHAPE(0), NO_VALUES);
    assert_tensor(tn_diff(s, VECTOR(TN_BOOL, 1, 1, 0), 0, 1), TN_BOOL, TN_SHAPE(2), VALUES(0, 1));
}

TEST(a_masked_element_gets_no_gradient) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 1000, -INFINITY, 1000));
    assert_tensor_near(gradient_of_sum(tn_logsumexp(s, x, TN_ALL_AXES, TN_DROP_AXES), x), TN_F32, TN_SHAPE(3),
                       VALUES(0.5, 0, 0.5), 1e-7, 0);
    assert_tensor_near(gradient_of_sum(tn_select(s, tn_softmax(s, x, 0), 0, 0), x), TN_F32, TN_SHAPE(3),
                       VALUES(0.25, 0, -0.25), 1e-7, 0);
}

TEST(bad_arguments_are_named) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *vast = tn_broadcast_to(s, tn_bool(s, true), TN_SHAPE(PTRDIFF_MAX));
    assert_fails(tn_cumulative_sum(s, x, 1, false), TN_ERR_SHAPE, "cumulative_sum: axis 1");
    assert_fails(tn_cumulative_sum(s, vast, 0, true), TN_ERR_LIMIT, "cumulative_sum");
    assert_fails(tn_cumulative_prod(s, NULL, 0, false), TN_ERR_ARGUMENT, "x is NULL");
    assert_fails(tn_diff(s, x, 0, -1), TN_ERR_ARGUMENT, "n is -1");
    assert_fails(tn_diff(s, x, -2, 1), TN_ERR_SHAPE, "diff: axis -2");
    assert_fails(tn_softmax(s, tn_float(s, 1), 0), TN_ERR_SHAPE, "softmax: axis 0");
    assert_fails(tn_log_softmax(s, NULL, 0), TN_ERR_ARGUMENT, "log_softmax: x is NULL");
    assert_fails(tn_logsumexp(s, x, TN_AXES(0, 0), TN_DROP_AXES), TN_ERR_SHAPE, "logsumexp");
}

RUN_TESTS(CASE(an_empty_slice_can_still_start_with_the_identity),
          CASE(the_gradient_of_a_running_product_is_right_at_zeros),
          CASE(diff_repeats_until_the_axis_is_empty), CASE(a_masked_element_gets_no_gradient),
          CASE(bad_arguments_are_named))
