/* The table of dtypes, promotion, and converting a weak scalar. */
#include "tensor/dtype.h"

#include "base/ascii.h"
#include "base/scope.h"
#include "tensor/convert.h"

#include <inttypes.h>

#define INFO(constant, name, type, kind, digits, working) \
    [constant] = {#name, #type, sizeof(type), TN_KIND_##kind, digits, working},
const dtype_info dtype_table[DTYPE_END] = {[0] = {.name = "?"}, DTYPES(INFO)};

static const dtype_info *info_of(tn_dtype dtype) {
    return &dtype_table[(unsigned)dtype < DTYPE_END ? dtype : 0];
}

size_t tn_dtype_size(tn_dtype dtype) {
    return info_of(dtype)->size;
}

tn_kind tn_dtype_kind(tn_dtype dtype) {
    return (tn_kind)info_of(dtype)->kind;
}

int tn_dtype_digits(tn_dtype dtype) {
    return info_of(dtype)->digits;
}

tn_dtype tn_dtype_from_kind(tn_kind kind, size_t size) {
    for (int dtype = 1; dtype < DTYPE_END; dtype++)
        if (dtype_table[dtype].kind == kind && dtype_table[dtype].size == size && !dtype_is_float8(dtype))
            return (tn_dtype)dtype;
    return 0;
}

const char *tn_dtype_name(tn_dtype dtype) {
    return info_of(dtype)->name;
}

tn_dtype tn_dtype_from_name(const char *name) {
    for (int dtype = 1; name && dtype < DTYPE_END; dtype++)
        if (name_is(name, dtype_table[dtype].name)) return (tn_dtype)dtype;
    return 0;
}

bool dtype_check(tn_scope *s, tn_dtype dtype) {
    if (!tn_dtype_size(dtype)) tn_fail(s, TN_ERR_DTYPE, "%d is not a dtype", (int)dtype);
    return scope_ok(s);
}

bool dtype_check_cast(tn_scope *s, tn_dtype from, tn_dtype to) {
    if (!dtype_is_complex(from) || dtype_is_complex(to) || to == TN_BOOL) return true;
    tn_fail(s, TN_ERR_DTYPE, "%s would lose its imaginary part in %s; take real or abs first",
            tn_dtype_name(from), tn_dtype_name(to));
    return false;
}

tn_dtype tn_result_type(tn_dtype a, tn_dtype b) {
    if (!tn_dtype_size(a) || !tn_dtype_size(b)) return 0;
    if (a == b) return a;
    if (dtype_is_float8(a) || dtype_is_float8(b)) return 0;
    if (dtype_is_complex(a) || dtype_is_complex(b))
        return dtype_complex(a) == TN_C128 ? TN_C128 : dtype_complex(b);
    if (dtype_level(a) != dtype_level(b)) return dtype_level(a) > dtype_level(b) ? a : b;
    if (dtype_is_half(a) && dtype_is_half(b)) return TN_F32;
    if (tn_dtype_kind(a) == tn_dtype_kind(b)) return dtype_size(a) > dtype_size(b) ? a : b;
    tn_dtype with_sign = dtype_is_signed(a) ? a : b, without = dtype_is_signed(a) ? b : a;
    return tn_result_type(with_sign, tn_dtype_from_kind(TN_KIND_SIGNED, 2 * tn_dtype_size(without)));
}

tn_dtype dtype_promote(tn_scope *s, tn_dtype a, bool a_weak, tn_dtype b, bool b_weak) {
    if (a == b) return a;
    if ((a_weak || b_weak) && dtype_level(a) == dtype_level(b)) {
        if (a_weak && b_weak) return TN_U64; /* the only two weak dtypes of one level are i64 and u64 */
        return a_weak ? b : a;
    }
    tn_dtype result = tn_result_type(a, b);
    if (!result)
        tn_fail(s, TN_ERR_DTYPE, "no dtype holds both %s and %s; convert one with astype", tn_dtype_name(a),
                tn_dtype_name(b));
    return result;
}

static element float_element(scalar value, tn_dtype dtype) {
    bool real = value.dtype == TN_F32, natural = value.dtype == TN_U64;
    element e = {.u64 = 0};
    if (dtype == TN_F64) {
        e.f64 = real ? value.real : natural ? (double)value.natural : (double)value.integer;
    } else if (dtype == TN_F32) {
        e.f32 = real ? (float)value.real : natural ? (float)value.natural : (float)value.integer;
    } else {
        float odd = real      ? odd_from_f64(value.real)
                    : natural ? odd_from_u64(value.natural)
                              : odd_from_i64(value.integer);
        if (dtype_is_float8(dtype))
            e.u8 = dtype == TN_F8_E4M3 ? f8_e4m3_from_f32(odd) : f8_e5m2_from_f32(odd);
        else
            e.u16 = dtype == TN_F16 ? f16_from_f32(odd) : bf16_from_f32(odd);
    }
    return e;
}

static uint64_t integer_bits(tn_scope *s, scalar value, tn_dtype dtype) {
    uint64_t high = UINT64_MAX >> (64 - 8 * dtype_size(dtype) + dtype_is_signed(dtype));
    int64_t low = dtype_is_signed(dtype) ? -(int64_t)high - 1 : 0;
    if (value.dtype == TN_F32)
        return low ? (uint64_t)SATURATE(int64_t, double, value.real, low, high)
                   : SATURATE(uint64_t, double, value.real, 0, high);
    bool negative = value.dtype != TN_U64 && value.integer < 0;
    if (negative ? value.integer < low : value.natural > high)
        tn_fail(s, TN_ERR_DTYPE, "%s%" PRIu64 " does not fit in %s", negative ? "-" : "",
                negative ? 0 - value.natural : value.natural, tn_dtype_name(dtype));
    return value.natural;
}

element scalar_to_element(tn_scope *s, scalar value, tn_dtype dtype) {
    element e = {.u64 = 0};
    if (!dtype_check_cast(s, value.dtype, dtype)) return e;
    value.dtype = dtype_part(value.dtype);
    if (dtype_is_inexact(dtype)) return float_element(value, dtype_part(dtype));
    if (dtype == TN_BOOL)
        e.u8 = value.dtype == TN_F32 ? value.real != 0 || value.imaginary != 0 : value.natural != 0;
    if (!dtype_is_integer(dtype)) return e;
    uint64_t bits = integer_bits(s, value, dtype);
    switch (dtype_size(dtype)) {
    case 1: e.u8 = (uint8_t)bits; break;
    case 2: e.u16 = (uint16_t)bits; break;
    case 4: e.u32 = (uint32_t)bits; break;
    default: e.u64 = bits;
    }
    return e;
}
