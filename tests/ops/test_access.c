/* Reading elements out, unsharing and assigning. */
#include "support/references.h"

TEST(read_gives_row_major_order_from_any_layout_to_any_address) {
    FOR_EACH_DTYPE(dtype) {
        tn_tensor *x = random_tensor(dtype, TN_SHAPE(3, 5, 7), 0, 100);
        for (layout how = 0; how < LAYOUT_COUNT; how++) {
            char *out = (char *)test_memory(tn_bytes(x) + LAYOUT_COUNT, 1) + how;
            assert_int_equal(tn_read(s, laid_out(x, how), dtype, out, tn_bytes(x) + 1), TN_OK);
            assert_memory_equal(out, tn_data(s, x, dtype), tn_bytes(x));
            assert_int_equal(out[tn_bytes(x)], 0);
        }
    }
}

TEST(padded_rows_are_not_read_flat) {
    uint16_t buffer[64], out[6];
    for (int i = 0; i < 64; i++)
        buffer[i] = (uint16_t)i;
    tn_tensor *t = tn_wrap(s, TN_F16, TN_SHAPE(2, 3), buffer, sizeof buffer,
                           TN_OPTIONS(tn_wrap_options, .strides = TN_INTS(32, 1)));
    tn_read_bytes(s, t, out, sizeof out);
    assert_memory_equal(out, ((uint16_t[]){0, 1, 2, 32, 33, 34}), sizeof out);
}

TEST(read_and_data_refuse_what_they_cannot_give) {
    float out[3];
    tn_tensor *x = VECTOR(TN_F32, 1, 2, 3);
    assert_fails(tn_read(s, x, TN_I32, out, sizeof out), TN_ERR_DTYPE, "read: asked for i32 from f32[3]");
    assert_fails(tn_read(s, x, TN_F32, out, 11), TN_ERR_SHAPE, "needs 12 bytes, got 11");
    assert_fails(tn_read(s, x, TN_F32, NULL, 12), TN_ERR_ARGUMENT, "out is NULL");
    assert_fails(tn_read(s, NULL, TN_F32, out, 12), TN_ERR_ARGUMENT, "t is NULL");
    assert_int_equal(tn_read(s, tn_slice(s, x, 0, 0, 0, 1), TN_F32, NULL, 0), TN_OK);
    assert_fails(tn_data(s, x, TN_F64), TN_ERR_DTYPE, "asked for f64");
    assert_fails(tn_data(s, tn_flip(s, x, TN_ALL_AXES), TN_F32), TN_ERR_ARGUMENT,
                 "strides [-1] is not contiguous");
    assert_fails(tn_data_mut(s, tn_broadcast_to(s, x, TN_SHAPE(2, 3)), TN_F32), TN_ERR_READ_ONLY,
                 "broadcast");
    assert_fails(tn_data_mut(s, tn_float(s, 1), TN_F32), TN_ERR_READ_ONLY, "read-only");
}

TEST(an_item_is_the_one_element) {
    assert_true(tn_item_float(s, tensor_of(TN_BF16, TN_SHAPE(1, 1), VALUES(-2.5))) == -2.5);
    assert_int_equal(tn_item_int(s, VECTOR(TN_I64, INT64_MIN)), INT64_MIN);
    assert_int_equal(tn_item_int(s, VECTOR(TN_I8, -3)), -3);
    assert_fails(tn_item_int(s, VECTOR(TN_U64, 0x1p63L)), TN_ERR_DTYPE, "9223372036854775808 does not fit");
    assert_fails(tn_item_int(s, tn_uint(s, UINT64_MAX)), TN_ERR_DTYPE, "does not fit");
    assert_fails(tn_item_int(s, VECTOR(TN_F32, 1)), TN_ERR_DTYPE, "item_float");
    assert_fails(tn_item_float(s, VECTOR(TN_F32, 1, 2)), TN_ERR_SHAPE, "exactly one element, got f32[2]");
}

