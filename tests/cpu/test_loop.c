/* The strided loop: copies, selection and arithmetic over every layout, against plain loops. */
#include "support/references.h"

#include <string.h>

static const tn_dtype ONE_OF_EACH_SIZE[] = {TN_U8, TN_I16, TN_F32, TN_F64};
static tn_tensor *(*const ARITHMETIC[])(tn_scope *, tn_tensor *, tn_tensor *) = {tn_add, tn_subtract,
                                                                                 tn_multiply, tn_divide};

static number *spread_over(tn_tensor *t, tn_ints shape) {
    return values_of(tn_broadcast_to(s, t, shape));
}

/* One of `a` and `b` has the whole shape. */
static void check_subtract_and_where(tn_tensor *condition, tn_tensor *a, tn_tensor *b, tn_ints shape) {
    size_t count = (size_t)tn_shape_count(s, shape);
    tn_dtype dtype = tn_result_type(tn_dtype_of(a), tn_dtype_of(b));
    number *first = spread_over(a, shape), *second = spread_over(b, shape),
           *chosen = spread_over(condition, shape);
    for (size_t i = 0; i < count; i++) {
        number x = rounded_to(dtype, first[i]), y = rounded_to(dtype, second[i]);
        chosen[i] = chosen[i] != 0 ? x : y;
        first[i] = rounded_to(dtype, x - y);
    }
    assert_tensor(tn_where(s, condition, a, b), dtype, shape, ((numbers){chosen, count}));
    if (dtype != TN_BOOL) assert_tensor(tn_subtract(s, a, b), dtype, shape, ((numbers){first, count}));
}

static void check_copy_and_assign(tn_tensor *target, tn_tensor *source) {
    assert_same(tn_copy(s, source), source);
    numbers expected = {spread_over(source, tn_shape(target)), (size_t)tn_count(target)};
    tn_assign(s, target, source);
    assert_tensor(target, tn_dtype_of(target), tn_shape(target), expected);
}

static void check_every_layout(tn_dtype dtype, tn_ints shape) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *a = random_tensor(dtype, shape, 0, 100), *b = random_tensor(dtype, shape, 0, 100);
    tn_tensor *condition = random_tensor(TN_BOOL, shape, 0, 2);
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        tn_tensor *view = laid_out(a, how);
        check_subtract_and_where(how % 2 ? laid_out(condition, how) : condition, view, b, shape);
        check_copy_and_assign(laid_out(b, (layout)random_below(LAYOUT_COUNT)), view);
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(lengths_around_the_vector_width_work_in_every_dtype) {
    static const int64_t lengths[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65};
    FOR_EACH_DTYPE(dtype) {
        for (size_t i = 0; i < LENGTH(lengths); i++)
            check_every_layout(dtype, TN_SHAPE(lengths[i]));
    }
}

TEST(lengths_around_a_tile_and_a_chunk_work) {
    for (int64_t beside = -1; beside <= 1; beside++) {
        for (size_t i = 0; i < LENGTH(ONE_OF_EACH_SIZE); i++)
            check_every_layout(ONE_OF_EACH_SIZE[i],
                               TN_SHAPE(2048 / (int64_t)tn_dtype_size(ONE_OF_EACH_SIZE[i]) + beside));
        check_every_layout(TN_F32, TN_SHAPE(16384 + beside));
    }
}

TEST(matrices_around_the_transposed_block_and_with_a_short_axis_work) {
    static const int64_t sides[][2] = {{2, 2},    {4, 5},   {16, 16}, {17, 15}, {63, 65}, {64, 64},
                                       {130, 33}, {700, 3}, {3, 700}, {300, 7}, {2, 2100}};
    for (size_t i = 0; i < LENGTH(ONE_OF_EACH_SIZE); i++)
        for (size_t k = 0; k < LENGTH(sides); k++)
            check_every_layout(ONE_OF_EACH_SIZE[i], (tn_ints){sides[k], 2});
}

