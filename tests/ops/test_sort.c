/* The rules of order and of sets, on small examples, and what they refuse. */
#include "support/testing.h"

static tn_tensor *part(tn_list *list, const char *name) {
    return tn_list_get(s, list, name);
}

TEST(argmax_stops_at_nan_and_ties_go_to_the_lowest_index) {
    tn_tensor *x = VECTOR(TN_F32, 2, 9, NAN, 11, NAN);
    assert_tensor(tn_argmax(s, x, 0, TN_DROP_AXES), TN_I64, TN_SCALAR, VALUES(2));
    assert_tensor(tn_argmin(s, x, 0, TN_KEEP_AXES), TN_I64, TN_SHAPE(1), VALUES(2));
    assert_tensor(tn_argmax(s, VECTOR(TN_F64, -1, -0.0, 0, 0), 0, TN_DROP_AXES), TN_I64, TN_SCALAR,
                  VALUES(1));
}

TEST(any_axis_can_be_ordered_and_results_are_contiguous) {
    tn_tensor *x = tensor_of(TN_I32, TN_SHAPE(3, 2), VALUES(5, 1, 7, 1, 6, 0));
    assert_tensor(tn_argmax(s, x, 0, TN_DROP_AXES), TN_I64, TN_SHAPE(2), VALUES(1, 0));
    assert_tensor(tn_sort(s, x, 0, TN_ASCENDING), TN_I32, TN_SHAPE(3, 2), VALUES(5, 0, 6, 1, 7, 1));
    tn_list *top = tn_topk(s, x, 2, -2, TN_LARGEST);
    assert_tensor(part(top, "values"), TN_I32, TN_SHAPE(2, 2), VALUES(7, 1, 6, 1));
    assert_tensor(part(top, "indices"), TN_I64, TN_SHAPE(2, 2), VALUES(1, 0, 2, 1));
    assert_true(tn_is_contiguous(part(top, "values")) && tn_is_contiguous(part(top, "indices")));
}

TEST(sorting_keeps_the_signs_of_zeros_and_puts_nan_last) {
    tn_tensor *x = VECTOR(TN_F16, 0, NAN, -0.0, INFINITY, -1);
    assert_tensor(tn_sort(s, x, 0, TN_ASCENDING), TN_F16, TN_SHAPE(5), VALUES(-1, 0, -0.0, INFINITY, NAN));
    assert_tensor(tn_sort(s, x, 0, TN_DESCENDING), TN_F16, TN_SHAPE(5), VALUES(INFINITY, 0, -0.0, -1, NAN));
}

TEST(empty_operands_give_empty_results) {
    tn_tensor *none = tn_zeros(s, TN_F32, TN_SHAPE(0, 3));
    assert_tensor(tn_argmax(s, none, 1, TN_DROP_AXES), TN_I64, TN_SHAPE(0), NO_VALUES);
    assert_tensor(tn_sort(s, none, 0, TN_ASCENDING), TN_F32, TN_SHAPE(0, 3), NO_VALUES);
    assert_tensor(part(tn_topk(s, none, 2, 1, TN_LARGEST), "values"), TN_F32, TN_SHAPE(0, 2), NO_VALUES);
    assert_tensor(tn_isin(s, VECTOR(TN_F32, 0, 1), none), TN_BOOL, TN_SHAPE(2), VALUES(0, 0));
    assert_tensor(tn_isin(s, none, VECTOR(TN_F32, 0, 1)), TN_BOOL, TN_SHAPE(0, 3), NO_VALUES);
    tn_list *found = tn_unique_all(s, none);
    assert_tensor(part(found, "values"), TN_F32, TN_SHAPE(0), NO_VALUES);
    assert_tensor(part(found, "counts"), TN_I64, TN_SHAPE(0), NO_VALUES);
    assert_tensor(part(found, "inverse_indices"), TN_I64, TN_SHAPE(0, 3), NO_VALUES);
}

TEST(searches_promote_and_take_weak_scalars) {
    tn_tensor *sorted = VECTOR(TN_U8, 1, 3, 3, 200);
    assert_tensor(tn_searchsorted(s, sorted, tn_float(s, 2.5), TN_LEFT), TN_I64, TN_SCALAR, VALUES(1));
    assert_tensor(tn_searchsorted(s, sorted, VECTOR(TN_I8, -56, 3), TN_RIGHT), TN_I64, TN_SHAPE(2),
                  VALUES(0, 3));
    assert_tensor(tn_isin(s, VECTOR(TN_I16, -56, 200, 3, 999), sorted), TN_BOOL, TN_SHAPE(4),
                  VALUES(0, 1, 1, 0));
    assert_tensor(tn_isin(s, VECTOR(TN_F64, 0.1, 0.2), tn_float(s, 0.1)), TN_BOOL, TN_SHAPE(2), VALUES(1, 0));
    assert_tensor(tn_isin(s, tn_int(s, 3), sorted), TN_BOOL, TN_SCALAR, VALUES(1));
    tn_tensor *x = VECTOR(TN_F32, NAN, -0.0, 5);
    assert_tensor(tn_isin(s, x, VECTOR(TN_F32, NAN, 0)), TN_BOOL, TN_SHAPE(3), VALUES(0, 1, 0));
}