TEST(unshare_keeps_a_tensor_that_nothing_else_sees) {
    tn_tensor *t = tn_ones(s, TN_F32, TN_SHAPE(4)), *before = t;
    assert_int_equal(tn_unshare(s, &t), TN_OK);
    assert_ptr_equal(t, before);
    assert_fails(tn_unshare(s, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_unshare(s, &(tn_tensor *){NULL}), TN_ERR_ARGUMENT, "*t is NULL");
}

/* `witness` sees the memory of `t`, and both hold two ones. */
static void check_unshare_copies(tn_tensor *t, tn_tensor *witness) {
    tn_unshare(s, &t);
    assert_same(t, VECTOR(TN_F32, 1, 1));
    assert_true(tn_is_contiguous(t) && !tn_is_recorded(t));
    tn_assign(s, t, tn_int(s, 9));
    assert_same(witness, VECTOR(TN_F32, 1, 1));
}

TEST(unshare_copies_whatever_another_could_see) {
    static float data[] = {1, 1};
    tn_tensor *t = tn_ones(s, TN_F32, TN_SHAPE(2)),
              *outside = tn_borrow(s, TN_F32, TN_SHAPE(2), data, sizeof data);
    check_unshare_copies(tn_reshape(s, t, TN_SHAPE(2)), t);
    check_unshare_copies(tn_flip(s, t, TN_ALL_AXES), t);
    tn_set_recording(s, false);
    check_unshare_copies(tn_variable(s, t), t);
    tn_set_recording(s, true);
    check_unshare_copies(tn_contiguous(s, t), t);
    check_unshare_copies(tn_wrap(s, TN_F32, TN_SHAPE(2), data, sizeof data, NULL), outside);
    check_unshare_copies(tn_borrow(s, TN_F32, TN_SHAPE(2), data, sizeof data), outside);

    tn_scope *other = tn_scope_new(NULL);
    tn_tensor *theirs = tn_ones(other, TN_F32, TN_SHAPE(2));
    check_unshare_copies(theirs, theirs);
    tn_scope_free(other);

    TN_LIST(s, {"listed", t});
    check_unshare_copies(t, t);
}

TEST(an_unshared_copy_stays_on_the_same_side_of_a_mark) {
    tn_tensor *t = VECTOR(TN_F32, 1, 2);
    tn_mark mark = tn_scope_mark(s);
    tn_unshare(s, &t);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    assert_same(t, VECTOR(TN_F32, 1, 2));
}

TEST(assign_broadcasts_and_casts_within_a_kind_or_upwards) {
    tn_tensor *x = tn_zeros(s, TN_F16, TN_SHAPE(2, 2));
    tn_assign(s, x, VECTOR(TN_I64, 1, 2));
    tn_assign(s, tn_select(s, x, 0, 1), tensor_of(TN_F64, TN_SCALAR, VALUES(0.5)));
    assert_tensor(x, TN_F16, TN_SHAPE(2, 2), VALUES(1, 2, 0.5, 0.5));
    assert_fails(tn_assign(s, VECTOR(TN_I32, 1), tn_float(s, 1)), TN_ERR_DTYPE, "astype");
    assert_fails(tn_assign(s, VECTOR(TN_F16, 1, 2), x), TN_ERR_SHAPE,
                 "f16[2, 2] does not broadcast to f16[2]");
    assert_fails(tn_assign(s, x, NULL), TN_ERR_ARGUMENT, "source is NULL");
    tn_tensor *borrowed = tn_borrow(s, TN_F16, TN_SHAPE(2, 2), tn_data(s, x, TN_F16), 8);
    assert_fails(tn_assign(s, tn_matrix_transpose(s, borrowed), x), TN_ERR_READ_ONLY, "unshare");
}

TEST(a_write_does_not_read_what_it_has_overwritten) {
    tn_tensor *x = tensor_of(TN_I32, TN_SHAPE(2, 2), VALUES(1, 2, 30, 4));
    tn_assign(s, x, tn_add(s, x, tn_matrix_transpose(s, x)));
    assert_tensor(x, TN_I32, TN_SHAPE(2, 2), VALUES(2, 32, 32, 8));

    /* Two wraps of one buffer share no storage, and their elements differ in size. */
    enum { COUNT = 5000 };
    tn_tensor *wide = random_tensor(TN_I32, TN_SHAPE(COUNT), -1e9, 1e9);
    tn_tensor *narrow = tn_borrow(s, TN_I8, TN_SHAPE(COUNT), tn_data(s, wide, TN_I32), COUNT);
    numbers expected = {values_of(narrow), COUNT};
    tn_assign(s, wide, narrow);
    assert_tensor(wide, TN_I32, TN_SHAPE(COUNT), expected);
}

static tn_tensor *random_window(tn_tensor *x, int64_t side) {
    for (int axis = 0; axis < 2; axis++) {
        int64_t start = random_below(3);
        x = tn_slice(s, x, axis, start, start + side, 1);
        if (!random_below(4)) x = tn_flip(s, x, TN_AXES(axis));
    }
    return random_below(3) ? x : tn_matrix_transpose(s, x);
}

TEST(assign_is_right_for_random_overlapping_windows) {
    tn_mark mark = tn_scope_mark(s);
    for (int turn = 0; turn < 200; turn++) {
        int64_t side = 1 + random_below(turn % 10 ? 20 : 150);
        tn_tensor *x = random_tensor(turn % 2 ? TN_U8 : TN_F32, TN_SHAPE(side + 2, side + 2), 0, 250);
        tn_tensor *target = random_window(x, side), *source = random_window(x, side);
        if (turn % 5 == 0) source = tn_select(s, source, 0, 0);
        numbers expected = {values_of(tn_broadcast_to(s, source, tn_shape(target))),
                            (size_t)tn_count(target)};
        tn_assign(s, target, source);
        assert_tensor(target, tn_dtype_of(x), tn_shape(target), expected);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

RUN_TESTS(CASE(read_gives_row_major_order_from_any_layout_to_any_address),
          CASE(padded_rows_are_not_read_flat), CASE(read_and_data_refuse_what_they_cannot_give),
          CASE(an_item_is_the_one_element), CASE(unshare_keeps_a_tensor_that_nothing_else_sees),
          CASE(unshare_copies_whatever_another_could_see),
          CASE(an_unshared_copy_stays_on_the_same_side_of_a_mark),
          CASE(assign_broadcasts_and_casts_within_a_kind_or_upwards),
          CASE(a_write_does_not_read_what_it_has_overwritten),
          CASE(assign_is_right_for_random_overlapping_windows))