TEST(rank_0_rank_32_and_empty_tensors_work) {
    int64_t deep[TN_MAX_RANK];
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        deep[axis] = axis % 4 == 3 ? 2 : 1;
    FOR_EACH_DTYPE(dtype) {
        check_every_layout(dtype, TN_SCALAR);
        check_every_layout(dtype, TN_SHAPE(2, 0, 3));
        tn_ints shape = {deep, TN_MAX_RANK};
        tn_tensor *a = random_tensor(dtype, shape, 0, 100),
                  *b = laid_out(random_tensor(dtype, shape, 0, 9), TRANSPOSED);
        check_subtract_and_where(random_tensor(TN_BOOL, TN_SHAPE(2), 0, 2), a, b, shape);
        check_copy_and_assign(b, laid_out(a, REVERSED));
    }
}

/* A view that broadcasts to `shape`. */
static tn_tensor *random_operand(tn_dtype dtype, tn_ints shape, double high) {
    int64_t sizes[TN_MAX_RANK];
    size_t dropped = random_below(4) ? 0 : (size_t)random_below((int64_t)shape.count + 1);
    for (size_t axis = dropped; axis < shape.count; axis++)
        sizes[axis - dropped] = random_below(4) ? shape.values[axis] : 1;
    return random_view(dtype, (tn_ints){sizes, shape.count - dropped}, 0, high);
}

TEST(random_views_of_mixed_dtypes_broadcast_together) {
    static const int64_t choices[] = {1, 2, 2, 3, 3, 5, 8, 17, 33, 70, 300};
    tn_mark mark = tn_scope_mark(s);
    for (int turn = 0; turn < 400; turn++) {
        int64_t sizes[5], count = 1;
        tn_ints shape = {sizes, 1 + (size_t)random_below(LENGTH(sizes))};
        for (size_t axis = 0; axis < shape.count; axis++) {
            int64_t size = choices[random_below(LENGTH(choices))];
            count *= sizes[axis] = count * size > 2500 ? 1 : size;
        }
        tn_dtype first = (tn_dtype)(1 + random_below(TN_F64)), second = (tn_dtype)(1 + random_below(TN_F64));
        if (!tn_result_type(first, second) || turn % 2) second = first;
        tn_tensor *whole = random_view(first, shape, 0, 100), *part = random_operand(second, shape, 100);
        check_subtract_and_where(random_operand(TN_BOOL, shape, 2), turn % 3 ? whole : part,
                                 turn % 3 ? part : whole, shape);
        if (first == second) check_copy_and_assign(whole, part);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static void check_broadcast(tn_dtype dtype, tn_ints shape, tn_ints other, layout how) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *whole = laid_out(random_tensor(dtype, shape, 0, 100), how),
              *part = random_tensor(dtype, other, 0, 100);
    check_subtract_and_where(random_tensor(TN_BOOL, other, 0, 2), whole, part, shape);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(long_runs_of_equal_tiles_work_along_every_axis) {
    for (layout how = 0; how < LAYOUT_COUNT; how++) {
        check_broadcast(TN_F64, TN_SHAPE(2100), TN_SCALAR, how);
        check_broadcast(TN_F64, TN_SHAPE(3, 2048), TN_SHAPE(3, 1), how);
        check_broadcast(TN_F64, TN_SHAPE(23, 101), TN_SHAPE(23, 1), how);
        check_broadcast(TN_F16, TN_SHAPE(9, 70), TN_SHAPE(70), how);
        check_broadcast(TN_F32, TN_SHAPE(6, 9, 8), TN_SHAPE(6, 1, 8), how);
    }
}

TEST(arithmetic_with_a_column_is_that_with_its_copies) {
    static const int64_t lengths[] = {63, 64, 65, 79, 16385};
    for (size_t i = 0; i < LENGTH(lengths); i++)
        for (size_t k = 0; k < LENGTH(ARITHMETIC); k++) {
            tn_ints shape = TN_SHAPE(lengths[i] < 100 ? 5 : 1, lengths[i]);
            tn_tensor *x = random_tensor(TN_F32, shape, 1, 9);
            tn_tensor *column = random_tensor(TN_F32, TN_SHAPE(shape.values[0], 1), 1, 9);
            tn_tensor *copies = tn_copy(s, tn_broadcast_to(s, column, shape));
            assert_same(ARITHMETIC[k](s, x, column), ARITHMETIC[k](s, x, copies));
            assert_same(ARITHMETIC[k](s, column, x), ARITHMETIC[k](s, copies, x));
        }
}

TEST(tiny_matrices_broadcast_along_a_long_batch) {
    static const int64_t sides[][3] = {{63, 4, 4},  {64, 4, 4}, {300, 4, 4},
                                       {65, 2, 31}, {65, 8, 8}, {350, 2, 3}};
    for (size_t i = 0; i < LENGTH(sides); i++)
        for (size_t k = 0; k < LENGTH(ONE_OF_EACH_SIZE); k++)
            check_broadcast(ONE_OF_EACH_SIZE[k], (tn_ints){sides[i], 3},
                            TN_SHAPE(sides[i][0], 1, sides[i][2]), (layout)((i + k) % LAYOUT_COUNT));
}

TEST(every_third_element_is_copied) {
    for (int64_t length = 1; length < 110; length += 4) {
        tn_tensor *thirds = tn_slice(s, random_tensor(TN_F32, TN_SHAPE(length), 0, 100), 0, 0, TN_END, 3);
        assert_same(tn_copy(s, thirds), thirds);
    }
}

/* The same operation in f32, rounded once, is the definition. */
TEST(arithmetic_on_16_bit_floats_is_that_of_f32) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_BF16; dtype++)
        for (int64_t length = 1; length < 70; length += 3)
            for (size_t i = 0; i < LENGTH(ARITHMETIC); i++) {
                tn_tensor *a = random_tensor(dtype, TN_SHAPE(length), -400, 400),
                          *wide = tn_astype(s, a, TN_F32);
                tn_tensor *b = random_tensor(dtype, TN_SHAPE(length), -400, 400), *scalar = tn_float(s, -2.5);
                assert_same(ARITHMETIC[i](s, a, b), tn_astype(s, ARITHMETIC[i](s, wide, b), dtype));
                assert_same(ARITHMETIC[i](s, a, scalar), tn_astype(s, ARITHMETIC[i](s, wide, scalar), dtype));
                assert_same(ARITHMETIC[i](s, scalar, a), tn_astype(s, ARITHMETIC[i](s, scalar, wide), dtype));
            }
}

