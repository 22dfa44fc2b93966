/* Reductions over every dtype and layout, against plain loops. */
#include "support/references.h"

POOL_THREADS(3)

typedef enum { SUM, PROD, MIN, MAX, ALL, ANY, COUNT_NONZERO, MEAN, FOLD_COUNT } fold;

static tn_tensor *(*const FUNCTIONS[])(tn_scope *, tn_tensor *, tn_ints, tn_axes_mode) = {
    tn_sum, tn_prod, tn_min, tn_max, tn_all, tn_any, tn_count_nonzero, tn_mean};
static const number IDENTITIES[] = {0, 1, INFINITY, -INFINITY, 1, 0, 0, 0};

static tn_dtype result_dtype(fold kind, tn_dtype dtype) {
    if (kind == ALL || kind == ANY) return TN_BOOL;
    if (kind == COUNT_NONZERO) return TN_I64;
    if (kind == MIN || kind == MAX || is_float(dtype)) return dtype;
    return kind == MEAN ? TN_F32 : tn_dtype_kind(dtype) == TN_KIND_UNSIGNED ? TN_U64 : TN_I64;
}

static number combined(fold kind, tn_dtype dtype, number total, number x) {
    switch (kind) {
    case PROD:
        return is_float(dtype) ? total * x : (int64_t)((uint64_t)(int64_t)total * (uint64_t)(int64_t)x);
    case MIN: return isnan(x) || x < total ? x : total;
    case MAX: return isnan(x) || x > total ? x : total;
    case ALL: return total != 0 && x != 0;
    case ANY: return total != 0 || x != 0;
    case COUNT_NONZERO: return total + (x != 0);
    default: return total + x;
    }
}

/* Bit `i` of `reduced` stands for axis `i`. The values are such that sums and products are exact in f64. */
static void check_fold(fold kind, tn_tensor *x, uint64_t reduced) {
    tn_ints shape = tn_shape(x);
    int64_t axes[TN_MAX_RANK], kept[TN_MAX_RANK], behind_each = 1;
    size_t axis_count = 0, results = 1;
    for (size_t axis = 0; axis < shape.count; axis++) {
        if (reduced >> axis & 1) axes[axis_count++] = (int64_t)axis, behind_each *= shape.values[axis];
        results *= (size_t)(kept[axis] = reduced >> axis & 1 ? 1 : shape.values[axis]);
    }
    const number *values = values_of(x);
    number *totals = test_memory(results, sizeof *totals);
    for (size_t i = 0; i < results; i++)
        totals[i] = IDENTITIES[kind];
    for (int64_t i = 0; i < (int64_t)results * behind_each; i++) {
        int64_t place = 0, rest = i, stride = 1;
        for (size_t axis = shape.count; axis-- > 0; stride *= kept[axis], rest /= shape.values[axis])
            place += rest % kept[axis] * stride;
        totals[place] = combined(kind, tn_dtype_of(x), totals[place], values[i]);
    }
    tn_dtype dtype = result_dtype(kind, tn_dtype_of(x));
    for (size_t i = 0; i < results; i++)
        totals[i] = rounded_to(dtype, kind == MEAN ? (double)totals[i] / (double)behind_each : totals[i]);
    tn_tensor *result = FUNCTIONS[kind](s, x, (tn_ints){axes, axis_count}, TN_KEEP_AXES);
    if (behind_each == 0 && (kind == MIN || kind == MAX))
        assert_fails(result, TN_ERR_SHAPE, "an empty axis");
    else
        assert_tensor(result, dtype, ((tn_ints){kept, shape.count}), ((numbers){totals, results}));
}

/* Whole numbers for which every element matters to the result, and no order of folding rounds. */
static tn_tensor *operand_for(fold kind, tn_dtype dtype, tn_ints shape) {
    size_t count = (size_t)tn_shape_count(s, shape);
    number *values = test_memory(count, sizeof *values),
           sign = is_float(dtype) || lowest_of(dtype) < 0 ? -1 : 1;
    for (size_t i = 0; i < count; i++) {
        bool rare = random_below((int64_t)count) < 2;
        values[i] = (number)(1 + random_below(120)) * (random_below(2) ? sign : 1);
        if (kind == PROD) values[i] = copysignl(random_below((int64_t)count) < 20 ? 3 : 1, values[i]);
        if ((kind == ALL && rare) || (kind == ANY && !rare) || (kind == COUNT_NONZERO && i % 3))
            values[i] = 0;
        if (dtype == TN_BOOL && kind != ALL && kind != ANY) values[i] = random_below(2);
    }
    return tensor_of(dtype, shape, (numbers){values, count});
}

