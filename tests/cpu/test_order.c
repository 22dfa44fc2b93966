/* argmax, top-k, sorting and searching against qsort and plain loops. */
#include "support/testing.h"

#include <stdlib.h>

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
    if (values) assert_tensor(values, tn_dtype_of(x), TN_SHAPE(rows, k), ((numbers){elements, count}));
}

static void check_topk(tn_tensor *x, const ranked *all, int64_t k, tn_extreme which) {
    tn_list *top = tn_topk(s, x, k, 1, which);
    check_first(x, all, k, tn_list_get(s, top, "indices"), tn_list_get(s, top, "values"));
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
    check_first(x, ranking(x, true, false), length, tn_argsort(s, x, -1, TN_DESCENDING),
                tn_sort(s, x, -1, TN_DESCENDING));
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

/* Keys of few bits are sorted from the lowest digit up, and the others from the top down. */
TEST(keys_of_any_number_of_bits_are_ordered) {
    for (int bits = 1; bits < 64; bits += 3) {
        tn_dtype dtype = bits < 32 && bits % 2 ? TN_U32 : TN_U64;
        for (int64_t length = 30; length < 5000; length *= 12) {
            tn_tensor *x = random_tensor(dtype, TN_SHAPE(1, length), 0, ldexp(1, bits));
            check_first(x, ranking(x, false, false), length, tn_argsort(s, x, 1, TN_ASCENDING), NULL);
        }
    }
}

/* A pass over more than 2^20 items is made in stretches. The keys rise, except in the last stretch. */
TEST(a_very_long_row_is_ordered) {
    int64_t length = (1 << 20) + 9;
    tn_tensor *places = tn_arange(s, TN_I64, 0, length, 1), *size = tn_int(s, length);
    tn_tensor *x = tn_astype(s, tn_remainder(s, tn_add(s, places, tn_int(s, 3)), size), TN_F32);
    assert_true(is_same(tn_argsort(s, x, 0, TN_ASCENDING),
                        tn_remainder(s, tn_subtract(s, places, tn_int(s, 3)), size)));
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

RUN_TESTS(CASE(keys_of_any_number_of_bits_are_ordered), CASE(a_very_long_row_is_ordered),
          CASE(every_dtype_is_ordered_at_lengths_around_a_block),
          CASE(rows_are_ordered_when_threads_share_one_or_take_many),
          CASE(constant_sorted_and_skewed_rows_are_ordered),
          CASE(searchsorted_counts_what_comes_before_in_every_dtype))
