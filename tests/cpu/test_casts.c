/* Casts between all dtypes, and rounding to 16 bits. */
#include "support/references.h"

static number cast_value(tn_dtype to, number value) {
    if (to == TN_BOOL || is_float(to)) return rounded_to(to, value);
    if (isnan(value)) return 0;
    return rounded_to(to, fminl(fmaxl(truncl(value), lowest_of(to)), highest_of(to)));
}

static void check_cast(tn_tensor *x, tn_dtype to) {
    tn_mark mark = tn_scope_mark(s);
    number *values = values_of(x);
    for (int64_t i = 0; i < tn_count(x); i++)
        values[i] = is_float(tn_dtype_of(x)) ? cast_value(to, values[i]) : rounded_to(to, values[i]);
    assert_tensor(tn_astype(s, x, to), to, tn_shape(x), ((numbers){values, (size_t)tn_count(x)}));
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

/* The special values of both dtypes, each with the numbers just beside it, and random ones of every size. */
static numbers values_for(tn_dtype from, tn_dtype to) {
    static const number beside[] = {0, -1, -0.5, 0.5, 1};
    enum { ROOM = 300 };
    number *values = test_memory(ROOM, sizeof *values);
    size_t count = 0;
    for (int side = 0; side < 2; side++) {
        numbers special = special_values(side ? to : from);
        for (size_t i = 0; i < special.count * LENGTH(beside); i++) {
            number value = special.values[i / LENGTH(beside)], step = beside[i % LENGTH(beside)];
            if (is_float(from) || isfinite(value)) values[count++] = step == 0 ? value : value + step;
        }
    }
    for (; count < ROOM; count++)
        values[count] = ldexp(random_between(-1, 1), (int)(count % 66));
    return (numbers){values, count};
}

TEST(every_cast_matches_a_plain_loop) {
    static const size_t lengths[] = {0, 1, 7, 8, 9, 15, 16, 17, 33, 63, 64, 65, 300};
    FOR_EACH_DTYPE(from) {
        FOR_EACH_DTYPE(to) {
            const number *values = values_for(from, to).values;
            for (size_t i = 0; i < LENGTH(lengths); i++)
                check_cast(tensor_of(from, TN_SHAPE((int64_t)lengths[i]), (numbers){values, lengths[i]}), to);
        }
    }
}

static tn_tensor *every_value_of(tn_dtype half) {
    uint16_t *bits = test_memory(65536, sizeof *bits);
    for (int i = 0; i < 65536; i++)
        bits[i] = (uint16_t)i;
    return tn_borrow(s, half, TN_SHAPE(65536), bits, 65536 * sizeof *bits);
}

TEST(every_16_bit_float_widens_exactly_and_comes_back) {
    for (tn_dtype half = TN_F16; half <= TN_BF16; half++) {
        tn_tensor *all = every_value_of(half);
        check_cast(all, TN_F32);
        check_cast(all, half == TN_F16 ? TN_BF16 : TN_F16);
        assert_same(tn_astype(s, tn_astype(s, all, TN_F64), half), all);
    }
}

/* Each midpoint between neighbours, and the values of `wide` on either side of it. */
static tn_tensor *around_ties(tn_dtype half, tn_dtype wide) {
    const number *all = values_of(every_value_of(half));
    number *values = test_memory(3 << 15, sizeof *values);
    size_t count = 0;
    for (int i = 1; isfinite(all[i]); i++) {
        number tie = isfinite(all[i + 1]) ? (all[i] + all[i + 1]) / 2 : all[i] + (all[i] - all[i - 1]) / 2;
        number step = wide == TN_F32   ? nextafterf((float)tie, INFINITY) - tie
                      : wide == TN_F64 ? tie * 0x1p-50
                                       : 1;
        if (!is_float(wide) && (tie < 256 || tie >= highest_of(wide))) continue;
        for (int side = -1; side <= 1; side++)
            values[count++] =
                (tie + side * step) * (i % 3 == 0 && tn_dtype_kind(wide) != TN_KIND_UNSIGNED ? -1 : 1);
    }
    return tensor_of(wide, TN_SHAPE((int64_t)count), (numbers){values, count});
}

TEST(narrowing_to_16_bits_rounds_once_to_even) {
    static const tn_dtype wide[] = {TN_F32, TN_F64, TN_I32, TN_U32, TN_I64, TN_U64};
    for (tn_dtype half = TN_F16; half <= TN_BF16; half++)
        for (size_t i = 0; i < LENGTH(wide); i++)
            check_cast(around_ties(half, wide[i]), half);
}

TEST(known_hard_roundings_are_right) {
    static const uint32_t bits[] = {0x33000000, 0x33000001, 0x33c00000, 0x7f800001};
    tn_tensor *x = tn_borrow(s, TN_F32, TN_SHAPE(4), bits, sizeof bits);
    assert_tensor(tn_astype(s, x, TN_F16), TN_F16, TN_SHAPE(4), VALUES(0, 0x1p-24, 0x1p-23, NAN));
    assert_true(isnan(values_of(tn_astype(s, x, TN_BF16))[3]));
    assert_same(tn_astype(s, VECTOR(TN_F32, 2049, 2051, 65520), TN_F16),
                VECTOR(TN_F16, 2048, 2052, INFINITY));
    assert_same(tn_astype(s, VECTOR(TN_F64, 1 + 0x1p-11 + 0x1p-30), TN_F16), VECTOR(TN_F16, 1.0009765625));
    assert_same(tn_astype(s, VECTOR(TN_I64, 0x1p60L + 0x1p36L + 1), TN_F32), VECTOR(TN_F32, 0x1p60 + 0x1p37));
    assert_same(tn_astype(s, VECTOR(TN_U64, 0x1p63L + 0x1p39L + 1), TN_F32), VECTOR(TN_F32, 0x1p63 + 0x1p40));
}

RUN_TESTS(CASE(every_cast_matches_a_plain_loop), CASE(every_16_bit_float_widens_exactly_and_comes_back),
          CASE(narrowing_to_16_bits_rounds_once_to_even), CASE(known_hard_roundings_are_right))
