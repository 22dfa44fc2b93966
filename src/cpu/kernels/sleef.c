/* Kernels over SLEEF, which stand in for those formulas that would call libm an element at a time. */
#include "cpu/kernels/map.h"
#include "cpu/kernels/vector.h"

/* With only SSE2, and so no fused multiply-add, libm is kept. */
#if defined(TENON_SLEEF) && (defined(__AVX2__) || defined(__aarch64__))
#include <math.h>
#include <sleef.h>

#if defined(__AVX512F__)
#define SLEEF_f32(name) Sleef_##name##f16_u10avx512f
#define SLEEF_f64(name) Sleef_##name##d8_u10avx512f
#elif defined(__AVX2__)
#define SLEEF_f32(name) Sleef_##name##f8_u10avx2
#define SLEEF_f64(name) Sleef_##name##d4_u10avx2
#else
#define SLEEF_f32(name) Sleef_##name##f4_u10
#define SLEEF_f64(name) Sleef_##name##d2_u10
#endif

/* X(name, operands) */
/* clang-format off */
#define IN_F32(X)                                                                                          \
    X(expm1, 1) X(log1p, 1) X(log2, 1) X(log10, 1) X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1)     \
    X(atan, 1) X(sinh, 1) X(cosh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1) X(pow, 2) X(atan2, 2)
#define IN_F64(X) IN_F32(X) X(exp, 1) X(log, 1) X(tanh, 1) X(erf, 1)
/* clang-format on */

#define CALL_1(function, a, b) function(a)
#define CALL_2(function, a, b) function(a, b)

/* SLEEF overflows early in several functions, so libm has the last word on a result that is not finite. */
#define KERNEL(name, operands, type, T, libm)                                                                \
    static ALWAYS_INLINE void name##_##type##_lanes(T *out, const T *first, const T *second, size_t count) { \
        type##_vector a = type##_splat(1), b = a;                                                            \
        memcpy(&a, first, count * sizeof(T));                                                                \
        memcpy(&b, second, count * sizeof(T));                                                               \
        type##_vector y = CALL_##operands(SLEEF_##type(name), a, b);                                         \
        if (vector_has_bits((u64_vector)(y * 0 != 0)))                                                       \
            for (size_t i = 0; i < count; i++)                                                               \
                if (!isfinite(y[i])) y[i] = CALL_##operands(libm, a[i], b[i]);                               \
        memcpy(out, &y, count * sizeof(T));                                                                  \
    }                                                                                                        \
    MAP_KERNEL(name##_##type) {                                                                              \
        const T *a = first, *b = (operands) == 2 ? second : first;                                           \
        int64_t done = 0;                                                                                    \
        for (; done + LANES(T) <= count; done += LANES(T))                                                   \
            name##_##type##_lanes((T *)out + done, a + done, b + done, LANES(T));                            \
        if (done < count)                                                                                    \
            name##_##type##_lanes((T *)out + done, a + done, b + done, (size_t)(count - done));              \
    }

#define KERNEL_F32(name, operands) KERNEL(name, operands, f32, float, name##f)
#define KERNEL_F64(name, operands) KERNEL(name, operands, f64, double, name)
IN_F32(KERNEL_F32)
IN_F64(KERNEL_F64)

#define ENTRY_F32(name, operands) [OP_##name] = name##_f32,
#define ENTRY_F64(name, operands) [OP_##name] = name##_f64,
const struct sleef_kernels KERNEL_TABLE(sleef_kernels) = {{IN_F32(ENTRY_F32)}, {IN_F64(ENTRY_F64)}};
#else
const struct sleef_kernels KERNEL_TABLE(sleef_kernels) = {{NULL}, {NULL}};
#endif