static void check_every_set_of_axes(fold kind, tn_dtype dtype, tn_ints shape, layout how) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *x = laid_out(operand_for(kind, dtype, shape), how);
    for (uint64_t reduced = tn_count(x) > 100; reduced < 1U << shape.count; reduced++)
        check_fold(kind, x, reduced);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(every_reduction_of_every_dtype_works_around_the_vector_width) {
    static const int64_t lengths[] = {0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 65, 137, 265};
    for (fold kind = 0; kind < FOLD_COUNT; kind++) {
        FOR_EACH_DTYPE(dtype) {
            check_every_set_of_axes(kind, dtype, TN_SCALAR, CONTIGUOUS);
            check_every_set_of_axes(kind, dtype, TN_SHAPE(2, 0, 3), CONTIGUOUS);
            for (size_t i = 0; i < LENGTH(lengths); i++)
                check_every_set_of_axes(kind, dtype, TN_SHAPE(lengths[i]), CONTIGUOUS);
            for (layout how = 0; how < LAYOUT_COUNT; how++)
                check_every_set_of_axes(kind, dtype, TN_SHAPE(5, 35), how);
        }
    }
}

TEST(long_and_lopsided_reductions_work) {
    static const int64_t sides[][2] = {{1, 8193},  {3, 23000}, {23000, 3}, {5, 1025},
                                       {1025, 23}, {257, 25},  {40, 2049}};
    for (size_t i = 0; i < LENGTH(sides); i++) {
        check_every_set_of_axes(SUM, TN_F32, (tn_ints){sides[i], 2}, CONTIGUOUS);
        check_every_set_of_axes(SUM, TN_I16, (tn_ints){sides[i], 2}, (layout)(1 + i % 4));
    }
    check_every_set_of_axes(MAX, TN_F64, TN_SHAPE(150, 3, 2, 30), PADDED);
}

TEST(many_narrow_rows_reduce) {
    static const int64_t sides[][2] = {{255, 2}, {256, 2}, {4200, 2}, {300, 7}, {530, 16}, {257, 17}};
    static const tn_dtype dtypes[] = {TN_F32, TN_BF16, TN_F64, TN_I64, TN_U8};
    for (size_t i = 0; i < LENGTH(sides); i++)
        for (fold kind = SUM; kind <= MAX; kind++) {
            tn_dtype dtype = dtypes[(i + kind) % LENGTH(dtypes)];
            check_fold(kind, operand_for(kind, dtype, (tn_ints){sides[i], 2}), 1);
        }
}

TEST(dot_products_work_around_the_vector_width) {
    static const int64_t lengths[] = {1, 2, 7, 8, 9, 23, 24, 31, 32, 33, 75, 8200};
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++)
        for (size_t i = 0; i < LENGTH(lengths); i++) {
            int64_t length = lengths[i];
            tn_tensor *a = operand_for(SUM, dtype, TN_SHAPE(2, length)),
                      *b = operand_for(SUM, dtype, TN_SHAPE(length));
            number *x = values_of(a), *y = values_of(b), dots[2] = {0}, squares[2] = {0};
            for (int64_t k = 0; k < 2 * length; k++) {
                dots[k / length] += x[k] * y[k % length];
                squares[k / length] += x[k] * x[k];
            }
            for (int row = 0; row < 2; row++) {
                dots[row] = rounded_to(dtype, dots[row]);
                squares[row] = rounded_to(dtype, squares[row]);
            }
            assert_tensor(tn_vecdot(s, a, b, -1), dtype, TN_SHAPE(2), ((numbers){dots, 2}));
            assert_tensor(tn_vecdot(s, a, a, -1), dtype, TN_SHAPE(2), ((numbers){squares, 2}));
        }
}

