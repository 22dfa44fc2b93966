/* Indexing by NumPy's rules, for reading and for writing. */
#include "support/testing.h"

/* Each element of this is its own row-major place. */
static tn_tensor *counting(tn_ints shape) {
    return tn_reshape(s, tn_arange(s, TN_I32, 0, tn_shape_count(s, shape), 1), shape);
}

#define BY(...) TN_BY(VECTOR(TN_I64, __VA_ARGS__))

TEST(places_ranges_and_new_axes_give_a_view) {
    tn_tensor *x = counting(TN_SHAPE(2, 3, 4));
    tn_tensor *view = tn_index(s, x, TN_INDEX(TN_AT(-1), TN_NEW_AXIS, TN_ELLIPSIS, TN_RANGE(-1, TN_END, -2)));
    assert_tensor(view, TN_I32, TN_SHAPE(1, 3, 2), VALUES(15, 13, 19, 17, 23, 21));
    tn_assign(s, view, tn_int(s, -1));
    assert_tensor(tn_index(s, x, TN_INDEX(TN_AT(1), TN_AT(2))), TN_I32, TN_SHAPE(4), VALUES(20, -1, 22, -1));
    assert_same(tn_index(s, x, (tn_index_items){NULL, 0}), x);
    assert_tensor(tn_index(s, tn_int(s, 5), TN_INDEX(TN_ELLIPSIS, TN_NEW_AXIS)), TN_I64, TN_SHAPE(1),
                  VALUES(5));
}

TEST(arrays_stay_in_place_only_when_side_by_side) {
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        tn_tensor *x = laid_out(counting(TN_SHAPE(2, 3, 4)), how);
        assert_tensor(tn_index(s, x, TN_INDEX(TN_WHOLE, BY(0, 2, 1), BY(-1))), TN_I32, TN_SHAPE(2, 3),
                      VALUES(3, 11, 7, 15, 23, 19));
        assert_tensor(tn_index(s, x, TN_INDEX(BY(1, 0), TN_WHOLE, BY(0, 3))), TN_I32, TN_SHAPE(2, 3),
                      VALUES(12, 16, 20, 3, 7, 11));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_AT(1), TN_WHOLE, BY(0, 3))), TN_I32, TN_SHAPE(2, 3),
                      VALUES(12, 16, 20, 15, 19, 23));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_WHOLE, BY(1), TN_ELLIPSIS, BY(2))), TN_I32, TN_SHAPE(1, 2),
                      VALUES(6, 18));
        tn_tensor *column = tensor_of(TN_U8, TN_SHAPE(2, 1), VALUES(2, 0));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_AT(0), TN_BY(column), BY(1, 2))), TN_I32, TN_SHAPE(2, 2),
                      VALUES(9, 10, 1, 2));
    }
}

TEST(a_mask_stands_for_all_its_axes) {
    tn_tensor *mask = tensor_of(TN_BOOL, TN_SHAPE(2, 2), VALUES(0, 1, 1, 0));
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        tn_tensor *x = laid_out(counting(TN_SHAPE(2, 2, 2)), how);
        assert_tensor(tn_index(s, x, TN_INDEX(TN_BY(mask))), TN_I32, TN_SHAPE(2, 2), VALUES(2, 3, 4, 5));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_ELLIPSIS, TN_BY(mask))), TN_I32, TN_SHAPE(2, 2),
                      VALUES(1, 2, 5, 6));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_BY(mask), BY(1, 0))), TN_I32, TN_SHAPE(2), VALUES(3, 4));
        assert_tensor(tn_index(s, x, TN_INDEX(TN_BY(tn_bool(s, false)))), TN_I32, TN_SHAPE(0, 2, 2, 2),
                      NO_VALUES);
        assert_tensor(tn_index(s, x, TN_INDEX(TN_AT(1), TN_AT(1), TN_BY(tn_bool(s, true)))), TN_I32,
                      TN_SHAPE(1, 2), VALUES(6, 7));
    }
}

TEST(writes_broadcast_and_the_last_one_stays) {
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        tn_tensor *x = laid_out(tn_zeros(s, TN_F16, TN_SHAPE(3, 2)), how);
        tn_index_assign(s, x, TN_INDEX(BY(2, 0, 2)), tensor_of(TN_I8, TN_SHAPE(1, 3, 1), VALUES(1, 2, 3)));
        assert_tensor(x, TN_F16, TN_SHAPE(3, 2), VALUES(2, 2, 0, 0, 3, 3));
        tn_index_assign(s, x, TN_INDEX(TN_BY(tn_less(s, x, tn_int(s, 3)))), tn_float(s, -0.0));
        tn_index_assign(s, x, TN_INDEX(TN_RANGE(1, TN_END, 1), TN_AT(1)), VECTOR(TN_F64, 8, 9));
        assert_tensor(x, TN_F16, TN_SHAPE(3, 2), VALUES(-0.0, -0.0, -0.0, 8, 3, 9));
    }
}

TEST(a_write_reads_its_source_and_indices_first) {
    tn_tensor *x = VECTOR(TN_I64, 1, 2, 3, 0);
    tn_index_assign(s, x, TN_INDEX(TN_BY(x)), x);
    assert_tensor(x, TN_I64, TN_SHAPE(4), VALUES(0, 1, 2, 3));
}