TEST(a_write_through_a_view_touches_nothing_beside_it) {
    for (size_t i = 0; i < LENGTH(ONE_OF_EACH_SIZE); i++) {
        tn_tensor *whole = random_tensor(ONE_OF_EACH_SIZE[i], TN_SHAPE(37, 41), 0, 100);
        tn_tensor *source =
            laid_out(random_tensor(ONE_OF_EACH_SIZE[i], TN_SHAPE(35, 39), 100, 200), TRANSPOSED);
        number *expected = values_of(whole), *written = values_of(source);
        for (int64_t k = 0; k < tn_count(source); k++)
            expected[(k / 39 + 1) * 41 + k % 39 + 1] = written[k];
        tn_assign(s, tn_slice(s, tn_slice(s, whole, 0, 1, -1, 1), 1, 1, -1, 1), source);
        assert_tensor(whole, ONE_OF_EACH_SIZE[i], TN_SHAPE(37, 41),
                      ((numbers){expected, (size_t)tn_count(whole)}));
    }
}

/* An output of this many 4-byte elements is just large enough to be written past the cache. */
enum { ROWS = 1777, COLUMNS = 1779, STREAMED = ROWS * COLUMNS };

/* Fails unless element [row, column] is first + row * down + column * across. */
static void check_ramp(tn_tensor *t, int64_t first, int64_t down, int64_t across) {
    const int32_t *values = tn_data(s, t, TN_I32);
    assert_ok();
    assert_int_equal(tn_count(t), STREAMED);
    for (int64_t row = 0; row < ROWS; row++)
        for (int64_t column = 0; column < COLUMNS; column++)
            if (*values++ != first + row * down + column * across)
                fail_msg("wrong at [%d, %d]", (int)row, (int)column);
}

