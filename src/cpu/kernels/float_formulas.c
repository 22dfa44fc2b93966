/* The element-wise formulas, for floats. */
#include "backend/slopes.h"
#include "cpu/kernels/halves.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/narrowing.h"

#define NAME f32
#define T float
#define LIBM(function) function##f
#define IS_FLOAT
#include "cpu/kernels/formulas.inc"

#define NAME f64
#define T double
#define LIBM(function) function
#define IS_FLOAT
#include "cpu/kernels/formulas.inc"

/*
 * The commonest formulas on bf16, with no pass for each cast. A 32-bit word holds two, which are widened
 * where they lie. A NaN has nothing in its low half here, so rounding cannot carry it off.
 */
static ALWAYS_INLINE u32_vector rounded_to_high_half(f32_vector x) {
    return (u32_vector)x + 0x7fff + ((u32_vector)x >> 16 & 1);
}

#define BF16_KERNEL(name, operator)                                                                         \
    MAP_KERNEL(name##_bf16) {                                                                               \
        const uint16_t *a = first, *b = second;                                                             \
        uint16_t *y = out;                                                                                  \
        int64_t i = 0;                                                                                      \
        for (; i + LANES(uint16_t) <= count; i += LANES(uint16_t)) {                                        \
            u32_vector p, q;                                                                                \
            memcpy(&p, a + i, sizeof p);                                                                    \
            memcpy(&q, b + i, sizeof q);                                                                    \
            f32_vector low = (f32_vector)(p << 16) operator(f32_vector)(q << 16);                           \
            f32_vector high = (f32_vector)(p & 0xffff0000) operator(f32_vector)(q & 0xffff0000);            \
            u32_vector pairs = rounded_to_high_half(low) >> 16 | (rounded_to_high_half(high) & 0xffff0000); \
            memcpy(y + i, &pairs, sizeof pairs);                                                            \
        }                                                                                                   \
        for (; i < count; i++)                                                                              \
            y[i] = bf16_from_f32(f32_from_bf16(a[i]) operator f32_from_bf16(b[i]));                         \
    }

#define EACH_OPERATOR(X) X(add, +) X(subtract, -) X(multiply, *) X(divide, /)
#define ARITHMETIC_TABLE(dtype)                                                                            \
    static const struct formula_kernels dtype##_formulas = {.formulas = {[OP_add] = add_##dtype,           \
                                                                         [OP_subtract] = subtract_##dtype, \
                                                                         [OP_multiply] = multiply_##dtype, \
                                                                         [OP_divide] = divide_##dtype}};

EACH_OPERATOR(BF16_KERNEL)
ARITHMETIC_TABLE(bf16)

#ifdef HAS_F16_CASTS
#define F16_KERNEL(name, operator)                                                            \
    MAP_KERNEL(name##_f16) {                                                                  \
        const uint16_t *a = first, *b = second;                                               \
        uint16_t *y = out;                                                                    \
        int64_t i = 0;                                                                        \
        for (; i + LANES(float) <= count; i += LANES(float))                                  \
            f32_store_f16(y + i, f32_load_f16(a + i) operator f32_load_f16(b + i));           \
        if (i == count) return;                                                               \
        uint16_t rest[LANES(float)];                                                          \
        f32_vector p = f32_load_first_from(a + i, (int)(count - i), TN_F16);                  \
        f32_store_f16(rest, p operator f32_load_first_from(b + i, (int)(count - i), TN_F16)); \
        memcpy(y + i, rest, (size_t)(count - i) * sizeof *y);                                 \
    }

EACH_OPERATOR(F16_KERNEL)
ARITHMETIC_TABLE(f16)
#endif

const struct formula_tables KERNEL_TABLE(float_formulas) = {{
#ifdef HAS_F16_CASTS
    [TN_F16] = &f16_formulas,
#endif
    [TN_BF16] = &bf16_formulas,
    [TN_F32] = &f32_formulas,
    [TN_F64] = &f64_formulas,
}};