TEST(a_failed_write_changes_nothing) {
    tn_tensor *x = VECTOR(TN_U8, 1, 2, 3), *nine = tn_int(s, 9);
    assert_fails(tn_index_assign(s, x, TN_INDEX(BY(0, 3)), nine), TN_ERR_INDEX, "index 3 is out of range");
    assert_fails(tn_index_assign(s, x, TN_INDEX(BY(0, 1)), x), TN_ERR_SHAPE, "do not broadcast");
    assert_fails(tn_index_assign(s, x, TN_INDEX(BY(0)), tn_float(s, 0.5)), TN_ERR_DTYPE, "would lose values");
    assert_fails(tn_index_assign(s, x, TN_INDEX(BY(0)), tn_int(s, 256)), TN_ERR_DTYPE, "256");
    assert_tensor(x, TN_U8, TN_SHAPE(3), VALUES(1, 2, 3));
    assert_fails(tn_index_assign(s, tn_broadcast_to(s, x, TN_SHAPE(2, 3)), TN_INDEX(BY(0)), nine),
                 TN_ERR_READ_ONLY, "broadcast");
    assert_fails(tn_index_assign(s, nine, TN_INDEX(TN_ELLIPSIS), nine), TN_ERR_READ_ONLY, "read-only");
    assert_fails(tn_index_assign(s, tn_variable(s, VECTOR(TN_F32, 1)), TN_INDEX(BY(0)), nine),
                 TN_ERR_ARGUMENT, "recorded");
}

TEST(items_that_do_not_fit_are_named) {
    tn_tensor *x = counting(TN_SHAPE(2, 3));
    assert_fails(tn_index(s, x, TN_INDEX(TN_AT(0), TN_AT(0), TN_AT(0))), TN_ERR_INDEX, "too many indices: 3");
    assert_fails(tn_index(s, x, TN_INDEX(TN_ELLIPSIS, TN_ELLIPSIS)), TN_ERR_INDEX, "more than one ellipsis");
    assert_fails(tn_index(s, x, TN_INDEX(TN_AT(-3))), TN_ERR_INDEX, "index -3");
    assert_fails(tn_index(s, x, TN_INDEX(BY(0, 1), BY(0, 1, 2))), TN_ERR_INDEX, "do not broadcast");
    assert_fails(tn_index(s, x, TN_INDEX(TN_BY(VECTOR(TN_BOOL, 1, 0, 1)))), TN_ERR_INDEX, "does not match");
    assert_fails(tn_index(s, x, TN_INDEX(TN_BY(VECTOR(TN_F32, 1)))), TN_ERR_DTYPE, "must be integers");
    assert_fails(tn_index(s, x, TN_INDEX(BY(0), TN_RANGE(0, 1, 0))), TN_ERR_ARGUMENT, "step is 0");
    assert_fails(tn_index(s, x, TN_INDEX(TN_BY(NULL))), TN_ERR_ARGUMENT, "the tensor of item 0 is NULL");
    assert_fails(tn_index(s, x, TN_INDEX({0})), TN_ERR_ARGUMENT, "no known kind");
    assert_fails(tn_index(s, x, ((tn_index_items){NULL, 1})), TN_ERR_ARGUMENT, "items is NULL");
    tn_index_item many[2 * TN_MAX_RANK];
    for (size_t i = 0; i < LENGTH(many); i++)
        many[i] = TN_BY(tn_bool(s, true));
    assert_fails(tn_index(s, x, ((tn_index_items){many, LENGTH(many)})), TN_ERR_LIMIT, "limit of 32");
}

TEST(repeated_indices_add_up_in_the_gradient) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 4, 5, 6));
    tn_tensor *weighted = tn_multiply(s, tn_index(s, x, TN_INDEX(BY(2, 0, 2))), VECTOR(TN_F32, 1, 10, 100));
    tn_list *grads = tn_grad(s, tn_sum(s, weighted, TN_ALL_AXES, TN_DROP_AXES), TN_LIST(s, {"x", x}), NULL);
    assert_tensor(tn_list_at(s, grads, 0), TN_F32, TN_SHAPE(3), VALUES(10, 0, 101));
}

TEST(overwritten_indices_stop_the_gradient) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 4, 5)), *indices = VECTOR(TN_I64, 1);
    tn_tensor *picked = tn_take(s, x, indices, 0);
    tn_assign(s, indices, tn_int(s, 0));
    assert_fails(tn_grad(s, picked, TN_LIST(s, {"x", x}), NULL), TN_ERR_ARGUMENT, "written to since");
}

RUN_TESTS(CASE(places_ranges_and_new_axes_give_a_view), CASE(arrays_stay_in_place_only_when_side_by_side),
          CASE(a_mask_stands_for_all_its_axes), CASE(writes_broadcast_and_the_last_one_stays),
          CASE(a_write_reads_its_source_and_indices_first), CASE(a_failed_write_changes_nothing),
          CASE(items_that_do_not_fit_are_named), CASE(repeated_indices_add_up_in_the_gradient),
          CASE(overwritten_indices_stop_the_gradient))