TEST(streamed_outputs_of_odd_size_and_alignment_are_whole) {
    tn_tensor *flat = tn_empty(s, TN_I32, TN_SHAPE(STREAMED));
    int32_t *values = tn_data_mut(s, flat, TN_I32);
    for (int32_t i = 0; i < STREAMED; i++)
        values[i] = i;
    tn_tensor *x = tn_reshape(s, flat, TN_SHAPE(ROWS, COLUMNS));
    check_ramp(tn_add(s, x, x), 0, 2L * COLUMNS, 2);
    check_ramp(tn_multiply(s, x, tn_int(s, 3)), 0, 3L * COLUMNS, 3);
    check_ramp(tn_subtract(s, x, tn_slice(s, x, 1, 0, 1, 1)), 0, 0, 1);
    check_ramp(tn_subtract(s, x, tn_select(s, x, 0, 0)), 0, COLUMNS, 0);
    check_ramp(tn_copy(s, tn_flip(s, x, TN_ALL_AXES)), STREAMED - 1, -COLUMNS, -1);
    check_ramp(tn_copy(s, tn_matrix_transpose(s, tn_reshape(s, flat, TN_SHAPE(COLUMNS, ROWS)))), 0, 1, ROWS);

    tn_tensor *framed = tn_full(s, TN_I32, TN_SHAPE(STREAMED + 2), tn_int(s, -7));
    tn_tensor *inside = tn_slice(s, framed, 0, 1, -1, 1);
    check_ramp(inside, -7, 0, 0);
    tn_assign(s, inside, flat);
    check_ramp(inside, 0, COLUMNS, 1);
    assert_same(tn_slice(s, framed, 0, 0, TN_END, STREAMED + 1), VECTOR(TN_I32, -7, -7));
}

TEST(selection_and_copies_keep_every_bit) {
    enum { COUNT = 200 };
    FOR_EACH_DTYPE(dtype) {
        size_t size = tn_dtype_size(dtype);
        uint8_t *bytes = test_memory(COUNT, size);
        for (size_t i = 0; i < COUNT * size; i++)
            bytes[i] = random_below(2) ? 0xff : (uint8_t)random_bits(); /* many NaNs, of both sorts */
        tn_tensor *x = tn_borrow(s, dtype, TN_SHAPE(COUNT), bytes, COUNT * size);
        tn_tensor *twin = tn_flip(s, tn_copy(s, tn_flip(s, x, TN_ALL_AXES)), TN_ALL_AXES);
        tn_tensor *chosen = tn_where(s, random_tensor(TN_BOOL, TN_SHAPE(COUNT), 0, 2), x, twin);
        assert_int_equal(memcmp(tn_data(s, chosen, dtype), bytes, COUNT * size), 0);
    }
}

RUN_TESTS(CASE(lengths_around_the_vector_width_work_in_every_dtype),
          CASE(lengths_around_a_tile_and_a_chunk_work),
          CASE(matrices_around_the_transposed_block_and_with_a_short_axis_work),
          CASE(rank_0_rank_32_and_empty_tensors_work), CASE(random_views_of_mixed_dtypes_broadcast_together),
          CASE(long_runs_of_equal_tiles_work_along_every_axis),
          CASE(arithmetic_with_a_column_is_that_with_its_copies),
          CASE(tiny_matrices_broadcast_along_a_long_batch), CASE(every_third_element_is_copied),
          CASE(arithmetic_on_16_bit_floats_is_that_of_f32),
          CASE(a_write_through_a_view_touches_nothing_beside_it),
          CASE(streamed_outputs_of_odd_size_and_alignment_are_whole),
          CASE(selection_and_copies_keep_every_bit))