TEST(unique_merges_zeros_and_keeps_each_nan) {
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(2, 4), VALUES(3, NAN, -0.0, 3, 0, -1, NAN, 3));
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        tn_list *found = tn_unique_all(s, laid_out(x, how));
        assert_tensor(part(found, "values"), TN_F32, TN_SHAPE(5), VALUES(-1, -0.0, 3, NAN, NAN));
        assert_tensor(part(found, "indices"), TN_I64, TN_SHAPE(5), VALUES(5, 2, 0, 1, 6));
        assert_tensor(part(found, "inverse_indices"), TN_I64, TN_SHAPE(2, 4), VALUES(2, 3, 1, 2, 1, 0, 4, 2));
        assert_tensor(part(found, "counts"), TN_I64, TN_SHAPE(5), VALUES(1, 2, 3, 1, 1));
    }
}

TEST(each_form_of_unique_gives_only_its_parts) {
    tn_list *counted = tn_unique_counts(s, VECTOR(TN_BOOL, 1, 0, 1)),
            *inverted = tn_unique_inverse(s, tn_int(s, 7));
    assert_int_equal(tn_list_count(counted), 2);
    assert_int_equal(tn_list_count(inverted), 2);
    assert_tensor(part(counted, "counts"), TN_I64, TN_SHAPE(2), VALUES(1, 2));
    assert_tensor(part(inverted, "inverse_indices"), TN_I64, TN_SCALAR, VALUES(0));
    assert_tensor(tn_unique_values(s, VECTOR(TN_I8, 4, -4, 4)), TN_I8, TN_SHAPE(2), VALUES(-4, 4));
}

TEST(bad_arguments_are_named) {
    tn_tensor *x = tn_zeros(s, TN_F32, TN_SHAPE(2, 0)), *v = VECTOR(TN_U64, 1, 2);
    assert_fails(tn_argmax(s, x, 1, TN_DROP_AXES), TN_ERR_SHAPE, "argmax: axis 1 of f32[2, 0] is empty");
    assert_fails(tn_argmin(s, x, 2, TN_DROP_AXES), TN_ERR_SHAPE, "axis 2");
    assert_fails(tn_argmin(s, NULL, 0, TN_DROP_AXES), TN_ERR_ARGUMENT, "x is NULL");
    assert_fails(tn_topk(s, v, 3, 0, TN_LARGEST), TN_ERR_ARGUMENT, "k is 3");
    assert_fails(tn_topk(s, v, -1, 0, TN_LARGEST), TN_ERR_ARGUMENT, "k is -1");
    assert_fails(tn_topk(s, v, 1, 0, (tn_extreme)2), TN_ERR_ARGUMENT, "TN_LARGEST");
    assert_fails(tn_sort(s, tn_float(s, 1), 0, TN_ASCENDING), TN_ERR_SHAPE, "sort: axis 0");
    assert_fails(tn_argsort(s, v, 0, (tn_direction)2), TN_ERR_ARGUMENT, "TN_ASCENDING");
    assert_fails(tn_searchsorted(s, x, x, TN_LEFT), TN_ERR_SHAPE, "sorted must have rank 1");
    assert_fails(tn_searchsorted(s, v, v, (tn_side)2), TN_ERR_ARGUMENT, "TN_LEFT");
    assert_fails(tn_isin(s, v, VECTOR(TN_I8, 1)), TN_ERR_DTYPE, "u64");
    assert_fails(tn_unique_all(s, NULL), TN_ERR_ARGUMENT, "unique_all: x is NULL");
}

RUN_TESTS(CASE(argmax_stops_at_nan_and_ties_go_to_the_lowest_index),
          CASE(any_axis_can_be_ordered_and_results_are_contiguous),
          CASE(sorting_keeps_the_signs_of_zeros_and_puts_nan_last), CASE(empty_operands_give_empty_results),
          CASE(searches_promote_and_take_weak_scalars), CASE(unique_merges_zeros_and_keeps_each_nan),
          CASE(each_form_of_unique_gives_only_its_parts), CASE(bad_arguments_are_named))
