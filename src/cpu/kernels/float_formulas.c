/* The element-wise formulas, for floats. */
#include "backend/slopes.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/vector.h"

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

BF16_KERNEL(add, +)
BF16_KERNEL(subtract, -)
BF16_KERNEL(multiply, *)
BF16_KERNEL(divide, /)

static const struct formula_kernels bf16_formulas = {.formulas = {[OP_add] = add_bf16,
                                                                  [OP_subtract] = subtract_bf16,
                                                                  [OP_multiply] = multiply_bf16,
                                                                  [OP_divide] = divide_bf16}};

const struct formula_tables KERNEL_TABLE(float_formulas) = {
    {[TN_BF16] = &bf16_formulas, [TN_F32] = &f32_formulas, [TN_F64] = &f64_formulas}};
