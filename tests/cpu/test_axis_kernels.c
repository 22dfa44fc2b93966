/* Running results and softmax against plain loops, along the middle axis of [outer, length, inner]. */
#include "support/testing.h"

static const int64_t SHAPES[][3] = {{1, 1, 1},    {3, 7, 1}, {2, 8, 1},  {2, 17, 1}, {2, 65, 1},
                                    {1, 2100, 1}, {2, 5, 3}, {2, 3, 16}, {1, 4, 33}, {2, 2, 515},
                                    {300, 60, 1}, {2, 0, 3}, {0, 2, 3}};

static void check_scan(tn_tensor *x, bool product, bool initial) {
    int64_t outer = tn_dim(s, x, 0), length = tn_dim(s, x, 1), inner = tn_dim(s, x, 2);
    tn_kind kind = tn_dtype_kind(tn_dtype_of(x));
    tn_dtype dtype = kind == TN_KIND_FLOAT ? tn_dtype_of(x) : kind == TN_KIND_UNSIGNED ? TN_U64 : TN_I64;
    size_t count = (size_t)(outer * (length + initial) * inner);
    number *values = values_of(x), *expected = test_memory(count, sizeof *expected);
    for (int64_t slice = 0; slice < outer * inner; slice++) {
        int64_t from = slice / inner * length * inner + slice % inner;
        int64_t to = slice / inner * (length + initial) * inner + slice % inner;
        double real = product;
        uint64_t whole = product;
        if (initial) expected[to] = product;
        for (int64_t i = 0; i < length; i++) {
            number next = values[from + i * inner];
            real = product ? real * (double)next : real + (double)next;
            whole = product ? whole * (uint64_t)(int64_t)next : whole + (uint64_t)(int64_t)next;
            expected[to + (i + initial) * inner] =
                rounded_to(dtype, kind == TN_KIND_FLOAT ? real : (number)whole);
        }
    }
    tn_tensor *result = (product ? tn_cumulative_prod : tn_cumulative_sum)(s, x, 1, initial);
    assert_tensor(result, dtype, TN_SHAPE(outer, length + initial, inner), ((numbers){expected, count}));
}

TEST(running_results_match_a_plain_loop_in_every_dtype) {
    tn_mark mark = tn_scope_mark(s);
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        for (size_t i = 0; i < LENGTH(SHAPES); i++) {
            double low = dtype >= TN_U8 && dtype <= TN_U64 ? 1 : -2;
            tn_tensor *x = laid_out(random_tensor(dtype, (tn_ints){SHAPES[i], 3}, low, 4), i % LAYOUT_COUNT);
            check_scan(x, false, random_below(2));
            check_scan(x, true, random_below(2));
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

static void check_softmax(tn_tensor *x, tn_dtype dtype, double tolerance) {
    int64_t outer = tn_dim(s, x, 0), length = tn_dim(s, x, 1), inner = tn_dim(s, x, 2);
    size_t count = (size_t)tn_count(x), slices = (size_t)(outer * inner);
    number *values = values_of(x), *totals = test_memory(slices, sizeof *totals);
    number *shares = test_memory(count, sizeof *shares), *logarithms = test_memory(count, sizeof *logarithms);
    for (int64_t slice = 0; slice < outer * inner; slice++) {
        int64_t first = slice / inner * length * inner + slice % inner, end = first + length * inner;
        for (int64_t i = first; i < end; i += inner)
            totals[slice] += exp((double)values[i]);
        totals[slice] = logl(totals[slice]);
        for (int64_t i = first; i < end; i += inner) {
            logarithms[i] = values[i] - totals[slice];
            shares[i] = exp((double)logarithms[i]);
        }
    }
    double smallest = dtype == TN_F16 ? 0x1p-24 : 0;
    assert_tensor_near(tn_softmax(s, x, 1), dtype, tn_shape(x), ((numbers){shares, count}), tolerance,
                       smallest);
    assert_tensor_near(tn_log_softmax(s, x, -2), dtype, tn_shape(x), ((numbers){logarithms, count}),
                       tolerance, tolerance);
    assert_tensor_near(tn_logsumexp(s, x, TN_AXES(1), TN_DROP_AXES), dtype, TN_SHAPE(outer, inner),
                       ((numbers){totals, slices}), tolerance, tolerance);
}

TEST(softmax_matches_its_formula) {
    const struct {
        tn_dtype given, result;
        double tolerance;
    } kinds[] = {{TN_F64, TN_F64, 1e-14}, {TN_F32, TN_F32, 1e-6},    {TN_I16, TN_F32, 1e-6},
                 {TN_BOOL, TN_F32, 1e-6}, {TN_F16, TN_F16, 0x1p-10}, {TN_BF16, TN_BF16, 0x1p-7}};
    tn_mark mark = tn_scope_mark(s);
    for (size_t k = 0; k < LENGTH(kinds); k++) {
        for (size_t i = 0; i < LENGTH(SHAPES); i++) {
            tn_tensor *x = random_tensor(kinds[k].given, (tn_ints){SHAPES[i], 3}, -4, 4);
            check_softmax(laid_out(x, (i + k) % LAYOUT_COUNT), kinds[k].result, kinds[k].tolerance);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(a_masked_row_gives_no_plausible_numbers) {
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(5, 2),
                             VALUES(-INFINITY, -INFINITY, 0, -INFINITY, INFINITY, 1, NAN, 1, 1e30F, -1e30F));
    assert_tensor(tn_softmax(s, x, 1), TN_F32, TN_SHAPE(5, 2),
                  VALUES(NAN, NAN, 1, 0, NAN, NAN, NAN, NAN, 1, 0));
    assert_tensor(tn_log_softmax(s, x, 1), TN_F32, TN_SHAPE(5, 2),
                  VALUES(NAN, NAN, 0, -INFINITY, NAN, NAN, NAN, NAN, 0, -2 * 1e30F));
    assert_tensor(tn_logsumexp(s, x, TN_AXES(1), TN_DROP_AXES), TN_F32, TN_SHAPE(5),
                  VALUES(-INFINITY, 0, INFINITY, NAN, 1e30F));
}

TEST(sums_are_not_kept_in_16_bits) {
    tn_tensor *shares = tn_softmax(s, tn_zeros(s, TN_F16, TN_SHAPE(8192)), 0);
    assert_same(shares, tn_full(s, TN_F16, TN_SHAPE(8192), tn_float(s, 0x1p-13)));
    tn_tensor *totals = tn_cumulative_sum(s, tn_ones(s, TN_F16, TN_SHAPE(3000, 2)), 0, false);
    assert_tensor(tn_select(s, totals, 0, -1), TN_F16, TN_SHAPE(2), VALUES(3000, 3000));
}

RUN_TESTS(CASE(running_results_match_a_plain_loop_in_every_dtype), CASE(softmax_matches_its_formula),
          CASE(a_masked_row_gives_no_plausible_numbers), CASE(sums_are_not_kept_in_16_bits))
