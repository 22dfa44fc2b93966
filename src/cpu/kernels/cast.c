/* Casts and selection: the steps of a program that have no formula. */
#include "cpu/kernels/halves.h"
#include "cpu/kernels/map.h"
#include "cpu/kernels/narrowing.h"
#include "tensor/convert.h"

#define CAST(name, From, To, formula)                   \
    MAP_KERNEL(name) {                                  \
        VECTORISE for (int64_t i = 0; i < count; i++) { \
            From x = ((const From *)first)[i];          \
            ((To *)out)[i] = (To)(formula);             \
        }                                               \
    }

/* An integer wraps to the same bits whether its new dtype has a sign or not, so one kernel serves both. */
#define FROM_INTEGER(from, From, value)            \
    CAST(from##_to_boolean, From, uint8_t, x != 0) \
    CAST(from##_to_u8, From, uint8_t, value)       \
    CAST(from##_to_u16, From, uint16_t, value)     \
    CAST(from##_to_u32, From, uint32_t, value)     \
    CAST(from##_to_u64, From, uint64_t, value)     \
    CAST(from##_to_f32, From, float, value)        \
    CAST(from##_to_f64, From, double, value)

#define FROM_FLOAT(from, From)                                                           \
    CAST(from##_to_boolean, From, uint8_t, x != 0)                                       \
    CAST(from##_to_i8, From, int8_t, SATURATE(int32_t, From, x, INT8_MIN, INT8_MAX))     \
    CAST(from##_to_i16, From, int16_t, SATURATE(int32_t, From, x, INT16_MIN, INT16_MAX)) \
    CAST(from##_to_i32, From, int32_t, SATURATE(int32_t, From, x, INT32_MIN, INT32_MAX)) \
    CAST(from##_to_i64, From, int64_t, SATURATE(int64_t, From, x, INT64_MIN, INT64_MAX)) \
    CAST(from##_to_u8, From, uint8_t, SATURATE(int32_t, From, x, 0, UINT8_MAX))          \
    CAST(from##_to_u16, From, uint16_t, SATURATE(int32_t, From, x, 0, UINT16_MAX))       \
    CAST(from##_to_u32, From, uint32_t, SATURATE(uint32_t, From, x, 0, UINT32_MAX))      \
    CAST(from##_to_u64, From, uint64_t, SATURATE(uint64_t, From, x, 0, UINT64_MAX))      \
    CAST(from##_to_f32, From, float, x)                                                  \
    CAST(from##_to_f64, From, double, x)

#define WIDE_TO_HALVES(from, From)                                        \
    CAST(from##_to_f16, From, uint16_t, f16_from_f32(odd_from_##from(x))) \
    CAST(from##_to_bf16, From, uint16_t, bf16_from_f32(odd_from_##from(x)))

FROM_INTEGER(boolean, uint8_t, x != 0)
FROM_INTEGER(i8, int8_t, x)
FROM_INTEGER(i16, int16_t, x)
FROM_INTEGER(i32, int32_t, x)
FROM_INTEGER(i64, int64_t, x)
FROM_INTEGER(u8, uint8_t, x)
FROM_INTEGER(u16, uint16_t, x)
FROM_INTEGER(u32, uint32_t, x)
FROM_INTEGER(u64, uint64_t, x)
FROM_FLOAT(f32, float)
FROM_FLOAT(f64, double)
WIDE_TO_HALVES(i64, int64_t)
WIDE_TO_HALVES(u64, uint64_t)
WIDE_TO_HALVES(f64, double)
CAST(f32_to_bf16, float, uint16_t, bf16_from_f32(x))
CAST(bf16_to_f32, uint16_t, float, f32_from_bf16(x))

#define FLOAT8(name)                                        \
    CAST(name##_to_f32, uint8_t, float, f32_from_##name(x)) \
    CAST(f32_to_##name, float, uint8_t, name##_from_f32(x)) \
    CAST(f64_to_##name, double, uint8_t, name##_from_f32(odd_from_f64(x)))

FLOAT8(f8_e4m3)
FLOAT8(f8_e5m2)

MAP_KERNEL(c64_to_c128) {
    f32_to_f64(out, first, NULL, NULL, NULL, 2 * count);
}

MAP_KERNEL(c128_to_c64) {
    f64_to_f32(out, first, NULL, NULL, NULL, 2 * count);
}

MAP_KERNEL(f32_to_f16) {
    const float *x = first;
    uint16_t *halves = out;
    int64_t done = 0;
#ifdef HAS_F16_CASTS
    for (; done + LANES(float) <= count; done += LANES(float))
        f32_store_f16(halves + done, f32_load(x + done));
#endif
    VECTORISE for (int64_t i = done; i < count; i++) halves[i] = f16_from_f32(x[i]);
}

MAP_KERNEL(f16_to_f32) {
    const uint16_t *halves = first;
    float *x = out;
    int64_t done = 0;
#ifdef HAS_F16_CASTS
    for (; done + LANES(float) <= count; done += LANES(float))
        f32_store(x + done, f32_load_f16(halves + done));
#endif
    VECTORISE for (int64_t i = done; i < count; i++) x[i] = f32_from_f16(halves[i]);
}

/* Both branches are loaded first; with a load inside the choice, Clang leaves the loop scalar. */
#define SELECT(T, choice)                                            \
    MAP_KERNEL(select_##T) {                                         \
        VECTORISE for (int64_t i = 0; i < count; i++) {              \
            T a = ((const T *)second)[i], b = ((const T *)third)[i]; \
            uint8_t condition = ((const uint8_t *)first)[i];         \
            ((T *)out)[i] = (choice);                                \
        }                                                            \
    }

SELECT(uint8_t, condition ? a : b)
SELECT(uint16_t, condition ? a : b)
SELECT(uint32_t, condition ? a : b)
SELECT(uint64_t, b ^ ((a ^ b) & -(uint64_t)(condition != 0))) /* with only SSE2, GCC would branch */

MAP_KERNEL(select_16_bytes) {
    for (int64_t i = 0; i < count; i++)
        ((complex_f64 *)out)[i] = ((const complex_f64 *)(((const uint8_t *)first)[i] ? second : third))[i];
}

#define ROW(from, sign)                                                                                     \
    [TN_BOOL] = from##_to_boolean, [TN_I8] = from##_to_##sign##8, [TN_I16] = from##_to_##sign##16,          \
    [TN_I32] = from##_to_##sign##32, [TN_I64] = from##_to_##sign##64, [TN_U8] = from##_to_u8,               \
    [TN_U16] = from##_to_u16, [TN_U32] = from##_to_u32, [TN_U64] = from##_to_u64, [TN_F32] = from##_to_f32, \
    [TN_F64] = from##_to_f64
#define HALVES(from) [TN_F16] = from##_to_f16, [TN_BF16] = from##_to_bf16
#define BYTES(from) [TN_F8_E4M3] = from##_to_f8_e4m3, [TN_F8_E5M2] = from##_to_f8_e5m2

const struct cast_kernels KERNEL_TABLE(cast_kernels) = {
    .casts = {[TN_BOOL] = {ROW(boolean, u)},
              [TN_I8] = {ROW(i8, u)},
              [TN_I16] = {ROW(i16, u)},
              [TN_I32] = {ROW(i32, u)},
              [TN_I64] = {ROW(i64, u), HALVES(i64)},
              [TN_U8] = {ROW(u8, u)},
              [TN_U16] = {ROW(u16, u)},
              [TN_U32] = {ROW(u32, u)},
              [TN_U64] = {ROW(u64, u), HALVES(u64)},
              [TN_F16] = {[TN_F32] = f16_to_f32},
              [TN_BF16] = {[TN_F32] = bf16_to_f32},
              [TN_F32] = {ROW(f32, i), HALVES(f32), BYTES(f32)},
              [TN_F64] = {ROW(f64, i), HALVES(f64), BYTES(f64)},
              [TN_C64] = {[TN_C128] = c64_to_c128},
              [TN_C128] = {[TN_C64] = c128_to_c64},
              [TN_F8_E4M3] = {[TN_F32] = f8_e4m3_to_f32},
              [TN_F8_E5M2] = {[TN_F32] = f8_e5m2_to_f32}},
    .selects = {[1] = select_uint8_t,
                [2] = select_uint16_t,
                [4] = select_uint32_t,
                [8] = select_uint64_t,
                [16] = select_16_bytes},
};
