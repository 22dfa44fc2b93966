/* argmax, top-k, sorting and searching against qsort and plain loops. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    number value;
    int64_t place;
} ranked;

static bool descending, nan_first;

static int by_rank(const void *first, const void *second) {
    const ranked *a = first, *b = second;
    bool a_nan = a->value != a->value, b_nan = b->value != b->value;
    if (a_nan != b_nan) return a_nan == nan_first ? -1 : 1;
    if (!a_nan && a->value != b->value) return (a->value > b->value) == descending ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* Each row of a matrix, in order. */
static const ranked *ranking(tn_tensor *x, bool down, bool nan_wins) {
    int64_t length = tn_dim(s, x, 1);
    const number *values = values_of(x);
    ranked *all = test_memory((size_t)tn_count(x), sizeof *all);
    for (int64_t i = 0; i < tn_count(x); i++)
        all[i] = (ranked){values[i], i % length};
    descending = down;
    nan_first = nan_wins;
    for (int64_t at = 0; at < tn_count(x); at += length)
        qsort(all + at, (size_t)length, sizeof *all, by_rank);
    return all;
}

/* Stability shows in the signs of zeros and the payloads of NaNs. */
static void assert_same_bits(tn_tensor *a, tn_tensor *b) {
    tn_dtype dtype = tn_dtype_of(b);
    assert_int_equal(tn_bytes(a), tn_bytes(b));
    if (tn_bytes(a)) assert_memory_equal(tn_data(s, a, dtype), tn_data(s, b, dtype), tn_bytes(a));
}

static void check_first(tn_tensor *x, const ranked *all, int64_t k, tn_tensor *indices, tn_tensor *values) {
    int64_t rows = tn_dim(s, x, 0), length = tn_dim(s, x, 1);
    size_t count = (size_t)(rows * k);
    number *places = test_memory(count, sizeof *places), *elements = test_memory(count, sizeof *elements);
    for (int64_t i = 0; i < rows * k; i++) {
        ranked next = all[i / k * length + i % k];
        places[i] = next.place;
        elements[i] = next.value;
    }
    assert_tensor(indices, TN_I64, TN_SHAPE(rows, k), ((numbers){places, count}));
    if (!values) return;
    assert_tensor(values, tn_dtype_of(x), TN_SHAPE(rows, k), ((numbers){elements, count}));
    if (tn_dtype_of(x) != TN_BOOL) assert_same_bits(values, tn_take_along_axis(s, x, indices, 1));
}

static void check_topk(tn_tensor *x, const ranked *all, int64_t k, tn_extreme which) {
    tn_list *top = tn_topk(s, x, k, 1, which);
    check_first(x, all, k, tn_list_get(s, top, "indices"), tn_list_get(s, top, "values"));
}

static void check_sort(tn_tensor *x, tn_direction direction) {
    check_first(x, ranking(x, direction == TN_DESCENDING, false), tn_dim(s, x, 1),
                tn_argsort(s, x, 1, direction), tn_sort(s, x, 1, direction));
}

static void check_every_order(tn_tensor *x) {
    tn_mark mark = tn_scope_mark(s);
    int64_t length = tn_dim(s, x, 1), some = length < 3 ? length : 3;
    const ranked *up = ranking(x, false, false), *largest = ranking(x, true, true);
    check_first(x, largest, 1, tn_argmax(s, x, 1, TN_KEEP_AXES), NULL);
    check_first(x, ranking(x, false, true), 1, tn_argmin(s, x, 1, TN_KEEP_AXES), NULL);
    check_topk(x, largest, some, TN_LARGEST);
    check_topk(x, up, some, TN_SMALLEST);
    check_topk(x, up, 1, TN_SMALLEST);
    check_topk(x, largest, random_below(length + 1), TN_LARGEST);
    check_topk(x, up, length / 64, TN_SMALLEST);
    check_first(x, up, length, tn_argsort(s, x, 1, TN_ASCENDING), tn_sort(s, x, 1, TN_ASCENDING));
    check_sort(x, TN_DESCENDING);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

/* Any bits at all: both ends of each range, subnormals, NaNs of either sign, and bools other than 1. */
static tn_tensor *random_elements(tn_dtype dtype, int64_t rows, int64_t length) {
    tn_tensor *x = tn_empty(s, dtype, TN_SHAPE(rows, length));
    uint8_t *bytes = tn_data_mut(s, x, dtype);
    for (size_t i = 0; i < tn_bytes(x); i++)
        bytes[i] = (const uint8_t[]){0, 0x7f, 0x80, 0xff, (uint8_t)random_bits()}[random_below(5)];
    return x;
}

TEST(every_dtype_is_ordered_at_lengths_around_a_block) {
    const int64_t lengths[] = {1, 2, 24, 25, 63, 64, 65, 128, 255, 333, 512, 777};
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        for (size_t i = 0; i < LENGTH(lengths); i++) {
            check_every_order(random_elements(dtype, 2, lengths[i]));
            check_every_order(
                laid_out(random_tensor(dtype, TN_SHAPE(2, lengths[i]), 0, 9), i % LAYOUT_COUNT));
        }
    }
}

