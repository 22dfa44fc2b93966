/* The types of elements. */
#ifndef TENON_DTYPE_H
#define TENON_DTYPE_H

#include <tenon/core.h>

/**
 * The type of a tensor's elements. They are numbered from 1 with no gap, so a loop up to the first whose
 * tn_dtype_size is 0 visits them all. A bool is one byte, and any value but 0 reads as true.
 *
 * A complex number is its real part and then its imaginary part, as in C, and is aligned to the size of both.
 * The 8-bit floats can be viewed, moved, printed, stored and cast, and take part in no arithmetic.
 */
typedef enum tn_dtype {
    TN_BOOL = 1,
    TN_I8 = 2,
    TN_I16 = 3,
    TN_I32 = 4,
    TN_I64 = 5,
    TN_U8 = 6,
    TN_U16 = 7,
    TN_U32 = 8,
    TN_U64 = 9,
    TN_F16 = 10,
    TN_BF16 = 11,
    TN_F32 = 12,
    TN_F64 = 13,
    TN_C64 = 14,     /**< Two f32. */
    TN_C128 = 15,    /**< Two f64. */
    TN_F8_E4M3 = 16, /**< Has no infinity: what rounds past 448 is NaN. */
    TN_F8_E5M2 = 17
} tn_dtype;

/** The families of dtypes. */
typedef enum tn_kind {
    TN_KIND_BOOL = 1,
    TN_KIND_SIGNED = 2,
    TN_KIND_UNSIGNED = 3,
    TN_KIND_FLOAT = 4,
    TN_KIND_COMPLEX = 5
} tn_kind;

/** The bytes in one element, or 0 if `dtype` is invalid. */
TN_API size_t tn_dtype_size(tn_dtype dtype);

/** The family that `dtype` belongs to, or 0 if it is invalid. */
TN_API tn_kind tn_dtype_kind(tn_dtype dtype);

/**
 * The binary digits that `dtype` holds, without a sign: 1 for bool, 7 for i8, 8 for bf16, 24 for f32 and c64.
 * 0 if it is invalid.
 */
TN_API int tn_dtype_digits(tn_dtype dtype);

/**
 * The dtype of this kind with elements of `size` bytes, or 0. Floats are those of IEEE 754, so 2 bytes give
 * f16, and 1 byte gives 0.
 */
TN_API tn_dtype tn_dtype_from_kind(tn_kind kind, size_t size);

/** "bool", "i8", "f32" and so on, or "?" if `dtype` is invalid. */
TN_API const char *tn_dtype_name(tn_dtype dtype);

/** The dtype with this name, in any letter case, or 0. */
TN_API tn_dtype tn_dtype_from_name(const char *name);

/**
 * The dtype that `a` and `b` promote to, or 0 if there is none (u64 with a signed integer, or an 8-bit float
 * with another dtype). Within a kind it is the smallest that holds both; across kinds, the higher kind's:
 * bool, then integer, then float, then complex. But f64 with c64 gives c128.
 */
TN_API tn_dtype tn_result_type(tn_dtype a, tn_dtype b);

#endif