TEST(random_and_broadcast_views_reduce_over_random_axes) {
    static const int64_t choices[] = {1, 2, 3, 4, 5, 9, 24, 70};
    tn_mark mark = tn_scope_mark(s);
    for (int turn = 0; turn < 400; turn++) {
        int64_t sizes[5], stored[5], count = 1;
        size_t rank = 1 + (size_t)random_below(LENGTH(sizes));
        for (size_t axis = 0; axis < rank; axis++) {
            int64_t size = choices[random_below(LENGTH(choices))];
            count *= sizes[axis] = count * size > 3000 ? 1 : size;
            stored[axis] = random_below(5) ? sizes[axis] : 1;
        }
        /* Floats from 64 up have so few bits after the point that their sums are exact. */
        tn_tensor *x =
            random_view((tn_dtype)(TN_I8 + random_below(TN_F64 - TN_I8)), (tn_ints){stored, rank}, 64, 127);
        check_fold(turn % 2   ? SUM
                   : turn % 4 ? MIN
                              : MAX,
                   tn_broadcast_to(s, x, (tn_ints){sizes, rank}), random_bits());
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(rank_32_reduces) {
    int64_t sizes[TN_MAX_RANK];
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        sizes[axis] = axis % 4 == 3 ? 2 : 1;
    tn_tensor *x = laid_out(operand_for(SUM, TN_F32, (tn_ints){sizes, TN_MAX_RANK}), TRANSPOSED);
    for (int turn = 0; turn < 20; turn++)
        check_fold(SUM, x, turn ? random_bits() : UINT64_MAX);
}

TEST(nan_and_infinity_count_wherever_they_stand) {
    enum { COUNT = 75 };
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        for (int place = 0; place < COUNT; place++) {
            number *values = values_of(operand_for(PROD, dtype, TN_SHAPE(COUNT)));
            values[place] = place % 3 ? NAN : -INFINITY;
            tn_tensor *x = tensor_of(dtype, TN_SHAPE(5, COUNT / 5), (numbers){values, COUNT});
            for (fold kind = SUM; kind <= ALL; kind++)
                check_fold(kind, x, place % 2 ? 1 : 3);
        }
    }
}

TEST(large_bf16_do_not_overflow_on_the_way_to_their_mean) {
    static const int64_t lengths[] = {4, 8, 40, 64, 105, 8200};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        tn_tensor *x = tn_full(s, TN_BF16, TN_SHAPE(5, lengths[i]), tn_float(s, -0x1p127));
        for (uint64_t reduced = 1; reduced < 4; reduced++)
            check_fold(MEAN, x, reduced);
    }
}

TEST(integers_reduce_at_the_ends_of_their_range) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_U64; dtype++) {
        for (fold kind = MIN; kind <= MAX; kind++) {
            check_fold(kind, VECTOR(dtype, lowest_of(dtype)), 1);
            check_fold(kind, VECTOR(dtype, highest_of(dtype)), 1);
            check_fold(kind, VECTOR(dtype, 1, highest_of(dtype), lowest_of(dtype)), 1);
        }
        check_fold(SUM, VECTOR(dtype, highest_of(dtype), 1), 1);
        check_fold(MEAN, VECTOR(dtype, highest_of(dtype), highest_of(dtype)), 1);
    }
}

TEST(results_have_the_same_bits_on_one_thread_as_on_all) {
    tn_scope *alone = one_thread_scope();
    tn_tensor *flat = random_tensor(TN_F64, TN_SHAPE(120000), -1, 1);
    static const int64_t rows[] = {1, 3, 300, 40000};
    for (size_t i = 0; i < LENGTH(rows); i++) {
        tn_tensor *x = tn_reshape(s, flat, TN_SHAPE(rows[i], -1));
        for (int axis = 0; axis < 2; axis++) {
            tn_tensor *together = tn_var(s, x, TN_AXES(axis), 0, TN_DROP_AXES);
            tn_tensor *apart = tn_var(alone, x, TN_AXES(axis), 0, TN_DROP_AXES);
            assert_memory_equal(tn_data(s, together, TN_F64), tn_data(s, apart, TN_F64), tn_bytes(apart));
        }
    }
    tn_tensor *x = tn_astype(s, flat, TN_F32);
    assert_memory_equal(tn_data(s, tn_gelu(s, x), TN_F32), tn_data(s, tn_gelu(alone, x), TN_F32),
                        tn_bytes(x));
    tn_scope_free(alone);
}

RUN_TESTS(CASE(every_reduction_of_every_dtype_works_around_the_vector_width),
          CASE(long_and_lopsided_reductions_work), CASE(many_narrow_rows_reduce),
          CASE(dot_products_work_around_the_vector_width),
          CASE(random_and_broadcast_views_reduce_over_random_axes), CASE(rank_32_reduces),
          CASE(nan_and_infinity_count_wherever_they_stand),
          CASE(large_bf16_do_not_overflow_on_the_way_to_their_mean),
          CASE(integers_reduce_at_the_ends_of_their_range),
          CASE(results_have_the_same_bits_on_one_thread_as_on_all))