TEST(rows_are_ordered_when_threads_share_one_or_take_many) {
    check_every_order(random_tensor(TN_F32, TN_SHAPE(1, 66001), -1, 1));
    check_every_order(random_tensor(TN_I16, TN_SHAPE(35, 1000), -500, 500));
}

TEST(constant_sorted_and_skewed_rows_are_ordered) {
    tn_tensor *steps = tn_reshape(s, tn_arange(s, TN_F64, -500, 500, 1), TN_SHAPE(1, -1));
    check_every_order(steps);
    check_every_order(tn_negative(s, steps));
    check_every_order(tn_broadcast_to(s, tn_float(s, 2), TN_SHAPE(2, 700)));
    check_every_order(
        tn_multiply(s, random_tensor(TN_F32, TN_SHAPE(8, 600), -1, 1), tn_int(s, 0))); /* both zeros */
    tn_tensor *shifts = random_tensor(TN_U64, TN_SHAPE(1, 3000), 0, 64);
    check_every_order(tn_bitwise_left_shift(s, tn_int(s, 1), shifts));
}

/* The widest keys leave no room for their index, so their lowest bits are sorted in a second round. */
TEST(keys_of_any_number_of_bits_are_ordered) {
    for (int bits = 1; bits <= 64; bits += 3) {
        tn_dtype dtype = bits < 32 && bits % 2 ? TN_U32 : TN_U64;
        for (int64_t length = 30; length < 5000; length *= 12) {
            tn_tensor *x = random_tensor(dtype, TN_SHAPE(1, length), 0, ldexp(1, bits));
            check_sort(x, TN_ASCENDING);
        }
    }
}

/* Networks take 1 to 16 vectors of 2 to 16 keys, and a partition reads up to 8 vectors at a time. */
TEST(rows_are_sorted_at_lengths_around_each_network_and_partition) {
    const tn_dtype dtypes[] = {TN_F32, TN_F64};
    for (int64_t length = 1; length < 530; length++) {
        if (length > 66 && (length + 1) % 16 > 2) continue;
        tn_mark mark = tn_scope_mark(s);
        for (size_t i = 0; i < LENGTH(dtypes); i++)
            check_sort(random_elements(dtypes[i], 2, length), (tn_direction)random_below(2));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

/* Mostly zeros and NaNs of either sign, with infinities and the least subnormals. */
static tn_tensor *special_floats(tn_dtype dtype, int64_t rows, int64_t length) {
    tn_tensor *x = random_tensor(dtype, TN_SHAPE(rows, length), -1, 1);
    size_t size = tn_bytes(x) / (size_t)tn_count(x);
    uint64_t infinity = 0, sign = (uint64_t)1 << (8 * size - 1);
    memcpy(&infinity, tn_data(s, tn_astype(s, tn_float(s, INFINITY), dtype), dtype), size);
    char *bytes = tn_data_mut(s, x, dtype);
    for (size_t at = 0; at < tn_bytes(x); at += size) {
        const uint64_t choices[] = {0, 0, 1, infinity, infinity + 1, infinity | 1 | random_bits()};
        uint64_t bits = choices[random_below(LENGTH(choices))] ^ (random_below(2) ? sign : 0);
        if (random_below(4)) memcpy(bytes + at, &bits, size);
    }
    return x;
}

TEST(zeros_and_nans_keep_their_bits_and_their_order) {
    const tn_dtype dtypes[] = {TN_F16, TN_BF16, TN_F32, TN_F64};
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        check_every_order(special_floats(dtypes[i], 130, 9));
        check_every_order(special_floats(dtypes[i], 2, 700));
    }
    check_sort(special_floats(TN_F64, 1, 66001), TN_DESCENDING);
}

TEST(quantiles_pick_what_a_stable_sort_puts_at_their_places) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_F64; dtype++) {
        for (int64_t length = 5; length < 2000; length = 4 * length - 3) {
            tn_tensor *x = tn_multiply(
                s, random_tensor(dtype, TN_SHAPE(3, length), 0, 5),
                tn_sign(s, tn_subtract(s, random_tensor(dtype, TN_SHAPE(3, length), 0, 9), tn_int(s, 4))));
            x = tn_trunc(s, x); /* which leaves both zeros */
            tn_tensor *order = tn_argsort(s, x, 1, TN_ASCENDING);
            for (int64_t quarter = 0; quarter <= 4; quarter++) {
                int64_t place = (length - 1) / 4 * quarter;
                assert_same_bits(tn_quantile(s, x, tn_float(s, (double)quarter / 4), TN_AXES(1),
                                             TN_QUANTILE_LOWER, TN_KEEP_AXES),
                                 tn_take_along_axis(s, x, tn_slice(s, order, 1, place, place + 1, 1), 1));
            }
        }
    }
}

