/* Facts about dtypes, and single values of any of them. */
#ifndef TENON_TENSOR_DTYPE_H
#define TENON_TENSOR_DTYPE_H

#include <tenon/dtype.h>
#include <tenon/scope.h>

/*
 * The table of dtypes. A new one needs its constant in tenon/dtype.h, a row here, and its kernels.
 * X(constant, name, the C type that stores it, kind, binary digits, the dtype that its arithmetic is done in)
 */
#define DTYPES(X)                                       \
    X(TN_BOOL, bool, uint8_t, BOOL, 1, TN_BOOL)         \
    X(TN_I8, i8, int8_t, SIGNED, 7, TN_I8)              \
    X(TN_I16, i16, int16_t, SIGNED, 15, TN_I16)         \
    X(TN_I32, i32, int32_t, SIGNED, 31, TN_I32)         \
    X(TN_I64, i64, int64_t, SIGNED, 63, TN_I64)         \
    X(TN_U8, u8, uint8_t, UNSIGNED, 8, TN_U8)           \
    X(TN_U16, u16, uint16_t, UNSIGNED, 16, TN_U16)      \
    X(TN_U32, u32, uint32_t, UNSIGNED, 32, TN_U32)      \
    X(TN_U64, u64, uint64_t, UNSIGNED, 64, TN_U64)      \
    X(TN_F16, f16, uint16_t, FLOAT, 11, TN_F32)         \
    X(TN_BF16, bf16, uint16_t, FLOAT, 8, TN_F32)        \
    X(TN_F32, f32, float, FLOAT, 24, TN_F32)            \
    X(TN_F64, f64, double, FLOAT, 53, TN_F64)           \
    X(TN_C64, c64, complex_f32, COMPLEX, 24, TN_C64)    \
    X(TN_C128, c128, complex_f64, COMPLEX, 53, TN_C128) \
    X(TN_F8_E4M3, f8_e4m3, uint8_t, FLOAT, 4, TN_F32)   \
    X(TN_F8_E5M2, f8_e5m2, uint8_t, FLOAT, 3, TN_F32)

/* The length of a table indexed by the size of an element. */
enum { DTYPE_SIZE_END = 17 };

/* DTYPE_END is the length of a table indexed by dtype. */
#define DTYPE_ROW(constant, ...) ROW_OF_##constant,
enum { ROW_OF_NO_DTYPE, DTYPES(DTYPE_ROW) DTYPE_END };

typedef struct {
    const char *name, *c_type;
    uint8_t size, kind, digits, working;
} dtype_info;

extern const dtype_info dtype_table[DTYPE_END];

/* These take a dtype that is known to be one, or 0. */

static inline int64_t dtype_size(tn_dtype dtype) {
    return dtype_table[dtype].size;
}

static inline bool dtype_is_float(tn_dtype dtype) {
    return dtype_table[dtype].kind == TN_KIND_FLOAT;
}

static inline bool dtype_is_complex(tn_dtype dtype) {
    return dtype_table[dtype].kind == TN_KIND_COMPLEX;
}

/* Float or complex: the dtypes that have gradients. */
static inline bool dtype_is_inexact(tn_dtype dtype) {
    return dtype_table[dtype].kind >= TN_KIND_FLOAT;
}

static inline bool dtype_is_float8(tn_dtype dtype) {
    return dtype == TN_F8_E4M3 || dtype == TN_F8_E5M2;
}

static inline bool dtype_is_signed(tn_dtype dtype) {
    return dtype_table[dtype].kind == TN_KIND_SIGNED;
}

static inline bool dtype_is_unsigned(tn_dtype dtype) {
    return dtype_table[dtype].kind == TN_KIND_UNSIGNED;
}

static inline bool dtype_is_integer(tn_dtype dtype) {
    return dtype_is_signed(dtype) || dtype_is_unsigned(dtype);
}

/* Also true of the 8-bit floats, which reach only casts and moves. */
static inline bool dtype_is_half(tn_dtype dtype) {
    return dtype_table[dtype].working != dtype;
}

/* Bool, then integer, then float, then complex. */
static inline int dtype_level(tn_dtype dtype) {
    return dtype_is_complex(dtype) ? 3 : dtype_is_float(dtype) ? 2 : dtype_is_integer(dtype);
}

/* The dtype that arithmetic is done in: 16-bit floats are only stored. */
static inline tn_dtype dtype_working(tn_dtype dtype) {
    return (tn_dtype)dtype_table[dtype].working;
}

/* The dtype of the result of a function such as sqrt. */
static inline tn_dtype dtype_real(tn_dtype dtype) {
    return dtype_is_inexact(dtype) ? dtype : TN_F32;
}

/* The dtype of a number's real part. */
static inline tn_dtype dtype_part(tn_dtype dtype) {
    return dtype == TN_C64 ? TN_F32 : dtype == TN_C128 ? TN_F64 : dtype;
}

/* The complex dtype that `dtype` is promoted to. */
static inline tn_dtype dtype_complex(tn_dtype dtype) {
    return dtype_part(dtype) == TN_F64 ? TN_C128 : TN_C64;
}

/* The dtype of a sum or product. */
static inline tn_dtype dtype_summed(tn_dtype dtype) {
    if (dtype_is_inexact(dtype)) return dtype;
    return dtype_is_unsigned(dtype) ? TN_U64 : TN_I64;
}

/* Checks a dtype that came from the caller. */
bool dtype_check(tn_scope *s, tn_dtype dtype);

/* Fails, and returns false, if a cast would drop an imaginary part. */
bool dtype_check_cast(tn_scope *s, tn_dtype from, tn_dtype to);

/* tn_result_type, where either side may be weak. Fails and returns 0 if there is none. */
tn_dtype dtype_promote(tn_scope *s, tn_dtype a, bool a_weak, tn_dtype b, bool b_weak);

/* A weak scalar's exact value. `dtype` is what it has alone; 0 if there is no value. */
typedef struct {
    tn_dtype dtype;
    union {
        double real;      /* TN_F32 and TN_C64 */
        int64_t integer;  /* TN_I64 and TN_BOOL */
        uint64_t natural; /* TN_U64 */
    };
    double imaginary; /* 0 but for TN_C64 */
} scalar;

/* One element of a real dtype as it lies in memory, at the start of these bytes; the rest are zero. */
typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} element;

/* Converts as tn_astype does, except that an integer which does not fit an integer dtype is an error. Of a
 * complex dtype it gives the real part. */
element scalar_to_element(tn_scope *s, scalar value, tn_dtype dtype);

#endif