TEST(rows_that_defeat_a_sampled_pivot_are_ordered) {
    enum { COUNT = 2064, STEP = (COUNT - 16) / 8 };
    for (int pattern = 0; pattern < 5; pattern++) {
        tn_tensor *x = tn_empty(s, TN_I64, TN_SHAPE(1, COUNT));
        int64_t *keys = tn_data_mut(s, x, TN_I64);
        for (int64_t i = 0; i < COUNT; i++) {
            const int64_t patterns[] = {
                i < COUNT / 2 ? i : COUNT - i, /* organ pipe */
                i % STEP,                      /* least wherever the sample looks */
                i % 2 ? COUNT / 2 + i : i,     /* two interleaved runs */
                i == 7   ? INT64_MIN
                : i == 9 ? INT64_MAX
                         : 1,                                             /* all equal but two */
                i % 999 ? random_below(900) : INT64_MAX - random_below(3) /* close keys, and a few far off */
            };
            keys[i] = patterns[pattern];
        }
        check_every_order(x);
        check_sort(tn_astype(s, x, TN_I32), TN_ASCENDING);
    }
}

TEST(many_keys_in_a_narrow_range_are_ordered) {
    for (int range = 7; range < 5000; range *= 7) {
        check_sort(random_tensor(TN_I16, TN_SHAPE(1, 9 * range + 1000), -range, 0), TN_DESCENDING);
        tn_tensor *steps = random_tensor(TN_I64, TN_SHAPE(1, 5000), 0, range);
        check_sort(tn_subtract(s, tn_int(s, INT64_MAX), steps), (tn_direction)random_below(2));
    }
}

/* A pass over more than 2^20 keys stops to look for cancellation. */
TEST(a_very_long_row_is_ordered) {
    int64_t length = (1 << 20) + 9;
    tn_tensor *places = tn_arange(s, TN_I64, 0, length, 1), *size = tn_int(s, length);
    tn_tensor *x = tn_astype(s, tn_remainder(s, tn_add(s, places, tn_int(s, 3)), size), TN_F32);
    assert_true(is_same(tn_argsort(s, x, 0, TN_ASCENDING),
                        tn_remainder(s, tn_subtract(s, places, tn_int(s, 3)), size)));
}

TEST(bincount_counts_a_long_vector_in_pieces) {
    enum { COUNT = 70005, BINS = 100 };
    tn_tensor *x = random_tensor(TN_U8, TN_SHAPE(COUNT), 0, BINS - 1);
    const number *labels = values_of(x);
    number counts[BINS] = {0};
    for (int64_t i = 0; i < COUNT; i++)
        counts[(int)labels[i]]++;
    assert_tensor(tn_bincount(s, x, NULL, BINS), TN_I64, TN_SHAPE(BINS), ((numbers){counts, BINS}));
}

TEST(the_inverse_of_unique_integers_leads_back_to_them) {
    const tn_dtype dtypes[] = {TN_I8, TN_I32, TN_I64};
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        double most = (const double[]){127, 2000, 1e9}[i];
        tn_tensor *x = random_tensor(dtypes[i], TN_SHAPE(5000), -most, most);
        tn_list *found = tn_unique_inverse(s, x);
        assert_same_bits(tn_list_at(s, found, 0), tn_unique_values(s, x));
        assert_same_bits(tn_take(s, tn_list_at(s, found, 0), tn_list_at(s, found, 1), 0), x);
    }
}

TEST(searchsorted_counts_what_comes_before_in_every_dtype) {
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        for (int64_t length = 0; length < 40; length += 1 + length / 4) {
            tn_tensor *sorted = tn_sort(s, tn_select(s, random_elements(dtype, 1, length), 0, 0), 0, 0);
            tn_tensor *values =
                tn_concat(s, TN_TENSORS(sorted, tn_select(s, random_elements(dtype, 1, 9), 0, 0)), 0);
            const number *hay = values_of(sorted), *needles = values_of(values);
            const number *left = values_of(tn_searchsorted(s, sorted, values, TN_LEFT));
            const number *right = values_of(tn_searchsorted(s, sorted, values, TN_RIGHT));
            for (int64_t i = 0; i < tn_count(values); i++) {
                int64_t before = 0, not_after = 0;
                for (int64_t k = 0; k < length; k++) {
                    before += hay[k] < needles[i] || (isnan(needles[i]) && !isnan(hay[k]));
                    not_after += hay[k] <= needles[i] || isnan(needles[i]);
                }
                assert_int_equal(left[i], before);
                assert_int_equal(right[i], not_after);
            }
        }
    }
}

RUN_TESTS(CASE(the_inverse_of_unique_integers_leads_back_to_them),
          CASE(bincount_counts_a_long_vector_in_pieces), CASE(many_keys_in_a_narrow_range_are_ordered),
          CASE(rows_are_sorted_at_lengths_around_each_network_and_partition),
          CASE(zeros_and_nans_keep_their_bits_and_their_order),
          CASE(quantiles_pick_what_a_stable_sort_puts_at_their_places),
          CASE(rows_that_defeat_a_sampled_pivot_are_ordered), CASE(keys_of_any_number_of_bits_are_ordered),
          CASE(a_very_long_row_is_ordered), CASE(every_dtype_is_ordered_at_lengths_around_a_block),
          CASE(rows_are_ordered_when_threads_share_one_or_take_many),
          CASE(constant_sorted_and_skewed_rows_are_ordered),
          CASE(searchsorted_counts_what_comes_before_in_every_dtype))
